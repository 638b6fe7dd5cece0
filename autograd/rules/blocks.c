#include "libtensor/ops/blocks.h"

#include "autograd/rule.h"

static void block_linear_backward(backward_call *call)
{
    backward_input *in = call->inputs;
    blocks_attrs attrs = *(const blocks_attrs *)call->attrs;
    attrs.transposed = !attrs.transposed;
    in[BLOCKS_INPUT].grad = apply(&block_linear_op,
                                  INPUTS(call->grad, in[BLOCKS_LEVELS].value,
                                         in[BLOCKS_SCALES].value, in[BLOCKS_ZEROS].value),
                                  &attrs);
}

const rule blocks_rules[] = {
    {&block_linear_op, block_linear_backward, .keeps = KEEP_INPUTS & ~KEEP_INPUT(BLOCKS_INPUT)},
    {0},
};
