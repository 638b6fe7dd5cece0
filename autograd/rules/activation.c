#include "libtensor/ops/activation.h"
#include "autograd/rules/elementwise.h"

static void relu_backward(backward_call *call)
{
    call->inputs[0].grad =
        apply(&relu_backward_op, INPUTS(call->outputs[0].value, call->grad), NULL);
}

static void relu_double_backward(backward_call *call)
{
    if (call->inputs[1].needs_grad)
        call->inputs[1].grad =
            apply(&relu_backward_op, INPUTS(call->inputs[0].value, call->grad), NULL);
}

UNARY_RULE(sigmoid_backward, wk_mul(grad, wk_mul(y, wk_sub(wk_scalar(1), y))))
UNARY_RULE(tanh_backward, wk_mul(grad, wk_sub(wk_scalar(1), wk_square(y))))

const rule activation_rules[] = {
    {&relu_op, relu_backward, .keeps = KEEP_OUTPUT(0)},
    {&relu_backward_op, relu_double_backward, .keeps = KEEP_INPUT(0)},
    {&sigmoid_op, sigmoid_backward, .keeps = KEEP_OUTPUT(0)},
    {&tanh_op, tanh_backward, .keeps = KEEP_OUTPUT(0)},
    {0},
};
