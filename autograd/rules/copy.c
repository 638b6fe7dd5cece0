#include "libtensor/ops/copy.h"
#include "autograd/rules/shared.h"

/* As in PyTorch, what was overwritten gets zeros, and not an absent gradient. */
static void copy_backward(backward_call *call)
{
    backward_input *target = &call->inputs[0];
    if (target->needs_grad)
        target->grad = full_of(target->shape, target->dtype, 0);
    call->inputs[1].grad = call->grad;
}

const rule copy_rules[] = {
    {&convert_op, .backward = pass_gradient},
    {&contiguous_op, .backward = pass_gradient},
    {&copy_op, .backward = copy_backward},
    {0},
};
