#include "libtensor/ops/random.h"

#include <wick/arithmetic.h>
#include <wick/view.h>

#include "autograd/rule.h"

static void dropout_backward(backward_call *call)
{
    call->inputs[0].grad = wk_mul(call->grad, wk_detach(call->outputs[1].value));
}

const rule random_rules[] = {
    {&dropout_op, dropout_backward, .keeps = KEEP_OUTPUT(1)},
    {&uniform_op, .no_derivative = "it has no input"},
    {&normal_op, .no_derivative = "it has no input"},
    {&randint_op, .no_derivative = "it has no input"},
    {&randperm_op, .no_derivative = "it has no input"},
    {&bernoulli_op, .no_derivative = "its result is 0 or 1"},
    {&multinomial_op, .no_derivative = "its result is integers"},
    {0},
};
