#include "libtensor/ops/reduce.h"

#include <wick/copy.h>
#include <wick/view.h>

#include "libtensor/base/scope.h"
#include "libtensor/dispatch/apply.h"
#include "libtensor/ops/size_check.h"
#include "libtensor/ops/view.h"

wk_dims reduced_shape(wk_dims shape, unsigned dims, bool keepdim)
{
    wk_dims reduced = WK_NO_DIMS;
    for (int d = 0; d < shape.count; d++) {
        if (!(dims >> d & 1))
            reduced.items[reduced.count++] = shape.items[d];
        else if (keepdim)
            reduced.items[reduced.count++] = 1;
    }
    return reduced;
}

int64_t reduced_count(wk_dims shape, unsigned dims)
{
    int64_t count = 1;
    for (int d = 0; d < shape.count; d++)
        count *= dims >> d & 1 ? shape.items[d] : 1;
    return count;
}

extents reduced_extents(extents shape, unsigned dims, bool keepdim)
{
    extents reduced = NO_EXTENTS;
    for (int d = 0; d < shape.count; d++) {
        if (keepdim || !(dims >> d & 1))
            reduced.items[reduced.count++] = dims >> d & 1 ? fixed_extent(1) : shape.items[d];
    }
    return reduced;
}

extent reduced_extent(extents shape, unsigned dims)
{
    extents reduced = reduced_extents(shape, ~dims, false);
    return extents_product(reduced, 0, reduced.count);
}

wk_dims reduced_dims(unsigned dims)
{
    wk_dims list = WK_NO_DIMS;
    for (int d = 0; d < WK_MAX_DIMS; d++) {
        if (dims >> d & 1)
            list.items[list.count++] = d;
    }
    return list;
}

bool read_reduce_attrs(const wk_tensor *x, wk_dims dims, bool keepdim, reduce_attrs *attrs)
{
    if (!READY(x) || !wrap_dim_set(dims, x->rank, &attrs->dims))
        return false;
    unsigned all = (1U << x->rank) - 1;
    attrs->dims = dims.count > 0 ? attrs->dims & all : all;
    attrs->keepdim = keepdim;
    return true;
}

static bool describe_reduced(op_call *call, int index, wk_dtype dtype)
{
    const reduce_attrs *attrs = call->attrs;
    return describe_output(call, index, dtype,
                           reduced_shape(shape_of(call->inputs[0]), attrs->dims, attrs->keepdim));
}

static bool infer_reduce(op_call *call)
{
    return describe_reduced(call, 0, call->inputs[0]->dtype);
}

static bool infer_total(op_call *call)
{
    wk_dtype dtype = call->inputs[0]->dtype;
    return describe_reduced(call, 0, is_floating(dtype) ? dtype : WK_INT64);
}

static bool check_has_terms(const op_call *call)
{
    const reduce_attrs *attrs = call->attrs;
    const wk_tensor *x = call->inputs[0];
    for (int d = 0; d < x->rank; d++) {
        bool may_differ = is_speculating() && !is_fixed(extent_of(x, d));
        if (attrs->dims >> d & 1 && x->sizes[d] == 0 && !may_differ)
            return fail(WK_ERROR_SHAPE, "dimension %d of the input %s has no element to reduce", d,
                        SHAPE_TEXT(x));
    }
    return true;
}

static bool infer_extreme(op_call *call)
{
    return check_has_terms(call) && infer_reduce(call);
}

static bool infer_norm(op_call *call)
{
    const p_norm_attrs *attrs = call->attrs;
    return (attrs->p > 0 || check_has_terms(call)) && infer_reduce(call);
}

static bool infer_extreme_with_index(op_call *call)
{
    return infer_extreme(call) && describe_reduced(call, 1, WK_INT64);
}

static void reduce_sizes(const op_call *call, extents *outputs)
{
    const reduce_attrs *attrs = call->attrs;
    for (int i = 0; i < call->output_count; i++)
        outputs[i] = reduced_extents(extents_of(call->inputs[0]), attrs->dims, attrs->keepdim);
}

