#include "libtensor/ops/sort.h"

#include <wick/arithmetic.h>
#include <wick/compare.h>
#include <wick/index.h>
#include <wick/scan.h>
#include <wick/shape.h>
#include <wick/view.h>

#include "libtensor/base/scope.h"
#include "libtensor/dispatch/apply.h"
#include "libtensor/ops/creation.h"
#include "libtensor/ops/reduce.h"
#include "libtensor/ops/view.h"

static extent line_length(const wk_tensor *x, int dim)
{
    return x->rank > 0 ? extent_of(x, dim) : fixed_extent(1);
}

static bool infer_topk(op_call *call)
{
    const topk_attrs *attrs = call->attrs;
    const wk_tensor *x = call->inputs[0];
    extent length = line_length(x, attrs->dim);
    int64_t k = attrs->k.concrete;
    bool need_not_fit = is_speculating() && !(is_fixed(attrs->k) && is_fixed(length));
    /* A tensor with no dimensions has no way to be empty. */
    if (!need_not_fit && (k < (x->rank == 0) || k > length.concrete))
        return fail(WK_ERROR_INDEX,
                    "k is %" PRId64 ", out of range for dimension %d of the input %s", k,
                    attrs->dim, SHAPE_TEXT(x));
    wk_dims shape = shape_of(x);
    shape.items[attrs->dim] = max_int64(k, 0);
    return describe_output(call, 0, x->dtype, shape) && describe_output(call, 1, WK_INT64, shape);
}

static void topk_sizes(const op_call *call, extents *outputs)
{
    const topk_attrs *attrs = call->attrs;
    outputs[0] = extents_of(call->inputs[0]);
    outputs[0].items[attrs->dim] = attrs->k;
    outputs[1] = outputs[0];
}

const op_def topk_op = {
    "topk",
    ATTRS(topk_attrs, ATTR(topk_attrs, k), ATTR(topk_attrs, dim), ATTR(topk_attrs, largest)),
    .infer = infer_topk, .size_rule = topk_sizes};

static wk_values_indices first_in_order(wk_tensor *x, extent k, int dim, bool largest)
{
    wk_tensor *outputs[2] = {NULL};
    if (READY(x) && wrap_dim(&dim, x->rank))
        apply_multi(&topk_op, INPUTS(x), &(topk_attrs){k, dim, largest}, outputs,
                    COUNT_OF(outputs));
    return (wk_values_indices){outputs[0], outputs[1]};
}

wk_values_indices wk_topk(wk_tensor *x, int64_t k, int dim, bool largest)
{
    API_CALL;
    return first_in_order(x, fixed_extent(k), dim, largest);
}

wk_values_indices wk_topk_dynamic(wk_tensor *x, wk_tensor *k, int dim, bool largest)
{
    API_CALL;
    extent count;
    if (!READY(x, k) || !extent_in(k, "k", &count))
        return (wk_values_indices){0};
    return first_in_order(x, count, dim, largest);
}

wk_values_indices wk_sort(wk_tensor *x, int dim, bool descending)
{
    API_CALL;
    if (!READY(x) || !wrap_dim(&dim, x->rank))
        return (wk_values_indices){0};
    return first_in_order(x, line_length(x, dim), dim, descending);
}

wk_tensor *wk_argsort(wk_tensor *x, int dim, bool descending)
{
    API_CALL;
    wk_scope *scope = wk_scope_open();
    return wk_scope_return(scope, wk_sort(x, dim, descending).indices);
}

/* The order of a matrix's rows: stable sorts by each column, from the last to the first. */
static wk_tensor *row_order(wk_tensor *rows)
{
    int64_t columns = read_op_count(
        extent_of(rows, 1), "give wk_unique_dim slices of a fixed size, as by padding them");
    wk_tensor *order = positions_below(extent_of(rows, 0));
    if (surely_at_most(extent_of(rows, 0), fixed_extent(1)))
        return order;
    for (int64_t column = columns - 1; column >= 0 && order; column--) {
        wk_scope *scope = wk_scope_open();
        wk_tensor *keys = wk_index_select(wk_select(rows, 1, column), 0, order);
        wk_tensor *refined =
            wk_scope_return(scope, wk_index_select(order, 0, wk_argsort(keys, 0, false)));
        wk_drop(order);
        order = refined;
    }
    return order;
}

/* As `values`, it gives the position of the first of each kind of row. */
static wk_unique_result group_rows(wk_tensor *rows)
{
    if (!rows)
        return (wk_unique_result){0};
    extent count = extent_of(rows, 0);
    wk_tensor *order = row_order(rows);
    wk_tensor *sorted = wk_index_select(rows, 0, order);
    wk_tensor *later = wk_slice(sorted, 0, 1, WK_END, 1);
    wk_tensor *differs = wk_any(wk_ne(later, wk_slice(sorted, 0, 0, -1, 1)), WK_DIMS(1), false);
    wk_tensor *edge = full_of(fixed_extents(WK_DIMS(1)), WK_BOOL, 1);
    wk_tensor *is_boundary = narrow_to(wk_cat(WK_TENSORS(edge, differs, edge), 0), 0,
                                       fixed_extent(0), extent_plus(count, 1));
    wk_tensor *boundaries = wk_select(wk_nonzero(is_boundary), 1, 0);
    wk_tensor *starts = wk_slice(boundaries, 0, 0, -1, 1);
    wk_tensor *groups = wk_sub(wk_cumsum(wk_slice(is_boundary, 0, 0, -1, 1), 0), wk_scalar_int(1));

    wk_unique_result result;
    result.values = wk_index_select(order, 0, starts);
    result.inverse = wk_scatter(order, 0, order, groups);
    result.counts = wk_sub(wk_slice(boundaries, 0, 1, WK_END, 1), starts);
    return result;
}

static wk_unique_result return_unique(wk_scope *scope, wk_unique_result result)
{
    if (!failed())
        result = (wk_unique_result){wk_escape(result.values), wk_escape(result.inverse),
                                    wk_escape(result.counts)};
    wk_scope_close(scope);
    return failed() ? (wk_unique_result){0} : result;
}

wk_unique_result wk_unique_dim(wk_tensor *x, int dim)
{
    API_CALL;
    if (!READY(x) || !wrap_existing_dim(x, &dim))
        return (wk_unique_result){0};
    wk_scope *scope = wk_scope_open();
    wk_tensor *items = wk_detach(x);
    extents slice = extents_without(extents_of(x), dim);
    extents matrix = EXTENTS(extent_of(x, dim), extents_product(slice, 0, slice.count));
    wk_dims order = dims_with(reduced_dims(((1U << x->rank) - 1) & ~(1U << dim)), 0, dim);
    wk_unique_result result = group_rows(reshape_to(wk_permute(items, order), matrix));
    result.values = wk_index_select(items, dim, result.values);
    return return_unique(scope, result);
}

wk_unique_result wk_unique(wk_tensor *x)
{
    API_CALL;
    if (!READY(x))
        return (wk_unique_result){0};
    wk_scope *scope = wk_scope_open();
    wk_unique_result result = wk_unique_dim(wk_flatten(x, 0, -1), 0);
    result.inverse = reshape_to(result.inverse, extents_of(x));
    return return_unique(scope, result);
}
