/* Gradients pass straight through the rounding. */
#include "libtensor/ops/levels.h"

#include <wick/arithmetic.h>
#include <wick/compare.h>
#include <wick/copy.h>
#include <wick/view.h>

#include "autograd/rule.h"
#include "libtensor/ops/reduce.h"
#include "libtensor/ops/view.h"

/* A factor in a shape that broadcasts with the input. */
static wk_tensor *spread_factor(const backward_call *call, int index)
{
    wk_tensor *factor = call->inputs[index].value;
    int rank = call->inputs[LEVELS_INPUT].shape.count;
    int dim = ((const levels_attrs *)call->attrs)->dim;
    for (int later = dim + 1; call->inputs[index].shape.count == 1 && later < rank; later++)
        factor = wk_unsqueeze(factor, -1);
    return factor;
}

static void give_scale_gradient(backward_call *call, wk_tensor *grad)
{
    backward_input *scale = &call->inputs[LEVELS_SCALE];
    wk_tensor *spread = spread_factor(call, LEVELS_SCALE);
    if (READY(grad, spread))
        scale->grad = reshape_to(sum_to(grad, extents_of(spread)), scale->shape);
}

/* Where a value was out of range, which shows if the range is one level wider. */
static wk_tensor *saturated(const backward_call *call)
{
    const backward_input *in = call->inputs;
    levels_attrs wider = *(const levels_attrs *)call->attrs;
    level_range range = wider.range;
    wider.range = (level_range){range.lowest - 1, range.highest + 1};
    wk_tensor *x = wk_detach(in[LEVELS_INPUT].value), *scale = wk_detach(in[LEVELS_SCALE].value);
    wk_tensor *levels = apply(&quantize_op, INPUTS(x, scale, in[LEVELS_ZERO].value), &wider);
    return wk_ne(levels, wk_clamp(levels, wk_scalar(range.lowest), wk_scalar(range.highest)));
}

static void quantize_backward(backward_call *call)
{
    backward_input *x = &call->inputs[LEVELS_INPUT];
    wk_tensor *scale = spread_factor(call, LEVELS_SCALE), *outside = saturated(call);
    wk_tensor *grad = wk_div(wk_masked_fill(call->grad, outside, 0), scale);
    if (x->needs_grad)
        x->grad = grad;
    if (call->inputs[LEVELS_SCALE].needs_grad)
        give_scale_gradient(
            call, wk_neg(wk_mul(grad, wk_div(wk_masked_fill(x->value, outside, 0), scale))));
}

static void dequantize_backward(backward_call *call)
{
    backward_input *levels = &call->inputs[LEVELS_INPUT];
    if (levels->needs_grad)
        levels->grad = wk_mul(call->grad, spread_factor(call, LEVELS_SCALE));
    if (!call->inputs[LEVELS_SCALE].needs_grad)
        return;
    wk_dtype dtype = widened_dtype(call->outputs[0].dtype);
    wk_tensor *steps =
        wk_sub(wk_to(levels->value, dtype), wk_to(spread_factor(call, LEVELS_ZERO), dtype));
    give_scale_gradient(call, wk_mul(call->grad, steps));
}

const rule levels_rules[] = {
    {&quantize_op, quantize_backward, .keeps = KEEP_INPUTS},
    {&dequantize_op, dequantize_backward, .keeps_for = {KEEP_INPUT(LEVELS_SCALE), KEEP_INPUTS}},
    {0},
};
