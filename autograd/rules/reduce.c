#include "libtensor/ops/reduce.h"

#include <wick/view.h>

#include "autograd/rule.h"

static void sum_backward(backward_call *call)
{
    const reduce_attrs *attrs = call->attrs;
    backward_input *x = &call->inputs[0];
    x->grad =
        wk_expand(wk_reshape(call->grad, reduced_shape(x->shape, attrs->dims, true)), x->shape);
}

const rule reduce_rules[] = {
    {&sum_op, .backward = sum_backward},
    {0},
};
