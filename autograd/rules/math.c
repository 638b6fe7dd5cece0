#include "libtensor/ops/math.h"

#include <math.h>

#include "autograd/rules/slope.h"

/* As in PyTorch, the origin gives 0. */
static wk_tensor *inverse_squared_length(wk_tensor *a, wk_tensor *b)
{
    wk_tensor *sum = wk_add(wk_square(a), wk_square(b));
    return except_where(wk_eq(sum, wk_scalar(0)), wk_reciprocal(sum));
}

UNARY_RULE(sqrt_backward, wk_div(grad, times(y, 2)))
UNARY_RULE(rsqrt_backward, wk_mul(times(grad, -0.5), wk_pow(y, wk_scalar(3))))
UNARY_RULE(exp_backward, last_product(call, y))
UNARY_RULE(expm1_backward, last_product(call, plus(y, 1)))
UNARY_RULE(log_backward, wk_div(grad, x))
UNARY_RULE(log1p_backward, wk_div(grad, plus(x, 1)))
UNARY_RULE(log2_backward, wk_div(grad, times(x, M_LN2)))
UNARY_RULE(log10_backward, wk_div(grad, times(x, M_LN10)))
UNARY_RULE(erf_backward, last_product(call, times(wk_exp(wk_neg(wk_square(x))), M_2_SQRTPI)))
UNARY_RULE(sin_backward, last_product(call, wk_cos(x)))
UNARY_RULE(cos_backward, last_product(call, wk_neg(wk_sin(x))))
UNARY_RULE(tan_backward, last_product(call, plus(wk_square(y), 1)))
UNARY_RULE(asin_backward, last_product(call, wk_rsqrt(one_minus(wk_square(x)))))
UNARY_RULE(acos_backward, last_product(call, wk_neg(wk_rsqrt(one_minus(wk_square(x))))))
UNARY_RULE(atan_backward, wk_div(grad, plus(wk_square(x), 1)))
UNARY_RULE(sinh_backward, last_product(call, wk_cosh(x)))
UNARY_RULE(cosh_backward, last_product(call, wk_sinh(x)))
UNARY_RULE(asinh_backward, last_product(call, wk_rsqrt(plus(wk_square(x), 1))))
UNARY_RULE(acosh_backward, last_product(call, wk_rsqrt(plus(wk_square(x), -1))))
UNARY_RULE(atanh_backward, wk_div(grad, one_minus(wk_square(x))))
BINARY_RULE(atan2_backward, wk_mul(wk_mul(grad, b), inverse_squared_length(a, b)),
            wk_mul(wk_mul(grad, wk_neg(a)), inverse_squared_length(a, b)))

const rule math_rules[] = {
    {&sqrt_op, sqrt_backward, .keeps = KEEP_OUTPUT(0)},
    {&rsqrt_op, rsqrt_backward, .keeps = KEEP_OUTPUT(0)},
    {&exp_op, exp_backward, .keeps = KEEP_OUTPUT(0)},
    {&expm1_op, expm1_backward, .keeps = KEEP_OUTPUT(0)},
    {&log_op, log_backward, .keeps = KEEP_INPUTS},
    {&log1p_op, log1p_backward, .keeps = KEEP_INPUTS},
    {&log2_op, log2_backward, .keeps = KEEP_INPUTS},
    {&log10_op, log10_backward, .keeps = KEEP_INPUTS},
    {&erf_op, erf_backward, .keeps = KEEP_INPUTS},
    {&sin_op, sin_backward, .keeps = KEEP_INPUTS},
    {&cos_op, cos_backward, .keeps = KEEP_INPUTS},
    {&tan_op, tan_backward, .keeps = KEEP_OUTPUT(0)},
    {&asin_op, asin_backward, .keeps = KEEP_INPUTS},
    {&acos_op, acos_backward, .keeps = KEEP_INPUTS},
    {&atan_op, atan_backward, .keeps = KEEP_INPUTS},
    {&sinh_op, sinh_backward, .keeps = KEEP_INPUTS},
    {&cosh_op, cosh_backward, .keeps = KEEP_INPUTS},
    {&asinh_op, asinh_backward, .keeps = KEEP_INPUTS},
    {&acosh_op, acosh_backward, .keeps = KEEP_INPUTS},
    {&atanh_op, atanh_backward, .keeps = KEEP_INPUTS},
    {&atan2_op, atan2_backward, .keeps = KEEP_INPUTS},
    {&floor_op, .backward = zero_backward},
    {&ceil_op, .backward = zero_backward},
    {&round_op, .backward = zero_backward},
    {&trunc_op, .backward = zero_backward},
    {0},
};
