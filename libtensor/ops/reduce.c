#include "libtensor/ops/reduce.h"

#include <wick/copy.h>
#include <wick/view.h>

#include "libtensor/apply.h"
#include "libtensor/scope.h"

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

static bool read_reduce_attrs(const wk_tensor *x, wk_dims dims, bool keepdim, reduce_attrs *attrs)
{
    unsigned all = (1U << x->rank) - 1;
    if (!wrap_dim_set(dims, x->rank, &attrs->dims))
        return false;
    attrs->dims = dims.count > 0 ? attrs->dims & all : all;
    attrs->keepdim = keepdim;
    return true;
}

static bool infer_reduce(op_call *call)
{
    const reduce_attrs *attrs = call->attrs;
    const wk_tensor *x = call->inputs[0];
    return describe_output(call, 0, x->dtype,
                           reduced_shape(shape_of(x), attrs->dims, attrs->keepdim));
}

const op_def sum_op = {"sum",
                       ATTRS(reduce_attrs, ATTR(reduce_attrs, dims), ATTR(reduce_attrs, keepdim)),
                       .infer = infer_reduce};

wk_tensor *wk_sum(wk_tensor *x, wk_dims dims, bool keepdim)
{
    API_CALL;
    reduce_attrs attrs;
    if (!READY(x) || !read_reduce_attrs(x, dims, keepdim, &attrs))
        return NULL;
    wk_scope *scope = wk_scope_open();
    wk_tensor *terms = is_floating(x->dtype) ? x : wk_to(x, WK_INT64);
    return wk_scope_return(scope, apply(&sum_op, INPUTS(terms), &attrs));
}

wk_tensor *wk_sum_to_size(wk_tensor *x, wk_dims shape)
{
    API_CALL;
    if (!READY(x) || !check_rank_limit(shape.count))
        return NULL;
    if (!broadcasts_to(shape, shape_of(x)))
        return fail_null(WK_ERROR_SHAPE, "%s does not broadcast to the input %s", DIMS_TEXT(shape),
                         SHAPE_TEXT(x));

    /* Every dimension of size 1 is summed, so that a trace is the same whatever x's size is. */
    wk_dims dims = WK_NO_DIMS;
    int added = x->rank - shape.count;
    for (int d = 0; d < x->rank; d++) {
        if (d < added || shape.items[d - added] == 1)
            dims.items[dims.count++] = d;
    }
    wk_scope *scope = wk_scope_open();
    return wk_scope_return(scope, wk_reshape(dims.count > 0 ? wk_sum(x, dims, true) : x, shape));
}
