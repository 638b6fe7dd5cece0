#include "libtensor/ops/pad.h"

#include <wick/arithmetic.h>
#include <wick/view.h>

#include "autograd/rule.h"
#include "libtensor/ops/creation.h"
#include "libtensor/ops/index.h"

/* Padding the positions of a dimension shows where each element of the result came from. */
static void pad_backward(backward_call *call)
{
    pad_attrs attrs = *(const pad_attrs *)call->attrs;
    backward_input *x = &call->inputs[0];
    if (attrs.mode == WK_PAD_CONSTANT) {
        attrs.value = 0;
        for (int d = 0; d < x->shape.count; d++) {
            attrs.before.items[d] = extent_times(attrs.before.items[d], -1);
            attrs.after.items[d] = extent_times(attrs.after.items[d], -1);
        }
        x->grad = apply(&pad_op, INPUTS(call->grad), &attrs);
        return;
    }
    x->grad = call->grad;
    extents shape = call->outputs[0].shape;
    for (int d = 0; d < shape.count; d++) {
        shape.items[d] = x->shape.items[d];
        if (!is_fixed_at(attrs.before.items[d], 0) || !is_fixed_at(attrs.after.items[d], 0))
            x->grad = write_at(expanded_full(shape, x->dtype, 0), d,
                               padded_positions_in(shape.items[d], &attrs, d), x->grad, true);
    }
}

const rule pad_rules[] = {
    {&pad_op, .backward = pad_backward},
    {0},
};
