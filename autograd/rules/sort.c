#include "libtensor/ops/sort.h"

#include <wick/index.h>

#include "autograd/rules/shared.h"

static void topk_backward(backward_call *call)
{
    const topk_attrs *attrs = call->attrs;
    backward_input *x = &call->inputs[0];
    x->grad = wk_scatter(zeros_for(x), attrs->dim, call->outputs[1].value, call->grad);
}

const rule sort_rules[] = {
    {&topk_op, topk_backward, .keeps = KEEP_OUTPUT(1)},
    {0},
};
