#include "libtensor/ops/conv.h"

#include <wick/reduce.h>

#include "autograd/rule.h"
#include "libtensor/ops/spatial.h"

/* The attributes that the three ops share. */
static conv_attrs shared_attrs(const backward_call *call)
{
    conv_attrs attrs = *(const conv_attrs *)call->attrs;
    attrs.output_padding = WK_NO_DIMS;
    attrs.result_sizes = NO_EXTENTS;
    return attrs;
}

static wk_tensor *input_grad(extents shape, wk_tensor *grad, wk_tensor *weight, conv_attrs attrs)
{
    attrs.result_sizes = spatial_extents(shape);
    return apply(&conv_transpose_op, INPUTS(grad, weight, NULL), &attrs);
}

static wk_tensor *weight_grad(extents shape, wk_tensor *x, wk_tensor *grad, conv_attrs attrs)
{
    attrs.result_sizes = spatial_extents(shape);
    return apply(&conv_weight_grad_op, INPUTS(x, grad), &attrs);
}

static void bias_backward(backward_call *call)
{
    wk_dims all_but_channels = {{0, 2, 3, 4}, call->grad->rank - 1};
    if (call->inputs[CONV_BIAS].needs_grad)
        call->inputs[CONV_BIAS].grad = wk_sum(call->grad, all_but_channels, false);
}

static void conv_backward(backward_call *call)
{
    backward_input *x = &call->inputs[CONV_INPUT], *weight = &call->inputs[CONV_WEIGHT];
    conv_attrs attrs = shared_attrs(call);
    bias_backward(call);
    if (weight->needs_grad)
        weight->grad = weight_grad(weight->shape, x->value, call->grad, attrs);
    if (x->needs_grad)
        x->grad = input_grad(x->shape, call->grad, weight->value, attrs);
}

static void conv_transpose_backward(backward_call *call)
{
    backward_input *x = &call->inputs[CONV_INPUT], *weight = &call->inputs[CONV_WEIGHT];
    const conv_attrs *original = call->attrs;
    conv_attrs attrs = shared_attrs(call);

    /* Output padding as long as a stride would make room for a window too many. Negative padding
     * crops that room. */
    for (int i = 0; i < original->output_padding.count; i++) {
        if (original->output_padding.items[i] >= attrs.stride.items[i])
            attrs.padding_end.items[i] -= original->output_padding.items[i];
    }
    bias_backward(call);
    if (weight->needs_grad)
        weight->grad = weight_grad(weight->shape, call->grad, x->value, attrs);
    if (x->needs_grad)
        x->grad = apply(&conv_op, INPUTS(call->grad, weight->value, NULL), &attrs);
}

static void conv_weight_grad_backward(backward_call *call)
{
    backward_input *x = &call->inputs[0], *grad = &call->inputs[1];
    conv_attrs attrs = shared_attrs(call);
    if (x->needs_grad)
        x->grad = input_grad(x->shape, grad->value, call->grad, attrs);
    if (grad->needs_grad)
        grad->grad = apply(&conv_op, INPUTS(x->value, call->grad, NULL), &attrs);
}

const rule conv_rules[] = {
    {&conv_op, conv_backward, .keeps_for = {KEEP_INPUT(1), KEEP_INPUT(0)}},
    {&conv_transpose_op, conv_transpose_backward, .keeps_for = {KEEP_INPUT(1), KEEP_INPUT(0)}},
    {&conv_weight_grad_op, conv_weight_grad_backward, .keeps_for = {KEEP_INPUT(1), KEEP_INPUT(0)}},
    {0},
};
