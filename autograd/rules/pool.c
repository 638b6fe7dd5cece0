#include "libtensor/ops/pool.h"

#include "autograd/rule.h"

static pool_attrs backward_attrs(const backward_call *call)
{
    pool_attrs attrs = *(const pool_attrs *)call->attrs;
    attrs.input_size = spatial_sizes(call->inputs[0].shape);
    return attrs;
}

static void max_pool_backward(backward_call *call)
{
    pool_attrs attrs = backward_attrs(call);
    wk_tensor *positions = call->outputs[1].value;
    if (call->observed)
        record_error(WK_ERROR_UNSUPPORTED, "the gradient of max_pool cannot be recorded");
    else
        call->inputs[0].grad = apply(&max_pool_backward_op, INPUTS(call->grad, positions), &attrs);
}

static void avg_pool_backward(backward_call *call)
{
    pool_attrs attrs = backward_attrs(call);
    call->inputs[0].grad = apply(&avg_pool_backward_op, INPUTS(call->grad), &attrs);
}

static void avg_pool_double_backward(backward_call *call)
{
    pool_attrs attrs = *(const pool_attrs *)call->attrs;
    attrs.input_size = WK_NO_DIMS;
    call->inputs[0].grad = apply(&avg_pool_op, INPUTS(call->grad), &attrs);
}

const rule pool_rules[] = {
    {&max_pool_op, max_pool_backward, .keeps = KEEP_OUTPUT(1)},
    {&avg_pool_op, .backward = avg_pool_backward},
    {&avg_pool_backward_op, .backward = avg_pool_double_backward},
    {0},
};
