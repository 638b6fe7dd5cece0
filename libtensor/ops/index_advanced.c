/* Indexing several dimensions at once, and by masks. The indexed dimensions are merged into one,
 * and their indices into one index. */
#include <wick/arithmetic.h>
#include <wick/copy.h>
#include <wick/creation.h>

#include "libtensor/base/scope.h"
#include "libtensor/dispatch/apply.h"
#include "libtensor/dispatch/transfer.h"
#include "libtensor/ops/copy.h"
#include "libtensor/ops/dynamic.h"
#include "libtensor/ops/elementwise.h"
#include "libtensor/ops/index.h"
#include "libtensor/ops/size_check.h"
#include "libtensor/ops/view.h"

static int64_t count_nonzero(const wk_tensor *x)
{
    if (x->device == WK_CPU)
        return find_nonzero(x, NULL);
    wk_scope *scope = wk_scope_open();
    const wk_tensor *copy = on_host(x);
    int64_t count = copy ? find_nonzero(copy, NULL) : 0;
    wk_scope_close(scope);
    return count;
}

static bool infer_nonzero(op_call *call)
{
    const wk_tensor *x = call->inputs[0];
    if (!check_has_values(x))
        return false;
    int64_t count = is_hollow(x) ? x->numel : count_nonzero(x);
    return !failed() && describe_output(call, 0, WK_INT64, WK_DIMS(count, x->rank));
}

static void nonzero_sizes(const op_call *call, extents *outputs)
{
    outputs[0].items[1] = fixed_extent(call->inputs[0]->rank);
}

const op_def nonzero_op = {"nonzero", OP_SHAPE_FROM_DATA, .infer = infer_nonzero,
                           .size_rule = nonzero_sizes};

static bool check_broadcast(wk_tensor *a, wk_tensor *b)
{
    wk_dims shape;
    return broadcast_shapes(INPUTS(a, b), &shape);
}

wk_tensor *wk_nonzero(wk_tensor *x)
{
    API_CALL;
    return READY(x) ? apply(&nonzero_op, INPUTS(x), NULL) : NULL;
}

wk_tensor *wk_masked_select(wk_tensor *x, wk_tensor *mask)
{
    API_CALL;
    if (!READY(x, mask) || !check_dtype_in(mask, DTYPES_BOOL, "the mask") ||
        !check_broadcast(x, mask))
        return NULL;
    extents shape = extents_broadcast(extents_of(x), extents_of(mask));
    wk_scope *scope = wk_scope_open();
    wk_tensor *chosen = wk_select(wk_nonzero(wk_flatten(expand_to(mask, shape), 0, -1)), 1, 0);
    return wk_scope_return(scope, select_at(wk_flatten(expand_to(x, shape), 0, -1), 0, chosen));
}

static bool infer_wrap_index(op_call *call)
{
    return describe_output(call, 0, WK_INT64, shape_of(call->inputs[0]));
}

const op_def wrap_index_op = {
    "wrap_index",
    ATTRS(wrap_index_attrs, ATTR(wrap_index_attrs, dim), ATTR(wrap_index_attrs, size)),
    .infer = infer_wrap_index, .size_rule = sizes_like_input};

static bool check_mask(const wk_tensor *mask, const wk_tensor *x, int dim)
{
    return check_rank(mask, 1, WK_MAX_DIMS, "the mask") &&
           check_extents(mask, extents_part(extents_of(x), dim, dim + mask->rank), "the mask");
}

/* Stores the checked index, if any, of the dimensions of `x` from `dim` on that `given` covers. */
static void resolve_index(const wk_tensor *x, int dim, wk_tensor *given, wk_tensor **resolved)
{
    if (given->dtype != WK_BOOL) {
        wk_tensor *index = beside(x, as_index(given));
        resolved[dim] =
            apply(&wrap_index_op, INPUTS(index), &(wrap_index_attrs){dim, extent_of(x, dim)});
        return;
    }
    if (!check_mask(given, x, dim))
        return;
    wk_tensor *positions = beside(x, wk_nonzero(given));
    for (int d = 0; d < given->rank; d++)
        resolved[dim + d] = wk_select(positions, 1, d);
}

