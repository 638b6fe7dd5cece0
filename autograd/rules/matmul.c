#include "libtensor/ops/matmul.h"

#include "autograd/rule.h"
#include "libtensor/ops/reduce.h"
#include "libtensor/ops/view.h"

/* `x` as a matrix whose columns are its last dimension. It may be NULL. */
static wk_tensor *as_rows(wk_tensor *x)
{
    if (!x || x->rank == 2)
        return x;
    extents shape = extents_of(x);
    return reshape_to(x, EXTENTS(extents_product(shape, 0, x->rank - 1), shape.items[x->rank - 1]));
}

static wk_tensor *transposed(wk_tensor *x)
{
    return wk_transpose(x, -2, -1);
}

/* The transpose of `a` times `b`, stored by columns if the input that it is the gradient of is. */
static wk_tensor *gradient_like(const backward_call *call, const wk_tensor *input, wk_tensor *a,
                                wk_tensor *b)
{
    if (input && !call->observed && is_column_major(input))
        return transposed(wk_matmul(transposed(b), a));
    return wk_matmul(transposed(a), b);
}

static void matmul_backward(backward_call *call)
{
    backward_input *a = &call->inputs[0], *b = &call->inputs[1];
    if (a->needs_grad)
        a->grad = wk_matmul(call->grad, transposed(b->value));
    if (b->needs_grad && b->shape.count == 2) /* one product also sums over the batch */
        b->grad = gradient_like(call, b->value, as_rows(a->value), as_rows(call->grad));
    else if (b->needs_grad)
        b->grad = gradient_like(call, b->value, a->value, call->grad);
}

static void fused_linear_backward(backward_call *call)
{
    backward_input *x = &call->inputs[0], *weight = &call->inputs[1], *bias = &call->inputs[2];
    linear_backward_attrs attrs = {x->needs_grad, weight->needs_grad, bias->needs_grad};
    wk_tensor *grads[3];
    apply_multi(&linear_backward_op, INPUTS(as_rows(call->grad), as_rows(x->value), weight->value),
                &attrs, grads, 3);
    x->grad = grads[0] && x->shape.count != 2 ? reshape_to(grads[0], x->shape) : grads[0];
    weight->grad = grads[1];
    bias->grad = grads[2];
}

static void linear_backward(backward_call *call)
{
    if (!call->observed) {
        fused_linear_backward(call);
        return;
    }
    backward_input *x = &call->inputs[0], *weight = &call->inputs[1], *bias = &call->inputs[2];
    if (x->needs_grad)
        x->grad = wk_matmul(call->grad, weight->value);
    if (weight->needs_grad)
        weight->grad = wk_matmul(wk_t(as_rows(call->grad)), as_rows(x->value));
    if (bias->needs_grad)
        bias->grad = sum_to(call->grad, bias->shape);
}

const rule matmul_rules[] = {
    {&matmul_op, matmul_backward, .keeps_for = {KEEP_INPUT(1), KEEP_INPUT(0)}},
    {&linear_op, linear_backward, .keeps_for = {KEEP_INPUT(1), KEEP_INPUT(0)}},
    {0},
};
