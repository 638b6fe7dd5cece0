#include "libtensor/ops/arithmetic.h"
#include "autograd/rule.h"

static void add_backward(backward_call *call)
{
    call->inputs[0].grad = call->inputs[1].grad = call->grad;
}

static void sub_backward(backward_call *call)
{
    call->inputs[0].grad = call->grad;
    if (call->inputs[1].needs_grad)
        call->inputs[1].grad = wk_neg(call->grad);
}

static void mul_backward(backward_call *call)
{
    backward_input *a = &call->inputs[0], *b = &call->inputs[1];
    if (a->needs_grad)
        a->grad = wk_mul(call->grad, b->value);
    if (b->needs_grad)
        b->grad = wk_mul(call->grad, a->value);
}

static void neg_backward(backward_call *call)
{
    call->inputs[0].grad = wk_neg(call->grad);
}

const rule arithmetic_rules[] = {
    {&add_op, .backward = add_backward},
    {&sub_op, .backward = sub_backward},
    {&mul_op, mul_backward, .keeps_for = {KEEP_INPUT(1), KEEP_INPUT(0)}},
    {&neg_op, .backward = neg_backward},
    {0},
};
