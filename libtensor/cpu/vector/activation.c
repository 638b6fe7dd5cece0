#include "libtensor/ops/activation.h"
#include "libtensor/cpu/simd/vec_math.h"
#include "libtensor/cpu/vector/row.h"

ALWAYS_INLINE vec hardtanh(vec x, const hardtanh_attrs *attrs)
{
    return vec_clamp(x, (real)attrs->low, (real)attrs->high);
}

ALWAYS_INLINE vec hardtanh_gradient(vec x, vec grad, const hardtanh_attrs *attrs)
{
    return VEC_IF((x <= (real)attrs->low) | (x >= (real)attrs->high), vec_splat(0), grad);
}

ALWAYS_INLINE vec threshold(vec x, const threshold_attrs *attrs)
{
    return VEC_IF(x <= (real)attrs->threshold, vec_splat((real)attrs->value), x);
}

ALWAYS_INLINE vec leak(vec x, vec value, const leaky_relu_attrs *attrs)
{
    return VEC_IF(x > 0, value, value * (real)attrs->slope);
}

ALWAYS_INLINE vec elu(vec x, const elu_attrs *attrs)
{
    vec below = vec_expm1(x * (real)attrs->rate) * (real)(attrs->alpha * attrs->scale);
    return VEC_IF(x > 0, x * (real)attrs->scale, below);
}

ALWAYS_INLINE vec elu_slope(vec x, const elu_attrs *attrs)
{
    vec below = vec_exp(x * (real)attrs->rate) * (real)(attrs->alpha * attrs->scale * attrs->rate);
    return VEC_IF(x > 0, vec_splat((real)attrs->scale), below);
}

ALWAYS_INLINE vec log1p_exp(vec x)
{
    return vec_max(vec_splat(0), x) + vec_log1p(vec_exp(-vec_abs(x)));
}

ALWAYS_INLINE vec softplus(vec x, const softplus_attrs *attrs)
{
    vec scaled = x * (real)attrs->beta;
    return VEC_IF(scaled > (real)attrs->threshold, x, log1p_exp(scaled) / (real)attrs->beta);
}

ALWAYS_INLINE vec softplus_slope(vec x, const softplus_attrs *attrs)
{
    vec scaled = x * (real)attrs->beta;
    return VEC_IF(scaled > (real)attrs->threshold, vec_splat(1), vec_sigmoid(scaled));
}

ALWAYS_INLINE vec hardsigmoid(vec x)
{
    return vec_clamp(x + 3, 0, 6) * (real)(1.0 / 6);
}

ALWAYS_INLINE vec hardswish_gradient(vec x, vec grad)
{
    vec inside = grad * vec_fma(x, vec_splat((real)(1.0 / 3)), vec_splat((real)0.5));
    return VEC_IF(x <= -3, vec_splat(0), VEC_IF(x < 3, inside, grad));
}

/* The slope of x * sigmoid(u), given x times the slope of u. */
ALWAYS_INLINE vec gated_slope(vec u, vec x_times_slope)
{
    vec gate = vec_sigmoid(u);
    return vec_fma(gate * (1 - gate), x_times_slope, gate);
}

/* With a weight of 3 it is x times its own slope. */
ALWAYS_INLINE vec gelu_cubic(vec x, int weight)
{
    return x * vec_fma(x * x, vec_splat((real)(weight * GELU_CUBIC)), vec_splat((real)GELU_LINEAR));
}

/* tanh(log(1 + e)) = n / (n + 2), where n = e (e + 2). It is 1 long before e overflows. */
ALWAYS_INLINE vec mish(vec x)
{
    vec e = vec_exp(vec_min(vec_splat(30), x));
    vec n = e * (e + 2);
    return x * (n / (n + 2));
}