static bool resolve_indices(const wk_tensor *x, wk_tensors indices, wk_tensor **resolved)
{
    int dim = 0;
    for (int64_t i = 0; i < indices.count && !failed(); i++) {
        wk_tensor *given = indices.items[i];
        int covered = given && given->dtype == WK_BOOL && given->rank > 0 ? given->rank : 1;
        if (dim + covered > x->rank)
            return fail(WK_ERROR_SHAPE, "there are too many indices for %s", SHAPE_TEXT(x));
        if (given)
            resolve_index(x, dim, given, resolved);
        dim += covered;
    }
    return !failed();
}

typedef struct merged_index {
    wk_dims order;       /* makes the indexed dimensions adjacent */
    wk_tensor *permuted; /* x in that order */
    wk_tensor *merged;   /* and with those dimensions as one, which is `dim` */
    int dim;
    wk_tensor *index;
} merged_index;

static bool merge_indices(wk_tensor *x, wk_tensors indices, merged_index *to)
{
    wk_tensor *resolved[WK_MAX_DIMS] = {0};
    if (!check_tensor_list(indices, "index", true) || !resolve_indices(x, indices, resolved))
        return false;
    wk_dims indexed = WK_NO_DIMS, others = WK_NO_DIMS;
    to->index = NULL;
    for (int d = 0; d < x->rank; d++) {
        wk_dims *group = resolved[d] ? &indexed : &others;
        group->items[group->count++] = d;
        if (resolved[d] && to->index)
            to->index = wk_add(wk_mul(to->index, extent_tensor(extent_of(x, d))), resolved[d]);
        else if (resolved[d])
            to->index = resolved[d];
    }
    if (indexed.count == 0)
        return fail(WK_ERROR_ARGUMENT, "the list holds no index");

    bool adjacent = indexed.items[indexed.count - 1] - indexed.items[0] == indexed.count - 1;
    to->dim = adjacent ? (int)indexed.items[0] : 0;
    to->order = others;
    for (int i = 0; i < indexed.count; i++)
        to->order = dims_with(to->order, to->dim + i, indexed.items[i]);
    to->permuted = wk_permute(x, to->order);
    to->merged = wk_flatten(to->permuted, to->dim, to->dim + indexed.count - 1);
    return !failed();
}

wk_tensor *wk_index(wk_tensor *x, wk_tensors indices)
{
    API_CALL;
    wk_scope *scope = wk_scope_open();
    merged_index at;
    bool valid = READY(x) && merge_indices(x, indices, &at);
    return wk_scope_return(scope, valid ? select_at(at.merged, at.dim, at.index) : NULL);
}

static wk_tensor *as_values(wk_tensor *values, const wk_tensor *x)
{
    if (!values->is_number)
        return values;
    return check_number_fits(values, x->dtype) ? wk_to(values, x->dtype) : NULL;
}

static wk_tensor *put_into_copy(const merged_index *at, wk_tensor *values, bool accumulate)
{
    wk_tensor *written = write_at(at->merged, at->dim, at->index, values, accumulate);
    return wk_permute(reshape_to(written, extents_of(at->permuted)), inverse_order(at->order));
}

wk_tensor *wk_index_put(wk_tensor *x, wk_tensors indices, wk_tensor *values, bool accumulate)
{
    API_CALL;
    wk_scope *scope = wk_scope_open();
    merged_index at;
    bool valid = READY(x, values) && merge_indices(x, indices, &at);
    return wk_scope_return(scope,
                           valid ? put_into_copy(&at, as_values(values, x), accumulate) : NULL);
}

wk_tensor *wk_index_put_(wk_tensor *x, wk_tensors indices, wk_tensor *values, bool accumulate)
{
    API_CALL;
    wk_scope *scope = wk_scope_open();
    merged_index at;
    if (READY(x, values) && merge_indices(x, indices, &at)) {
        values = as_values(values, x);

        /* Whether the merged tensor is a view depends on strides, which a trace must not. */
        if (at.merged->storage == x->storage && !this_thread.tracer)
            write_indexed_in_place(&index_write_op, at.merged, at.index, values,
                                   (index_attrs){at.dim, accumulate});
        else
            wk_copy_(x, put_into_copy(&at, values, accumulate));
    }
    return wk_scope_return(scope, failed() ? NULL : x);
}
