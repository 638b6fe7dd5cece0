#include "libtensor/ops/arithmetic.h"
#include "autograd/rules/slope.h"

/* Where the exponent is 0, a power of -1 would give 0 times infinity at a base of 0. */
static wk_tensor *slope_in_base(wk_tensor *base, wk_tensor *exponent)
{
    wk_tensor *lowered = wk_sub(exponent, wk_ne(exponent, wk_scalar(0)));
    return wk_mul(wk_pow(base, lowered), exponent);
}

static wk_tensor *slope_in_exponent(wk_tensor *base, wk_tensor *exponent, wk_tensor *power)
{
    wk_tensor *flat = wk_logical_and(wk_eq(base, wk_scalar(0)), wk_ge(exponent, wk_scalar(0)));
    return except_where(flat, wk_mul(power, wk_log(base)));
}

static wk_tensor *halved_at_ties(wk_tensor *grad, wk_tensor *a, wk_tensor *b)
{
    return wk_where(wk_eq(a, b), times(grad, 0.5), grad);
}

BINARY_RULE(add_backward, grad, grad)
BINARY_RULE(sub_backward, grad, wk_neg(grad))
BINARY_RULE(add_alpha_backward, grad, times(grad, ((const add_alpha_attrs *)call->attrs)->alpha))
BINARY_RULE(mul_backward, call->inputs[1].needs_grad ? wk_mul(grad, b) : last_product(call, b),
            last_product(call, a))
BINARY_RULE(div_backward, wk_div(grad, b), wk_mul(grad, wk_div(wk_div(a, b), wk_neg(b))))
BINARY_RULE(remainder_backward, grad, wk_neg(wk_mul(grad, wk_floor_divide(a, b))))
BINARY_RULE(fmod_backward, grad, wk_neg(wk_mul(grad, wk_trunc_divide(a, b))))
BINARY_RULE(pow_backward, wk_mul(grad, slope_in_base(a, b)),
            wk_mul(grad, slope_in_exponent(a, b, y)))
BINARY_RULE(maximum_backward, except_where(wk_lt(a, b), halved_at_ties(grad, a, b)),
            except_where(wk_gt(a, b), halved_at_ties(grad, a, b)))
BINARY_RULE(minimum_backward, except_where(wk_gt(a, b), halved_at_ties(grad, a, b)),
            except_where(wk_lt(a, b), halved_at_ties(grad, a, b)))
BINARY_RULE(clamp_min_backward, only_where(wk_ge(a, b), grad), only_where(wk_lt(a, b), grad))
BINARY_RULE(clamp_max_backward, only_where(wk_le(a, b), grad), only_where(wk_gt(a, b), grad))
UNARY_RULE(neg_backward, apply_over(call->spent, &neg_op, INPUTS(grad), NULL))
UNARY_RULE(abs_backward, last_product(call, wk_sign(x)))
UNARY_RULE(reciprocal_backward, wk_neg(wk_mul(grad, wk_square(y))))

static void lerp_backward(backward_call *call)
{
    backward_input *start = &call->inputs[0], *end = &call->inputs[1], *weight = &call->inputs[2];
    if (start->needs_grad)
        start->grad = wk_mul(call->grad, one_minus(weight->value));
    if (end->needs_grad)
        end->grad = wk_mul(call->grad, weight->value);
    if (weight->needs_grad)
        weight->grad = wk_mul(call->grad, wk_sub(end->value, start->value));
}

static void clamp_backward(backward_call *call)
{
    backward_input *in = call->inputs;
    wk_tensor *x = in[0].value, *low = in[1].value, *high = in[2].value;
    if (in[0].needs_grad)
        in[0].grad = only_where(wk_logical_and(wk_ge(x, low), wk_le(x, high)), call->grad);
    if (in[1].needs_grad)
        in[1].grad = only_where(wk_logical_and(wk_lt(x, low), wk_lt(low, high)), call->grad);
    if (in[2].needs_grad)
        in[2].grad = only_where(wk_logical_or(wk_gt(x, high), wk_lt(high, low)), call->grad);
}

const rule arithmetic_rules[] = {
    {&add_op, .backward = add_backward},
    {&sub_op, .backward = sub_backward},
    {&add_alpha_op, .backward = add_alpha_backward},
    {&mul_op, mul_backward, .keeps_for = {KEEP_INPUT(1), KEEP_INPUT(0)}},
    {&div_op, div_backward, .keeps_for = {KEEP_INPUT(1), KEEP_INPUTS}},
    {&floor_divide_op, .backward = zero_backward},
    {&trunc_divide_op, .backward = zero_backward},
    {&remainder_op, remainder_backward, .keeps_for = {0, KEEP_INPUTS}},
    {&fmod_op, fmod_backward, .keeps_for = {0, KEEP_INPUTS}},
    {&pow_op, pow_backward, .keeps = KEEP_INPUTS, .keeps_for = {0, KEEP_OUTPUT(0)}},
    {&neg_op, .backward = neg_backward},
    {&abs_op, abs_backward, .keeps = KEEP_INPUTS},
    {&sign_op, .backward = zero_backward},
    {&reciprocal_op, reciprocal_backward, .keeps = KEEP_OUTPUT(0)},
    {&lerp_op, lerp_backward,
     .keeps_for = {KEEP_INPUT(2), KEEP_INPUT(2), KEEP_INPUT(0) | KEEP_INPUT(1)}},
    {&maximum_op, maximum_backward, .keeps = KEEP_INPUTS},
    {&minimum_op, minimum_backward, .keeps = KEEP_INPUTS},
    {&clamp_op, clamp_backward, .keeps = KEEP_INPUTS},
    {&clamp_min_op, clamp_min_backward, .keeps = KEEP_INPUTS},
    {&clamp_max_op, clamp_max_backward, .keeps = KEEP_INPUTS},
    {0},
};
