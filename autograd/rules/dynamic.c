#include "libtensor/ops/dynamic.h"

#include "autograd/rules/shared.h"

static void slice_dynamic_backward(backward_call *call)
{
    const slice_dynamic_attrs *attrs = call->attrs;
    backward_input *x = &call->inputs[0];
    wk_tensor *bounds[] = {call->inputs[1].value, call->inputs[2].value, call->inputs[3].value};
    x->grad = scatter_dynamic_slice(zeros_for(x), attrs->dim, bounds, call->grad);
}

const rule dynamic_rules[] = {
    {&expand_dynamic_op, .backward = pass_gradient},
    {&slice_dynamic_op, slice_dynamic_backward,
     .keeps = KEEP_INPUT(1) | KEEP_INPUT(2) | KEEP_INPUT(3)},
    {&arange_dynamic_op, .no_derivative = "its inputs are sizes"},
    {0},
};
