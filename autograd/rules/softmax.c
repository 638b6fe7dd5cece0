#include "libtensor/ops/softmax.h"

#include <wick/arithmetic.h>
#include <wick/math.h>
#include <wick/reduce.h>

#include "autograd/rule.h"

static wk_tensor *sum_lines(const backward_call *call, wk_tensor *x)
{
    const softmax_attrs *attrs = call->attrs;
    return wk_sum(x, WK_DIMS(attrs->dim), true);
}

static void softmax_backward(backward_call *call)
{
    wk_tensor *y = call->outputs[0].value, *grad = call->grad;
    call->inputs[0].grad = call->observed
                               ? wk_mul(y, wk_sub(grad, sum_lines(call, wk_mul(grad, y))))
                               : apply(&softmax_backward_op, INPUTS(y, grad), call->attrs);
}

static void log_softmax_backward(backward_call *call)
{
    wk_tensor *y = call->outputs[0].value, *grad = call->grad;
    call->inputs[0].grad = call->observed
                               ? wk_sub(grad, wk_mul(wk_exp(y), sum_lines(call, grad)))
                               : apply(&log_softmax_backward_op, INPUTS(y, grad), call->attrs);
}

const rule softmax_rules[] = {
    {&softmax_op, softmax_backward, .keeps = KEEP_OUTPUT(0)},
    {&log_softmax_op, log_softmax_backward, .keeps = KEEP_OUTPUT(0)},
    {0},
};
