#include "libtensor/ops/index.h"

#include <wick/arithmetic.h>
#include <wick/copy.h>
#include <wick/view.h>

#include "autograd/rules/shared.h"
#include "libtensor/ops/pad.h"

static void index_select_backward(backward_call *call)
{
    const index_attrs *attrs = call->attrs;
    backward_input *x = &call->inputs[0];
    x->grad = write_at(zeros_for(x), attrs->dim, call->inputs[1].value, call->grad, true);
}

/* How often `index` names the row that each of its elements names, with a last dimension of 1. */
static wk_tensor *frequencies(wk_tensor *index, extent rows, wk_dtype dtype)
{
    wk_tensor *zeros = expanded_full(EXTENTS(rows, fixed_extent(1)), WK_INT64, 0);
    wk_tensor *counts = write_at(zeros, 0, index, wk_to(wk_scalar_int(1), WK_INT64), true);
    return wk_to(select_at(counts, 0, index), widened_dtype(dtype));
}

static void embedding_backward(backward_call *call)
{
    const embedding_attrs *attrs = call->attrs;
    backward_input *weight = &call->inputs[0];
    wk_tensor *index = call->inputs[1].value;
    wk_tensor *grad = call->grad;
    if (attrs->scale_grad_by_freq)
        grad = wk_type_as(wk_div(grad, frequencies(index, weight->shape.items[0], weight->dtype)),
                          grad);
    weight->grad = write_at(zeros_for(weight), 0, index, grad, true);
    if (attrs->padding_idx >= 0)
        wk_zero_(wk_select(weight->grad, 0, attrs->padding_idx));
}

static void index_write_backward(backward_call *call)
{
    const index_attrs *attrs = call->attrs;
    backward_input *x = &call->inputs[0], *source = &call->inputs[2];
    wk_tensor *index = call->inputs[1].value;
    x->grad = call->grad;
    if (x->needs_grad && !attrs->accumulate)
        x->grad = write_at(call->grad, attrs->dim, index, wk_to(wk_scalar(0), x->dtype), false);
    if (source->needs_grad)
        source->grad = select_at(call->grad, attrs->dim, index);
}

static void gather_backward(backward_call *call)
{
    const index_attrs *attrs = call->attrs;
    backward_input *x = &call->inputs[0];
    x->grad = wk_scatter_add(zeros_for(x), attrs->dim, call->inputs[1].value, call->grad);
}

static void scatter_backward(backward_call *call)
{
    const index_attrs *attrs = call->attrs;
    backward_input *x = &call->inputs[0], *index = &call->inputs[1], *source = &call->inputs[2];
    x->grad = call->grad;
    if (x->needs_grad && !attrs->accumulate)
        x->grad = wk_scatter(call->grad, attrs->dim, index->value, wk_scalar(0));
    if (!source->needs_grad)
        return;
    source->grad = wk_gather(call->grad, attrs->dim, index->value);
    if (!extents_same(source->shape, index->shape))
        source->grad = pad_to_shape(source->grad, source->shape);
}

const rule index_rules[] = {
    {&index_select_op, index_select_backward, .keeps = KEEP_INPUT(1)},
    {&embedding_op, embedding_backward, .keeps = KEEP_INPUT(1)},
    {&index_write_op, index_write_backward, .keeps = KEEP_INPUT(1)},
    {&gather_op, gather_backward, .keeps = KEEP_INPUT(1)},
    {&scatter_op, scatter_backward, .keeps = KEEP_INPUT(1)},
    {&wrap_index_op, .no_derivative = "its result is integers"},
    {&nonzero_op, .no_derivative = "its result is integers"},
    {0},
};
