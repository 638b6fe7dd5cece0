/* Views that reorder or repeat dimensions. */
#include "libtensor/ops/view.h"

#include "libtensor/dispatch/apply.h"

wk_tensor *write_back_unchanged(const op_call *call, wk_tensor *value)
{
    (void)call;
    return value;
}

static bool infer_detach(op_call *call)
{
    const wk_tensor *x = call->inputs[0];
    return describe_view(call, shape_of(x), x->strides, 0);
}

const op_def detach_op = {"detach", .infer = infer_detach, .write_back = write_back_unchanged};

wk_tensor *wk_detach(wk_tensor *x)
{
    API_CALL;
    return READY(x) ? apply(&detach_op, INPUTS(x), NULL) : NULL;
}

wk_dims inverse_order(wk_dims order)
{
    wk_dims inverse = order;
    for (int d = 0; d < order.count; d++)
        inverse.items[order.items[d]] = d;
    return inverse;
}

static bool infer_permute(op_call *call)
{
    const permute_attrs *attrs = call->attrs;
    const wk_tensor *x = call->inputs[0];
    wk_dims shape = {.count = x->rank};
    int64_t strides[WK_MAX_DIMS];
    for (int d = 0; d < x->rank; d++) {
        shape.items[d] = x->sizes[attrs->order.items[d]];
        strides[d] = x->strides[attrs->order.items[d]];
    }
    return describe_view(call, shape, strides, 0);
}

static wk_tensor *write_back_permute(const op_call *call, wk_tensor *value)
{
    const permute_attrs *attrs = call->attrs;
    return wk_permute(value, inverse_order(attrs->order));
}

const op_def permute_op = {"permute", ATTRS(permute_attrs, ATTR(permute_attrs, order)),
                           .infer = infer_permute, .write_back = write_back_permute};

wk_tensor *wk_permute(wk_tensor *x, wk_dims order)
{
    API_CALL;
    unsigned named;
    if (!READY(x) || !wrap_dim_set(order, x->rank, &named))
        return NULL;
    if (order.count != x->rank)
        return fail_null(WK_ERROR_SHAPE, "the order %s must name each dimension of %s",
                         DIMS_TEXT(order), SHAPE_TEXT(x));
    for (int d = 0; d < order.count; d++)
        order.items[d] += order.items[d] < 0 ? x->rank : 0;
    return apply(&permute_op, INPUTS(x), &(permute_attrs){order});
}

wk_tensor *wk_transpose(wk_tensor *x, int dim0, int dim1)
{
    API_CALL;
    if (!READY(x) || !wrap_dim(&dim0, x->rank) || !wrap_dim(&dim1, x->rank))
        return NULL;
    wk_dims order = {{0, 1, 2, 3, 4, 5, 6, 7}, x->rank};
    order.items[dim0] = dim1;
    order.items[dim1] = dim0;
    return apply(&permute_op, INPUTS(x), &(permute_attrs){order});
}

wk_tensor *wk_t(wk_tensor *x)
{
    API_CALL;
    return READY(x) && check_rank(x, 0, 2, "the input") ? wk_transpose(x, 0, -1) : NULL;
}

static bool infer_expand(op_call *call)
{
    const shape_attrs *attrs = call->attrs;
    const wk_tensor *x = call->inputs[0];
    if (!broadcasts_to(shape_of(x), attrs->shape))
        return fail(WK_ERROR_SHAPE, "%s cannot be expanded to %s", SHAPE_TEXT(x),
                    DIMS_TEXT(attrs->shape));
    int64_t strides[WK_MAX_DIMS] = {0};
    int added = attrs->shape.count - x->rank;
    for (int d = 0; d < x->rank; d++)
        strides[added + d] = x->sizes[d] == 1 ? 0 : x->strides[d];
    return describe_view(call, attrs->shape, strides, 0);
}

static wk_tensor *write_back_expand(const op_call *call, wk_tensor *value)
{
    const wk_tensor *x = call->inputs[0];
    if (value->numel != x->numel)
        return fail_null(WK_ERROR_UNSUPPORTED, "a write to part of an expanded tensor cannot be "
                                               "recorded or traced; write to a wk_clone of it");
    return wk_reshape(value, shape_of(x));
}

const op_def expand_op = {"expand", ATTRS(shape_attrs, ATTR(shape_attrs, shape)),
                          .infer = infer_expand, .write_back = write_back_expand};

wk_tensor *wk_expand(wk_tensor *x, wk_dims shape)
{
    API_CALL;
    if (!READY(x) || !check_rank_limit(shape.count))
        return NULL;
    for (int d = 1; d <= x->rank && d <= shape.count; d++) {
        if (shape.items[shape.count - d] == -1)
            shape.items[shape.count - d] = x->sizes[x->rank - d];
    }
    return apply(&expand_op, INPUTS(x), &(shape_attrs){shape});
}
