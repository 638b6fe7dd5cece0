#include "libtensor/ops/pad.h"

#include <wick/arithmetic.h>
#include <wick/view.h>

#include "autograd/rule.h"
#include "libtensor/ops/creation.h"
#include "libtensor/ops/index.h"

/* Padding the positions of a dimension shows where each element of the result came from. */
static void pad_backward(backward_call *call)
{
    const pad_attrs *attrs = call->attrs;
    backward_input *x = &call->inputs[0];
    wk_tensor *amounts = call->inputs[1].value;
    if (attrs->mode == WK_PAD_CONSTANT) {
        x->grad = wk_pad_dynamic(call->grad, wk_neg(amounts), NULL);
        return;
    }
    x->grad = call->grad;
    wk_dims shape = call->outputs[0].shape;
    for (int64_t pair = 0; pair < amounts->numel / 2; pair++) {
        int dim = shape.count - 1 - (int)pair;
        shape.items[dim] = x->shape.items[dim];
        wk_tensor *origins = wk_pad_dynamic(positions_below(shape.items[dim]),
                                            wk_slice(amounts, 0, 2 * pair, 2 * pair + 2, 1),
                                            WK_OPTS(wk_pad_opts, .mode = attrs->mode));
        x->grad = write_at(expanded_full(shape, x->dtype, 0), dim, origins, x->grad, true);
    }
}

const rule pad_rules[] = {
    {&pad_op, pad_backward, .keeps = KEEP_INPUT(1)},
    {0},
};
