#include "libtensor/ops/chain.h"

#include "libtensor/ops/elementwise.h"

static int count_with_layout(const op_call *call, const wk_tensor *model)
{
    int count = 0;
    for (int i = 0; i < call->input_count; i++)
        count += same_layout(call->inputs[i], model);
    return count;
}

/* Separate ops would each work in their own inputs' order. So that the chain reads no more inputs
 * across their order than it must, its result takes the commonest one. */
static bool infer_chain(op_call *call)
{
    if (!infer_elementwise(call))
        return false;
    wk_tensor *output = call->outputs[0];
    for (int i = 0; i < call->input_count; i++) {
        const wk_tensor *x = call->inputs[i];
        if (same_shape(x, output) && is_dense(x) &&
            count_with_layout(call, x) > count_with_layout(call, output))
            tensor_order_like(output, x);
    }
    return true;
}

const op_def chain_op = {"chain",
                         OP_UNOBSERVED,
                         ATTRS(chain_attrs, ATTR(chain_attrs, step_count)),
                         .spent_inputs = (1U << CHAIN_INPUTS) - 1,
                         .infer = infer_chain,
                         .size_rule = elementwise_sizes};
