/* Views that reorder or repeat dimensions. */
#include "libtensor/ops/view.h"

#include "libtensor/dispatch/apply.h"
#include "libtensor/ops/size_check.h"

#include <wick/dynamic.h>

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

const op_def detach_op = {"detach", .infer = infer_detach, .size_rule = sizes_like_input,
                          .write_back = write_back_unchanged};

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

static void permute_sizes(const op_call *call, extents *outputs)
{
    const permute_attrs *attrs = call->attrs;
    for (int d = 0; d < attrs->order.count; d++)
        outputs[0].items[d] = extent_of(call->inputs[0], (int)attrs->order.items[d]);
}

static wk_tensor *write_back_permute(const op_call *call, wk_tensor *value)
{
    const permute_attrs *attrs = call->attrs;
    return wk_permute(value, inverse_order(attrs->order));
}

const op_def permute_op = {"permute", ATTRS(permute_attrs, ATTR(permute_attrs, order)),
                           .infer = infer_permute, .size_rule = permute_sizes,
                           .write_back = write_back_permute};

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
    const wk_tensor *x = call->inputs[0];
    wk_dims shape = concrete_dims(((const expand_attrs *)call->attrs)->shape);
    if (!broadcasts_to(shape_of(x), shape))
        return fail(WK_ERROR_SHAPE, "%s cannot be expanded to %s", SHAPE_TEXT(x), DIMS_TEXT(shape));
    int64_t strides[WK_MAX_DIMS] = {0};
    int added = shape.count - x->rank;
    for (int d = 0; d < x->rank; d++)
        strides[added + d] = x->sizes[d] == 1 ? 0 : x->strides[d];
    return describe_view(call, shape, strides, 0);
}

static void expand_sizes(const op_call *call, extents *outputs)
{
    const wk_tensor *x = call->inputs[0];
    outputs[0] = ((const expand_attrs *)call->attrs)->shape;
    for (int d = 0; d < x->rank; d++) {
        extent own = extent_of(x, d), *size = &outputs[0].items[outputs[0].count - x->rank + d];
        *size = surely_not(own, 1) ? extent_of_equals(own, *size) : *size;
    }
}

static wk_tensor *write_back_expand(const op_call *call, wk_tensor *value)
{
    const wk_tensor *x = call->inputs[0];
    if (!extent_same(element_count_of(value), element_count_of(x)))
        return fail_null(WK_ERROR_UNSUPPORTED, "a write to part of an expanded tensor cannot be "
                                               "recorded or traced; write to a wk_clone of it");
    return reshape_to(value, extents_of(x));
}

const op_def expand_op = {"expand", ATTRS(expand_attrs, ATTR(expand_attrs, shape)),
                          .infer = infer_expand, .size_rule = expand_sizes,
                          .write_back = write_back_expand};

wk_tensor *expand_to(wk_tensor *x, extents shape)
{
    return READY(x) ? apply(&expand_op, INPUTS(x), &(expand_attrs){shape}) : NULL;
}

wk_tensor *wk_expand(wk_tensor *x, wk_dims shape)
{
    API_CALL;
    if (!READY(x) || !check_rank_limit(shape.count))
        return NULL;
    extents sizes = fixed_extents(shape);
    for (int back = 1; back <= x->rank && back <= shape.count; back++) {
        if (shape.items[shape.count - back] == -1)
            sizes.items[shape.count - back] = extent_of(x, x->rank - back);
    }
    return expand_to(x, sizes);
}

static bool check_broadcasts_with(wk_dims x, wk_dims shape, const char *unused)
{
    (void)unused;
    for (int back = 1; back <= x.count && back <= shape.count; back++) {
        int64_t own = x.items[x.count - back], size = shape.items[shape.count - back];
        if (size < -1 || (own != 1 && size != 1 && size != -1 && size != own))
            return fail(WK_ERROR_SHAPE, "%s cannot be expanded to %s", DIMS_TEXT(x),
                        DIMS_TEXT(shape));
    }
    return true;
}

wk_tensor *wk_expand_dynamic(wk_tensor *x, wk_tensor *shape)
{
    API_CALL;
    extents sizes;
    if (!READY(x, shape) || !extents_in(shape, "the shape", &sizes) ||
        !check_sizes_with(check_broadcasts_with, extents_of(x), sizes, NULL))
        return NULL;
    for (int back = 1; back <= x->rank && back <= sizes.count; back++) {
        extent *size = &sizes.items[sizes.count - back];
        *size = extent_max(*size, extent_times(*size, -1));
    }
    return expand_to(x, extents_broadcast(extents_of(x), sizes));
}
