/* The arithmetic in the ops that are made of multiply-adds. */
#include "libtensor/dispatch/profile.h"
#include "libtensor/ops/attention.h"
#include "libtensor/ops/blocks.h"
#include "libtensor/ops/conv.h"
#include "libtensor/ops/integer.h"
#include "libtensor/ops/matmul.h"
#include "libtensor/ops/recurrent.h"

static double count_of(const wk_tensor *x)
{
    return x ? (double)x->numel : 0;
}

static double size_from_end(const wk_tensor *x, int back)
{
    return (double)x->sizes[x->rank - back];
}

/* Each element of `image`, whose channels are the weight's first dimension, meets one filter. */
static double in_conv(const wk_tensor *image, const wk_tensor *weight)
{
    return count_of(image) * count_of(weight) / (double)weight->sizes[0];
}

static double in_linear_backward(const op_call *call)
{
    const wk_tensor *grad = call->inputs[0];
    return count_of(call->outputs[0]) * size_from_end(grad, 1) +
           count_of(call->outputs[1]) * size_from_end(grad, 2);
}

/* Masked scores count too. `result` is the output or its gradient. */
static double in_attention(const op_call *call, const wk_tensor *result)
{
    const wk_tensor *key = call->inputs[ATTENTION_KEY];
    double queries = (double)dims_product(shape_of(result), 0, result->rank - 1);
    return queries * size_from_end(key, 2) * (size_from_end(key, 1) + size_from_end(result, 1));
}

static double in_recurrence(const op_call *call)
{
    recurrent_sizes sizes = recurrent_sizes_of(call->inputs, call->attrs);
    int64_t weights = sizes.sums * (sizes.features + sizes.state) +
                      (sizes.projects ? sizes.state * sizes.hidden : 0);
    return (double)weights * (double)(sizes.directions * sizes.steps * sizes.batch);
}

double multiply_adds_of(const op_call *call)
{
    const op_def *op = call->op;
    if (op == &matmul_op || op == &linear_op || op == &fused_linear_op ||
        op == &integer_linear_op || op == &block_linear_op)
        return count_of(call->outputs[0]) * size_from_end(call->inputs[0], 1);
    if (op == &linear_backward_op)
        return in_linear_backward(call);
    if (op == &conv_op || op == &integer_conv_op)
        return in_conv(call->outputs[0], call->inputs[CONV_WEIGHT]);
    if (op == &conv_transpose_op)
        return in_conv(call->inputs[CONV_INPUT], call->inputs[CONV_WEIGHT]);
    if (op == &conv_weight_grad_op)
        return in_conv(call->inputs[1], call->outputs[0]);
    if (op == &attention_op)
        return in_attention(call, call->outputs[0]);
    if (op == &attention_backward_op)
        return 2 * in_attention(call, call->inputs[ATTENTION_GRAD]);
    if (op == &recurrent_op || op == &recurrent_backward_op)
        return (op == &recurrent_op ? 1 : 2) * in_recurrence(call);
    return 0;
}
