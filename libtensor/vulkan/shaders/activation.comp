#version 460
#extension GL_GOOGLE_include_directive : require
#pragma variants float32 float64
#include "kernel.glsl"

#include "elementwise.glsl"

#define SIXTH number(1 / 6.0LF)

number elu(const number x, const number alpha, const number scale, const number rate)
{
    return x > 0 ? x * scale : expm1_of(x * rate) * (alpha * scale);
}

number elu_slope(const number x, const number alpha, const number scale, const number rate)
{
    return x > 0 ? scale : exp_of(x * rate) * (alpha * scale * rate);
}

number softplus(const number x, const number beta, const number threshold)
{
    return x * beta > threshold ? x : log1p_exp(x * beta) / beta;
}

number softplus_slope(const number x, const number beta, const number threshold)
{
    return x * beta > threshold ? 1 : sigmoid_of(x * beta);
}

number hardsigmoid(const number x)
{
    return clamped(x + 3, 0, 6) * SIXTH;
}

/* The slope of x * sigmoid(u), given x times the slope of u. */
number gated_slope(const number u, const number x_times_slope)
{
    number gate = sigmoid_of(u);
    return fma(gate * (1 - gate), x_times_slope, gate);
}

/* See GELU_LINEAR. With a weight of 3 it is x times its own slope. */
number gelu_cubic(const number x, const number weight)
{
    return x * number(1.5957691216057307LF) * fma(x * x, weight * number(0.044715LF), 1);
}

/* tanh(log(1 + e)) = n / (n + 2), where n = e (e + 2). It is 1 long before e overflows. */
number mish(const number x)
{
    number e = exp_of(smaller(x, 30)), n = e * (e + 2);
    return x * (n / (n + 2));
}

number huber(const number difference, const number bound)
{
    number slope = clamped(difference, -bound, bound);
    return slope * (difference - slope * 0.5);
}

number binary_cross_entropy(const number x, const number target, const number log_floor)
{
    bool is_valid = x >= 0 && x <= 1;
    if (!(is_valid && target >= 0 && target <= 1))
        report_fault(uint(is_valid), 0, 0, 0);
    return 0 - target * larger(log_of(x), log_floor) -
           (1 - target) * larger(log1p_of(-x), log_floor);
}

/* The parameters are the op's attributes, in their order. A gradient comes as `b`. */
number compute(const number a, const number b, const number c)
{
    number p = parameter(0), q = parameter(1), r = parameter(2);
    // clang-format off
    switch (OPERATION) {
    case DO_RELU: return larger(0, a);
    case DO_HARDTANH: return clamped(a, p, q);
    case DO_THRESHOLD: return a <= p ? q : a;
    case DO_LEAKY_RELU: return a > 0 ? a : a * p;
    case DO_PRELU: return a > 0 ? a : a * b;
    case DO_ELU: return elu(a, p, q, r);
    case DO_SOFTPLUS: return softplus(a, p, q);
    case DO_SIGMOID: return sigmoid_of(a);
    case DO_LOG_SIGMOID: return -log1p_exp(-a);
    case DO_TANH: return tanh_of(a);
    case DO_SOFTSIGN: return quotient_of(a, 1 + abs(a));
    case DO_HARDSIGMOID: return hardsigmoid(a);
    case DO_HARDSWISH: return a * hardsigmoid(a);
    case DO_GELU: return a * normal_cdf(a);
    case DO_GELU_TANH: return a * sigmoid_of(gelu_cubic(a, 1));
    case DO_SILU: return a * sigmoid_of(a);
    case DO_MISH: return mish(a);
    case DO_RELU_BACKWARD: return a <= 0 ? 0 : b;
    case DO_SIGMOID_BACKWARD: return b * (a * (1 - a));
    case DO_TANH_BACKWARD: return b * (1 - a * a);
    case DO_HARDTANH_BACKWARD: return a <= p || a >= q ? 0 : b;
    case DO_LEAKY_RELU_BACKWARD: return a > 0 ? b : b * p;
    case DO_ELU_BACKWARD: return b * elu_slope(a, p, q, r);
    case DO_HARDSWISH_BACKWARD: return a <= -3 ? 0 : a < 3 ? b * fma(a, 2 * SIXTH, 0.5) : b;
    case DO_GELU_BACKWARD: return b * fma(a, normal_density(a), normal_cdf(a));
    case DO_GELU_TANH_BACKWARD: return b * gated_slope(gelu_cubic(a, 1), gelu_cubic(a, 3));
    case DO_SILU_BACKWARD: return b * gated_slope(a, a);
    case DO_SOFTPLUS_BACKWARD: return b * softplus_slope(a, p, q);
    case DO_HARDSIGMOID_BACKWARD: return abs(a) < 3 ? b * SIXTH : 0;
    case DO_HUBER: return huber(a, p);
    case DO_BINARY_CROSS_ENTROPY: return binary_cross_entropy(a, b, p);
    }
    // clang-format on
    return NAN;
}
