#include "libtensor/ops/view.h"

#include <wick/reduce.h>

#include "autograd/rules/shared.h"
#include "libtensor/ops/reduce.h"

static void reshape_backward(backward_call *call)
{
    call->inputs[0].grad = reshape_to(call->grad, call->inputs[0].shape);
}

static void permute_backward(backward_call *call)
{
    const permute_attrs *attrs = call->attrs;
    call->inputs[0].grad = wk_permute(call->grad, inverse_order(attrs->order));
}

static void expand_backward(backward_call *call)
{
    call->inputs[0].grad = sum_to(call->grad, call->inputs[0].shape);
}

static void slice_backward(backward_call *call)
{
    backward_input *x = &call->inputs[0];
    x->grad = apply(&slice_scatter_op, INPUTS(zeros_for(x), call->grad), call->attrs);
}

static void select_backward(backward_call *call)
{
    const select_attrs *attrs = call->attrs;
    backward_input *x = &call->inputs[0];
    x->grad = scatter_item(zeros_for(x), call->grad, attrs->dim, attrs->index);
}

static void slice_scatter_backward(backward_call *call)
{
    backward_input *x = &call->inputs[0], *source = &call->inputs[1];
    if (x->needs_grad)
        x->grad = apply(&slice_scatter_op, INPUTS(call->grad, zeros_for(source)), call->attrs);
    if (source->needs_grad)
        source->grad = apply(&slice_op, INPUTS(call->grad), call->attrs);
}

const rule view_rules[] = {
    {&reshape_op, .backward = reshape_backward},
    {&permute_op, .backward = permute_backward},
    {&expand_op, .backward = expand_backward},
    {&slice_op, .backward = slice_backward},
    {&select_op, .backward = select_backward},
    {&slice_scatter_op, .backward = slice_scatter_backward},
    {&detach_op, .no_derivative = "it ends the history on purpose"},
    {0},
};
