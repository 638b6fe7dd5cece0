#include "libtensor/ops/attention.h"

#include <wick/arithmetic.h>
#include <wick/copy.h>
#include <wick/creation.h>
#include <wick/matmul.h>
#include <wick/reduce.h>

#include "autograd/rule.h"
#include "libtensor/ops/view.h"

static wk_tensor *transposed(wk_tensor *x)
{
    return wk_transpose(x, -2, -1);
}

static void composed_backward(backward_call *call)
{
    const attention_attrs *attrs = call->attrs;
    backward_input *inputs = call->inputs;
    wk_tensor *query = inputs[ATTENTION_QUERY].value;
    wk_tensor *key = attention_operand(inputs[ATTENTION_KEY].value, query, attrs);
    wk_tensor *value = attention_operand(inputs[ATTENTION_VALUE].value, query, attrs);
    wk_tensor *weights = attention_weights(query, key, inputs[ATTENTION_MASK].value, attrs);
    wk_tensor *grad = wk_type_as(call->grad, weights);
    if (inputs[ATTENTION_VALUE].needs_grad)
        inputs[ATTENTION_VALUE].grad = wk_matmul(transposed(weights), grad);

    wk_tensor *weights_grad = wk_matmul(grad, transposed(value));
    wk_tensor *mean = wk_sum(wk_mul(weights, weights_grad), WK_DIMS(-1), true);
    wk_tensor *scores_grad = wk_mul(weights, wk_sub(weights_grad, mean));
    wk_tensor *scale = wk_scalar(attrs->scale);
    inputs[ATTENTION_MASK].grad = scores_grad;
    if (inputs[ATTENTION_QUERY].needs_grad)
        inputs[ATTENTION_QUERY].grad = wk_mul(wk_matmul(scores_grad, key), scale);
    if (inputs[ATTENTION_KEY].needs_grad)
        inputs[ATTENTION_KEY].grad =
            wk_mul(wk_matmul(transposed(scores_grad), wk_type_as(query, weights)), scale);
}

static void fused_backward(backward_call *call)
{
    backward_input *in = call->inputs;
    wk_tensor *grads[ATTENTION_VALUE + 1];
    apply_multi(&attention_backward_op,
                INPUTS(in[ATTENTION_QUERY].value, in[ATTENTION_KEY].value,
                       in[ATTENTION_VALUE].value, in[ATTENTION_MASK].value, call->grad),
                call->attrs, grads, COUNT_OF(grads));
    for (int i = 0; i < COUNT_OF(grads); i++)
        in[i].grad = grads[i];
}

/* Sums the gradient of a key or value over the query heads that share each of its heads. */
static void sum_over_groups(backward_input *x)
{
    if (!x->needs_grad || !x->grad)
        return;
    int head_dim = x->grad->rank - 3;
    extent heads = x->shape.items[x->shape.count - 3];
    extents shape = extents_of(x->grad);
    shape.items[head_dim] = extent_div(shape.items[head_dim], heads);
    x->grad = wk_sum(reshape_to(x->grad, extents_with(shape, head_dim, heads)), WK_DIMS(-3), false);
}

static void attention_backward(backward_call *call)
{
    const attention_attrs *attrs = call->attrs;
    if (call->observed || call->inputs[ATTENTION_MASK].needs_grad)
        composed_backward(call);
    else
        fused_backward(call);
    if (attrs->grouped) {
        sum_over_groups(&call->inputs[ATTENTION_KEY]);
        sum_over_groups(&call->inputs[ATTENTION_VALUE]);
    }
}

const rule attention_rules[] = {
    {&attention_op, attention_backward, .keeps = KEEP_INPUTS},
    {0},
};
