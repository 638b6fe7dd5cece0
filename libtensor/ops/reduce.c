#include "libtensor/ops/reduce.h"

#include <wick/copy.h>
#include <wick/view.h>

#include "libtensor/base/scope.h"
#include "libtensor/dispatch/apply.h"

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
        if (attrs->dims >> d & 1 && x->sizes[d] == 0)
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

#define REDUCE_ATTRS ATTRS(reduce_attrs, ATTR(reduce_attrs, dims), ATTR(reduce_attrs, keepdim))

const op_def sum_op = {"sum", REDUCE_ATTRS, .infer = infer_total};
const op_def prod_op = {"prod", REDUCE_ATTRS, .infer = infer_total};
const op_def mean_op = {"mean", .dtypes = DTYPES_FLOATING, REDUCE_ATTRS, .infer = infer_reduce};
const op_def amax_op = {"amax", REDUCE_ATTRS, .infer = infer_extreme};
const op_def amin_op = {"amin", REDUCE_ATTRS, .infer = infer_extreme};
const op_def any_op = {"any", .dtypes = DTYPES_BOOL, REDUCE_ATTRS, .infer = infer_reduce};
const op_def all_op = {"all", .dtypes = DTYPES_BOOL, REDUCE_ATTRS, .infer = infer_reduce};
const op_def max_dim_op = {"max_dim", REDUCE_ATTRS, .infer = infer_extreme_with_index};
const op_def min_dim_op = {"min_dim", REDUCE_ATTRS, .infer = infer_extreme_with_index};
const op_def norm_op = {"norm", .dtypes = DTYPES_FLOATING,
                        ATTRS(p_norm_attrs, ATTR(p_norm_attrs, reduce.dims),
                              ATTR(p_norm_attrs, reduce.keepdim), ATTR(p_norm_attrs, p)),
                        .infer = infer_norm};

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

wk_tensor *wk_sum_to_size(wk_tensor *x, wk_dims shape)
{
    API_CALL;
    if (!READY(x) || !check_rank_limit(shape.count))
        return NULL;
    if (!broadcasts_to(shape, shape_of(x)))
        return fail_null(WK_ERROR_SHAPE, "%s does not broadcast to the input %s", DIMS_TEXT(shape),
                         SHAPE_TEXT(x));

    reduce_attrs attrs = {.keepdim = true};
    int added = x->rank - shape.count;
    for (int d = 0; d < x->rank; d++)
        attrs.dims |= (unsigned)(d < added || shape.items[d - added] == 1) << d;
    /* A trace gets the sum even if it is over nothing, so that it is the same at every size. */
    wk_scope *scope = wk_scope_open();
    wk_tensor *sum = attrs.dims || (this_thread.tracer && is_floating(x->dtype))
                         ? apply(&sum_op, INPUTS(x), &attrs)
                         : x;
    return wk_scope_return(scope, wk_reshape(sum, shape));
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