#define REDUCTION                                                               \
    ATTRS(reduce_attrs, ATTR(reduce_attrs, dims), ATTR(reduce_attrs, keepdim)), \
        .size_rule = reduce_sizes

const op_def sum_op = {"sum", REDUCTION, .infer = infer_total};
const op_def prod_op = {"prod", OP_AUTOCAST_FLOAT32, REDUCTION, .infer = infer_total};
const op_def mean_op = {"mean", .dtypes = DTYPES_FLOATING, REDUCTION, .infer = infer_reduce};
const op_def amax_op = {"amax", REDUCTION, .infer = infer_extreme};
const op_def amin_op = {"amin", REDUCTION, .infer = infer_extreme};
const op_def any_op = {"any", .dtypes = DTYPES_BOOL, REDUCTION, .infer = infer_reduce};
const op_def all_op = {"all", .dtypes = DTYPES_BOOL, REDUCTION, .infer = infer_reduce};
const op_def max_dim_op = {"max_dim", REDUCTION, .infer = infer_extreme_with_index};
const op_def min_dim_op = {"min_dim", REDUCTION, .infer = infer_extreme_with_index};
const op_def norm_op = {"norm", .dtypes = DTYPES_FLOATING,
                        ATTRS(p_norm_attrs, ATTR(p_norm_attrs, reduce.dims),
                              ATTR(p_norm_attrs, reduce.keepdim), ATTR(p_norm_attrs, p)),
                        .infer = infer_norm, .size_rule = reduce_sizes};
const op_def mean_square_op = {"mean_square", .dtypes = DTYPES_FLOATING,
                               ATTRS(mean_square_attrs, ATTR(mean_square_attrs, reduce.dims),
                                     ATTR(mean_square_attrs, reduce.keepdim),
                                     ATTR(mean_square_attrs, root)),
                               .infer = infer_reduce, .size_rule = reduce_sizes};

static wk_tensor *reduce(const op_def *op, wk_tensor *x, wk_dims dims, bool keepdim)
{
    reduce_attrs attrs;
    return read_reduce_attrs(x, dims, keepdim, &attrs) ? apply(op, INPUTS(x), &attrs) : NULL;
}

wk_tensor *wk_sum(wk_tensor *x, wk_dims dims, bool keepdim)
{
    API_CALL;
    return reduce(&sum_op, x, dims, keepdim);
}

static bool check_broadcasts_to(wk_dims shape, wk_dims x, const char *role)
{
    return broadcasts_to(shape, x) || fail(WK_ERROR_SHAPE, "%s does not broadcast to %s %s",
                                           DIMS_TEXT(shape), role, DIMS_TEXT(x));
}

/* Sums over dimension `dim` at those sizes where `size` is 1, and is `x` at the others. */
static wk_tensor *sum_if_broadcast(wk_tensor *x, int dim, extent size)
{
    extents shape = extents_of(x);
    extent copies = extent_div(shape.items[dim], extent_max(size, fixed_extent(1)));
    shape.items[dim] = size;
    extents stacked =
        EXTENTS(extents_product(shape, 0, dim), copies, extents_product(shape, dim, shape.count));
    return reshape_to(wk_sum(reshape_to(x, stacked), WK_DIMS(1), false), shape);
}

wk_tensor *sum_to(wk_tensor *x, extents shape)
{
    if (!READY(x) || !check_rank_limit(shape.count) ||
        !check_sizes_with(check_broadcasts_to, shape, extents_of(x), "the input"))
        return NULL;
    reduce_attrs attrs = {.keepdim = true};
    int added = x->rank - shape.count;
    for (int d = 0; d < x->rank; d++)
        attrs.dims |= (unsigned)(d < added || is_fixed_at(shape.items[d - added], 1)) << d;
    wk_scope *scope = wk_scope_open();
    x = attrs.dims ? apply(&sum_op, INPUTS(x), &attrs) : x;
    for (int d = 0; x && d < shape.count; d++) {
        extent size = shape.items[d], own = extent_of(x, added + d);
        if (!is_fixed(size) && !surely_not(size, 1) &&
            !extent_same(extent_broadcast(size, own), size))
            x = sum_if_broadcast(x, added + d, size);
    }
    return wk_scope_return(scope, reshape_to(x, shape));
}

