#include "libtensor/ops/reduce.h"

#include <float.h>
#include <wick/arithmetic.h>
#include <wick/compare.h>
#include <wick/copy.h>
#include <wick/creation.h>
#include <wick/index.h>
#include <wick/math.h>
#include <wick/shape.h>
#include <wick/view.h>

#include "autograd/rules/shared.h"
#include "libtensor/ops/dynamic.h"
#include "libtensor/ops/view.h"

/* A result or its gradient, in a shape that broadcasts against the input. */
static wk_tensor *with_kept_dims(const backward_call *call, wk_tensor *reduced)
{
    const reduce_attrs *attrs = call->attrs;
    return reshape_to(reduced, reduced_extents(call->inputs[0].shape, attrs->dims, true));
}

/* Runs a reduction over the dimensions that the call reduced, and keeps them. */
static wk_tensor *reduce_alike(const backward_call *call, const op_def *op, wk_tensor *x)
{
    const reduce_attrs *attrs = call->attrs;
    return apply(op, INPUTS(x), &(reduce_attrs){attrs->dims, true});
}

static void sum_backward(backward_call *call)
{
    call->inputs[0].grad = expand_to(with_kept_dims(call, call->grad), call->inputs[0].shape);
}

static void mean_backward(backward_call *call)
{
    const reduce_attrs *attrs = call->attrs;
    backward_input *x = &call->inputs[0];
    wk_tensor *share =
        wk_div(at_least_float32(call->grad), extent_tensor(reduced_extent(x->shape, attrs->dims)));
    x->grad = expand_to(with_kept_dims(call, wk_to(share, x->dtype)), x->shape);
}

/* Where every product is a normal number, no element is 0, and each can be divided out. Else it is
 * NULL. */
static wk_tensor *others_by_division(const backward_call *call, wk_tensor *x)
{
    wk_tensor *product = reduce_alike(call, &prod_op, x);
    if (!product || is_hollow(product))
        return NULL;
    wk_tensor *smallest = wk_scalar(x->dtype == WK_FLOAT64 ? DBL_MIN : FLT_MIN);
    wk_tensor *is_normal = wk_logical_and(wk_isfinite(product), wk_ge(wk_abs(product), smallest));
    return wk_item(wk_all(is_normal, WK_NO_DIMS, false)) == 1 ? wk_div(product, x) : NULL;
}

/* The product of the other elements, one dimension at a time. An observed pass has no division,
 * so derivatives of every order are right at zeros. */
static void prod_backward(backward_call *call)
{
    const reduce_attrs *attrs = call->attrs;
    wk_tensor *x = at_least_float32(call->inputs[0].value);
    wk_tensor *grad = with_kept_dims(call, call->grad);
    bool may_read = x && x->device == WK_CPU && !call->observed && !this_thread.tracer;
    wk_tensor *others = may_read ? others_by_division(call, x) : NULL;
    if (others) {
        call->inputs[0].grad = wk_mul(grad, others);
        return;
    }
    for (int d = 0; attrs->dims >> d; d++) {
        if (!(attrs->dims >> d & 1))
            continue;
        wk_tensor *after = wk_flip(products_before(wk_flip(x, WK_DIMS(d)), d), WK_DIMS(d));
        grad = wk_mul(grad, wk_mul(products_before(x, d), after));
        if (attrs->dims >> d > 1)
            x = wk_prod(x, WK_DIMS(d), true);
    }
    call->inputs[0].grad = grad;
}

static void extreme_backward(backward_call *call)
{
    backward_input *x = &call->inputs[0];
    wk_tensor *chosen = wk_to(wk_eq(x->value, with_kept_dims(call, call->outputs[0].value)),
                              widened_dtype(x->dtype));
    wk_tensor *share =
        wk_div(with_kept_dims(call, call->grad), reduce_alike(call, &sum_op, chosen));
    x->grad = wk_mul(share, chosen);
}

static void extreme_with_index_backward(backward_call *call)
{
    backward_input *x = &call->inputs[0];
    int dim = only_reduced_dim(call->attrs);
    x->grad = wk_scatter(zeros_for(x), dim, with_kept_dims(call, call->outputs[1].value),
                         with_kept_dims(call, call->grad));
}

/* The slope is sign(x) * (|x| / norm)^(p - 1), and 0 where either of those is. */
static void norm_backward(backward_call *call)
{
    const p_norm_attrs *attrs = call->attrs;
    wk_tensor *x = call->inputs[0].value, *norm = with_kept_dims(call, call->outputs[0].value);
    wk_tensor *vanishes = wk_eq(norm, wk_scalar(0));
    wk_tensor *slope = wk_div(x, wk_masked_fill(norm, vanishes, 1));
    if (attrs->p != 2) {
        wk_tensor *size = wk_masked_fill(wk_abs(slope), wk_eq(slope, wk_scalar(0)), 1);
        slope = wk_mul(wk_sign(slope), wk_pow(size, wk_scalar(attrs->p - 1)));
    }
    call->inputs[0].grad =
        wk_mul(wk_masked_fill(with_kept_dims(call, call->grad), vanishes, 0), slope);
}

/* The slope is 2 x / divisor, or for the root x / root / divisor, and 0 where the root is. */
static void mean_square_backward(backward_call *call)
{
    const mean_square_attrs *attrs = call->attrs;
    wk_tensor *x = call->inputs[0].value;
    wk_tensor *share = wk_div(with_kept_dims(call, call->grad), call->inputs[1].value);
    if (!attrs->root) {
        call->inputs[0].grad = wk_mul(wk_add(share, share), x);
        return;
    }
    wk_tensor *root = with_kept_dims(call, call->outputs[0].value);
    wk_tensor *vanishes = wk_eq(root, wk_scalar(0));
    call->inputs[0].grad =
        wk_mul(wk_masked_fill(share, vanishes, 0), wk_div(x, wk_masked_fill(root, vanishes, 1)));
}

const rule reduce_rules[] = {
    {&sum_op, .backward = sum_backward},
    {&mean_op, .backward = mean_backward},
    {&prod_op, prod_backward, .keeps = KEEP_INPUT(0)},
    {&amax_op, extreme_backward, .keeps = KEEP_INPUT(0) | KEEP_OUTPUT(0)},
    {&amin_op, extreme_backward, .keeps = KEEP_INPUT(0) | KEEP_OUTPUT(0)},
    {&max_dim_op, extreme_with_index_backward, .keeps = KEEP_OUTPUT(1)},
    {&min_dim_op, extreme_with_index_backward, .keeps = KEEP_OUTPUT(1)},
    {&norm_op, norm_backward, .keeps = KEEP_INPUT(0) | KEEP_OUTPUT(0)},
    {&mean_square_op, mean_square_backward,
     .keeps = KEEP_INPUT(0) | KEEP_INPUT(1) | KEEP_OUTPUT(0)},
    {&any_op, .no_derivative = "its result is bool"},
    {&all_op, .no_derivative = "its result is bool"},
    {0},
};