LIGHT_ROW(relu_row, run_relu, 1, vec_max(vec_splat(0), a))
VECTOR_ROW(hardtanh_row, 1, hardtanh(a, attrs))
VECTOR_ROW(threshold_row, 1, threshold(a, attrs))
VECTOR_ROW(leaky_relu_row, 1, leak(a, a, attrs))
VECTOR_ROW(prelu_row, 2, VEC_IF(a > 0, a, (a * b)))
VECTOR_ROW(elu_row, 1, elu(a, attrs))
VECTOR_ROW(softplus_row, 1, softplus(a, attrs))
VECTOR_ROW(sigmoid_row, 1, vec_sigmoid(a))
VECTOR_ROW(log_sigmoid_row, 1, -log1p_exp(-a))
VECTOR_ROW(tanh_row, 1, vec_tanh(a))
VECTOR_ROW(softsign_row, 1, a / (1 + vec_abs(a)))
VECTOR_ROW(hardsigmoid_row, 1, hardsigmoid(a))
VECTOR_ROW(hardswish_row, 1, (a * hardsigmoid(a)))
VECTOR_ROW(gelu_row, 1, (a * vec_normal_cdf(a)))
VECTOR_ROW(gelu_tanh_row, 1, (a * vec_sigmoid(gelu_cubic(a, 1))))
VECTOR_ROW(silu_row, 1, (a * vec_sigmoid(a)))
VECTOR_ROW(mish_row, 1, mish(a))

LIGHT_ROW(relu_backward_row, run_relu_backward, 2, VEC_IF(a <= 0, vec_splat(0), b))
VECTOR_ROW(sigmoid_backward_row, 2, (b * (a * (1 - a))))
VECTOR_ROW(tanh_backward_row, 2, (b * (1 - a * a)))
VECTOR_ROW(hardtanh_backward_row, 2, hardtanh_gradient(a, b, attrs))
VECTOR_ROW(leaky_relu_backward_row, 2, leak(a, b, attrs))
VECTOR_ROW(elu_backward_row, 2, (b * elu_slope(a, attrs)))
VECTOR_ROW(hardswish_backward_row, 2, hardswish_gradient(a, b))
VECTOR_ROW(gelu_backward_row, 2, (b * vec_fma(a, vec_normal_density(a), vec_normal_cdf(a))))
VECTOR_ROW(gelu_tanh_backward_row, 2, (b * gated_slope(gelu_cubic(a, 1), gelu_cubic(a, 3))))
VECTOR_ROW(silu_backward_row, 2, (b * gated_slope(a, a)))
VECTOR_ROW(softplus_backward_row, 2, (b * softplus_slope(a, attrs)))
VECTOR_ROW(hardsigmoid_backward_row, 2, VEC_IF(vec_abs(a) < 3, (b * (real)(1.0 / 6)), vec_splat(0)))

const kernel PER_VARIANT(activation_kernels)[] = {
    {&relu_op, run_relu, .row = relu_row},
    {&hardtanh_op, run_elementwise, .row = hardtanh_row},
    {&threshold_op, run_elementwise, .row = threshold_row},
    {&leaky_relu_op, run_elementwise, .row = leaky_relu_row},
    {&prelu_op, run_elementwise, .row = prelu_row},
    {&elu_op, run_elementwise, .row = elu_row},
    {&softplus_op, run_elementwise, .row = softplus_row},
    {&sigmoid_op, run_elementwise, .row = sigmoid_row},
    {&log_sigmoid_op, run_elementwise, .row = log_sigmoid_row},
    {&tanh_op, run_elementwise, .row = tanh_row},
    {&softsign_op, run_elementwise, .row = softsign_row},
    {&hardsigmoid_op, run_elementwise, .row = hardsigmoid_row},
    {&hardswish_op, run_elementwise, .row = hardswish_row},
    {&gelu_op, run_elementwise, .row = gelu_row},
    {&gelu_tanh_op, run_elementwise, .row = gelu_tanh_row},
    {&silu_op, run_elementwise, .row = silu_row},
    {&mish_op, run_elementwise, .row = mish_row},
    {&relu_backward_op, run_relu_backward, .row = relu_backward_row},
    {&sigmoid_backward_op, run_elementwise, .row = sigmoid_backward_row},
    {&tanh_backward_op, run_elementwise, .row = tanh_backward_row},
    {&hardtanh_backward_op, run_elementwise, .row = hardtanh_backward_row},
    {&leaky_relu_backward_op, run_elementwise, .row = leaky_relu_backward_row},
    {&elu_backward_op, run_elementwise, .row = elu_backward_row},
    {&hardswish_backward_op, run_elementwise, .row = hardswish_backward_row},
    {&gelu_backward_op, run_elementwise, .row = gelu_backward_row},
    {&gelu_tanh_backward_op, run_elementwise, .row = gelu_tanh_backward_row},
    {&silu_backward_op, run_elementwise, .row = silu_backward_row},
    {&softplus_backward_op, run_elementwise, .row = softplus_backward_row},
    {&hardsigmoid_backward_op, run_elementwise, .row = hardsigmoid_backward_row},
    {0},
};