wk_tensor *wk_sum_to_size(wk_tensor *x, wk_dims shape)
{
    API_CALL;
    return sum_to(x, fixed_extents(shape));
}

wk_tensor *wk_sum_to_size_dynamic(wk_tensor *x, wk_tensor *shape)
{
    API_CALL;
    extents sizes;
    if (!READY(x, shape) || !extents_in(shape, "the shape", &sizes))
        return NULL;
    wk_scope *scope = wk_scope_open();
    return wk_scope_return(scope, sum_to(is_floating(x->dtype) ? x : wk_to(x, WK_INT64), sizes));
}

wk_tensor *wk_mean(wk_tensor *x, wk_dims dims, bool keepdim)
{
    API_CALL;
    return reduce(&mean_op, x, dims, keepdim);
}

wk_tensor *wk_prod(wk_tensor *x, wk_dims dims, bool keepdim)
{
    API_CALL;
    return reduce(&prod_op, x, dims, keepdim);
}

wk_tensor *wk_amax(wk_tensor *x, wk_dims dims, bool keepdim)
{
    API_CALL;
    return reduce(&amax_op, x, dims, keepdim);
}

wk_tensor *wk_amin(wk_tensor *x, wk_dims dims, bool keepdim)
{
    API_CALL;
    return reduce(&amin_op, x, dims, keepdim);
}

wk_tensor *wk_max(wk_tensor *x)
{
    API_CALL;
    return wk_amax(x, WK_NO_DIMS, false);
}

wk_tensor *wk_min(wk_tensor *x)
{
    API_CALL;
    return wk_amin(x, WK_NO_DIMS, false);
}

static wk_values_indices choose_along(const op_def *op, wk_tensor *x, int dim, bool keepdim)
{
    reduce_attrs attrs;
    wk_tensor *outputs[2] = {NULL};
    if (read_reduce_attrs(x, WK_DIMS(dim), keepdim, &attrs))
        apply_multi(op, INPUTS(x), &attrs, outputs, COUNT_OF(outputs));
    return (wk_values_indices){outputs[0], outputs[1]};
}

wk_values_indices wk_max_dim(wk_tensor *x, int dim, bool keepdim)
{
    API_CALL;
    return choose_along(&max_dim_op, x, dim, keepdim);
}

wk_tensor *wk_argmax(wk_tensor *x, int dim, bool keepdim)
{
    API_CALL;
    wk_scope *scope = wk_scope_open();
    return wk_scope_return(scope, wk_max_dim(x, dim, keepdim).indices);
}

wk_values_indices wk_min_dim(wk_tensor *x, int dim, bool keepdim)
{
    API_CALL;
    return choose_along(&min_dim_op, x, dim, keepdim);
}

wk_tensor *wk_argmin(wk_tensor *x, int dim, bool keepdim)
{
    API_CALL;
    wk_scope *scope = wk_scope_open();
    return wk_scope_return(scope, wk_min_dim(x, dim, keepdim).indices);
}

static wk_tensor *reduce_truth(const op_def *op, wk_tensor *x, wk_dims dims, bool keepdim)
{
    if (!READY(x))
        return NULL;
    wk_scope *scope = wk_scope_open();
    wk_tensor *truth = reduce(op, wk_to(x, WK_BOOL), dims, keepdim);
    return wk_scope_return(scope, wk_to(truth, x->dtype == WK_UINT8 ? WK_UINT8 : WK_BOOL));
}

wk_tensor *wk_any(wk_tensor *x, wk_dims dims, bool keepdim)
{
    API_CALL;
    return reduce_truth(&any_op, x, dims, keepdim);
}

wk_tensor *wk_all(wk_tensor *x, wk_dims dims, bool keepdim)
{
    API_CALL;
    return reduce_truth(&all_op, x, dims, keepdim);
}
