#include "libtensor/ops/loss.h"

#include <wick/arithmetic.h>
#include <wick/autograd.h>
#include <wick/compare.h>
#include <wick/copy.h>
#include <wick/creation.h>
#include <wick/math.h>
#include <wick/reduce.h>
#include <wick/softmax.h>
#include <wick/view.h>

#include "autograd/rules/slope.h"
#include "libtensor/ops/creation.h"
#include "libtensor/ops/reduce.h"

/* The weighted and smoothed target of each sample, times the gradient of that sample's loss. */
static wk_tensor *scaled_targets(const backward_call *call)
{
    const label_loss_attrs *attrs = call->attrs;
    const backward_input *x = &call->inputs[0];
    int rank = x->shape.count, dim = class_dim(rank);
    extent classes = x->shape.items[dim];
    wk_tensor *labels = wk_unsqueeze(wk_to(call->inputs[1].value, WK_INT64), dim);
    wk_tensor *ignored = wk_eq(labels, wk_scalar_int(attrs->ignore_index));
    wk_tensor *is_label =
        wk_eq(wk_masked_fill(labels, ignored, -1), along_classes(positions_below(classes), rank));
    wk_tensor *weights =
        call->inputs[2].value ? along_classes(call->inputs[2].value, rank) : wk_scalar(1);
    wk_tensor *targets = wk_mul(wk_to(is_label, x->dtype), weights);

    wk_tensor *grad =
        attrs->reduction == WK_REDUCTION_NONE ? wk_unsqueeze(call->grad, dim) : call->grad;
    if (attrs->reduction == WK_REDUCTION_MEAN)
        grad = wk_div(grad, wk_sum(targets, WK_NO_DIMS, false));
    double smoothing = attrs->label_smoothing;
    if (smoothing > 0)
        targets = wk_add(wk_mul(targets, wk_scalar(1 - smoothing)),
                         wk_mul(weights, smoothing_share(smoothing, classes)));
    return wk_mul(targets, wk_where(ignored, wk_scalar(0), grad));
}

static wk_tensor *fused_label_backward(const op_def *op, const backward_call *call)
{
    const backward_input *inputs = call->inputs;
    return apply(op, INPUTS(inputs[0].value, inputs[1].value, inputs[2].value, call->grad),
                 call->attrs);
}

static void cross_entropy_backward(backward_call *call)
{
    backward_input *x = &call->inputs[0];
    if (!call->observed) {
        x->grad = fused_label_backward(&cross_entropy_backward_op, call);
        return;
    }
    int dim = class_dim(x->shape.count);
    wk_tensor *targets = scaled_targets(call);
    x->grad =
        wk_sub(wk_mul(wk_softmax(x->value, dim), wk_sum(targets, WK_DIMS(dim), true)), targets);
}

static void nll_loss_backward(backward_call *call)
{
    call->inputs[0].grad = call->observed ? wk_neg(scaled_targets(call))
                                          : fused_label_backward(&nll_loss_backward_op, call);
}

static void binary_cross_entropy_backward(backward_call *call)
{
    /* PyTorch's bound keeps the slope finite at 0 and 1, where float16 would round it to 0. */
    const float least_variance = 1e-12F;
    backward_input *input = &call->inputs[0], *target = &call->inputs[1];
    wk_tensor *x = at_least_float32(input->value);
    wk_tensor *complement = wk_sub(wk_scalar(1), x);
    if (input->needs_grad)
        input->grad = wk_div(wk_mul(call->grad, wk_sub(x, target->value)),
                             wk_clamp(wk_mul(x, complement), wk_scalar(least_variance), NULL));
    if (target->needs_grad)
        target->grad = wk_mul(call->grad, wk_log(wk_div(complement, x)));
}

static void huber_backward(backward_call *call)
{
    double bound = ((const huber_attrs *)call->attrs)->bound;
    backward_input *x = &call->inputs[0];
    x->grad = last_product(call, wk_clamp(x->value, wk_scalar(-bound), wk_scalar(bound)));
}

static void ctc_loss_backward(backward_call *call)
{
    const backward_input *kept = call->inputs;
    wk_tensor *inputs[] = {kept[0].value, kept[1].value, kept[2].value, kept[3].value, call->grad};
    if (!call->observed) {
        call->inputs[0].grad = apply(&ctc_loss_backward_op, inputs, COUNT_OF(inputs), call->attrs);
        return;
    }
    bool recorded = wk_is_grad_enabled();
    if (!recorded)
        inputs[0] = wk_requires_grad_(wk_detach(inputs[0]), true);
    wk_set_grad_enabled(true);
    wk_tensors losses = WK_TENSORS(ctc_loss_in_steps(inputs, call->attrs));
    wk_set_grad_enabled(recorded);
    wk_tensors grads =
        wk_autograd_grad(losses, WK_TENSORS(inputs[0]),
                         WK_OPTS(wk_backward_opts, .grad_outputs = WK_TENSORS(call->grad),
                                 .create_graph = recorded));
    call->inputs[0].grad = wk_tensor_at(grads, 0);
}

const rule loss_rules[] = {
    {&cross_entropy_op, cross_entropy_backward, .keeps = KEEP_INPUTS},
    {&nll_loss_op, nll_loss_backward, .keeps = KEEP_INPUTS},
    {&binary_cross_entropy_op, binary_cross_entropy_backward, .keeps = KEEP_INPUTS},
    {&huber_op, huber_backward, .keeps = KEEP_INPUTS},
    {&ctc_loss_op, ctc_loss_backward, .keeps = KEEP_INPUTS},
    {0},
};
