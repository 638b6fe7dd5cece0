/* Views that regroup the dimensions, and keep the elements' order. */
#include "libtensor/dispatch/apply.h"
#include "libtensor/ops/view.h"

/* Finds strides that show `x` in `shape`. Dimensions that follow each other in memory form a run,
 * and each new dimension must lie within one run. */
static bool find_view_strides(const wk_tensor *x, wk_dims shape, int64_t *strides)
{
    int old = x->contiguous ? -1 : x->rank - 1;
    int64_t left_in_run = x->contiguous ? x->numel : 1;
    int64_t stride = 1;
    for (int d = shape.count - 1; d >= 0; d--) {
        int64_t size = max_int64(shape.items[d], 1);
        for (; left_in_run % size != 0 && old >= 0; old--) {
            if (x->sizes[old] == 1)
                continue;
            if (left_in_run == 1)
                stride = x->strides[old];
            else if (x->strides[old] != stride * left_in_run)
                return false;
            left_in_run *= x->sizes[old];
        }
        strides[d] = stride;
        stride = (int64_t)((uint64_t)stride * (uint64_t)size);
        left_in_run /= size;
    }
    return true;
}

bool complete_shape(const wk_tensor *x, wk_dims *shape)
{
    if (!check_rank_limit(shape->count))
        return false;
    int inferred = -1;
    int64_t known = 1;
    bool valid = true;
    for (int d = 0; d < shape->count; d++) {
        if (shape->items[d] == -1 && inferred < 0)
            inferred = d;
        else
            valid &=
                shape->items[d] >= 0 && !__builtin_mul_overflow(known, shape->items[d], &known);
    }
    if (!valid || (inferred < 0 ? known != x->numel : known == 0 || x->numel % known != 0))
        return fail(WK_ERROR_SHAPE, "the shape %s does not suit the %" PRId64 " elements of %s",
                    DIMS_TEXT(*shape), x->numel, SHAPE_TEXT(x));
    if (inferred >= 0)
        shape->items[inferred] = x->numel / known;
    return true;
}

static bool describe_reshaped(op_call *call, wk_dims shape)
{
    const wk_tensor *x = call->inputs[0];
    int64_t strides[WK_MAX_DIMS];
    if (!complete_shape(x, &shape))
        return false;
    if (find_view_strides(x, shape, strides))
        return describe_view(call, shape, strides, 0);
    return describe_output(call, 0, x->dtype, shape);
}

static bool infer_reshape(op_call *call)
{
    const shape_attrs *attrs = call->attrs;
    return describe_reshaped(call, attrs->shape);
}

static wk_tensor *write_back_reshape(const op_call *call, wk_tensor *value)
{
    return wk_reshape(value, shape_of(call->inputs[0]));
}

const op_def reshape_op = {"reshape", ATTRS(shape_attrs, ATTR(shape_attrs, shape)),
                           .infer = infer_reshape, .write_back = write_back_reshape};

wk_tensor *wk_reshape(wk_tensor *x, wk_dims shape)
{
    API_CALL;
    if (!READY(x) || !complete_shape(x, &shape))
        return NULL;
    return apply(&reshape_op, INPUTS(x), &(shape_attrs){shape});
}

wk_tensor *wk_view(wk_tensor *x, wk_dims shape)
{
    API_CALL;
    int64_t strides[WK_MAX_DIMS];
    if (!READY(x) || !complete_shape(x, &shape))
        return NULL;
    if (!find_view_strides(x, shape, strides))
        return fail_null(
            WK_ERROR_SHAPE,
            "a tensor %s with the strides %s has no view as %s; use wk_reshape, which copies",
            SHAPE_TEXT(x), DIMS_TEXT(dims_from(x->strides, x->rank)), DIMS_TEXT(shape));
    return wk_reshape(x, shape);
}

static bool infer_shape(op_call *call)
{
    return describe_output(call, 0, WK_INT64, WK_DIMS(call->inputs[0]->rank));
}

const op_def shape_op = {"shape", OP_SHAPES_ONLY, .infer = infer_shape};

wk_tensor *wk_shape_tensor(wk_tensor *x)
{
    API_CALL;
    return READY(x) ? apply(&shape_op, INPUTS(x), NULL) : NULL;
}

static bool infer_reshape_dynamic(op_call *call)
{
    wk_dims shape;
    return dims_from_tensor(call->inputs[1], &shape) && describe_reshaped(call, shape);
}

const op_def reshape_dynamic_op = {"reshape_dynamic", .size_inputs = 1U << 1,
                                   .infer = infer_reshape_dynamic,
                                   .write_back = write_back_reshape};

wk_tensor *wk_reshape_dynamic(wk_tensor *x, wk_tensor *shape)
{
    API_CALL;
    return READY(x, shape) ? apply(&reshape_dynamic_op, INPUTS(x, shape), NULL) : NULL;
}

wk_tensor *wk_flatten(wk_tensor *x, int start_dim, int end_dim)
{
    API_CALL;
    if (!READY(x) || !wrap_dim(&start_dim, x->rank) || !wrap_dim(&end_dim, x->rank))
        return NULL;
    if (start_dim > end_dim)
        return fail_null(WK_ERROR_SHAPE, "the start dimension %d comes after the end dimension %d",
                         start_dim, end_dim);
    wk_dims shape = x->rank > 0 ? shape_of(x) : WK_DIMS(1);
    shape.items[start_dim] = dims_product(shape, start_dim, end_dim + 1);
    for (int d = end_dim; d > start_dim; d--)
        shape = dims_without(shape, d);
    return wk_reshape(x, shape);
}

wk_tensor *wk_unsqueeze(wk_tensor *x, int dim)
{
    API_CALL;
    if (!READY(x) || !check_rank_limit(x->rank + 1) || !wrap_dim(&dim, x->rank + 1))
        return NULL;
    return wk_reshape(x, dims_with(shape_of(x), dim, 1));
}

wk_tensor *wk_squeeze(wk_tensor *x, wk_dims dims)
{
    API_CALL;
    unsigned chosen;
    if (!READY(x) || !wrap_dim_set(dims, x->rank, &chosen))
        return NULL;
    wk_dims shape = shape_of(x);
    for (int d = x->rank - 1; d >= 0; d--) {
        if (x->sizes[d] == 1 && (dims.count == 0 || chosen >> d & 1))
            shape = dims_without(shape, d);
    }
    return wk_reshape(x, shape);
}
