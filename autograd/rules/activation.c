#include "libtensor/ops/activation.h"
#include "autograd/rule.h"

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

const rule activation_rules[] = {
    {&relu_op, relu_backward, .keeps = KEEP_OUTPUT(0)},
    {&relu_backward_op, relu_double_backward, .keeps = KEEP_INPUT(0)},
    {0},
};
