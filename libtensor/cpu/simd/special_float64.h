/* What the functions of vec_special.h, which includes this, need for float64. */
#ifndef LIBTENSOR_CPU_SIMD_SPECIAL_FLOAT64_H
#define LIBTENSOR_CPU_SIMD_SPECIAL_FLOAT64_H

/* From these on: exp(x) / 2 overflows, exp(-x) is lost beside exp(x), and 1 is lost beside x^2. */
#define HALF_EXP_OVERFLOWS 711
#define DECAY_VANISHES 20
#define ONE_VANISHES 0x1p28

#define LOG10_2_HIGH 0x1.34413509f7p-2
#define LOG10_2_LOW 0x1.3fde623e2566bp-43

/* split_angle is exact up to here. */
#define LARGEST_ANGLE 0x1p30

/* A number with twice a double's digits. */
typedef struct long_vec {
    vec high, low;
} long_vec;

/* Exact if `large` is a multiple of the last place of `small`, as it is if it is larger. */
ALWAYS_INLINE long_vec long_sum(vec large, vec small)
{
    vec sum = large + small;
    return (long_vec){sum, (large - sum) + small};
}

/* a times b, plus a term that is far smaller. */
ALWAYS_INLINE long_vec long_product(vec a, vec b, vec small)
{
    vec product = a * b;
    return (long_vec){product, vec_fma(a, b, -product) + small};
}

/* A quarter turn is taken in three parts, and the rest is r + low. */
ALWAYS_INLINE angle_parts split_angle(vec x)
{
    const vec second = vec_splat(-0x1.1a62633145c07p-54), third = vec_splat(0x1.f1976b7ed8fbcp-110);
    vec shifted = vec_fma(vec_abs(x), vec_splat(M_2_PI), vec_splat(ROUNDING_SHIFT));
    vec quarters = shifted - ROUNDING_SHIFT;
    vec exact = vec_fma(quarters, vec_splat(-M_PI_2), vec_abs(x));
    long_vec part = long_product(quarters, second, quarters * third);
    long_vec rest = long_sum(exact, part.high);
    vec r = rest.high, low = rest.low + part.low, square = r * r;
    vec odd = POLYNOMIAL(square, -0.1666666666666663, 0.008333333333321945, -0.00019841269829484602,
                         2.755731359108751e-06, -2.5050743528454354e-08, 1.5896000046150026e-10);
    vec even = POLYNOMIAL(square, -0.5, 0.041666666666666595, -0.0013888888888873433,
                          2.4801587289088995e-05, -2.7557314246727625e-07, 2.087570973642429e-09,
                          -1.1358979878585515e-11);
    return (angle_parts){(vec_bits)shifted, r + vec_fma(r * square, odd, low),
                         1 + vec_fma(square, even, -r * low)};
}

ALWAYS_INLINE vec atan_up_to_one(vec slope)
{
    vec square = slope * slope;
    return vec_fma(slope * square,
                   POLYNOMIAL(square, -0.3333333333333305, 0.19999999999948692,
                              -0.14285714282430603, 0.11111111003070195, -0.09090906936789253,
                              0.07692279100140803, -0.06666398235336478, 0.05880494215121533,
                              -0.05253372740204917, 0.047218377827638054, -0.042179326019381215,
                              0.036616927426597876, -0.029864802868332926, 0.02193745271999353,
                              -0.013856385748353765, 0.007165514589975707, -0.0028690958167492484,
                              0.00082577409857579, -0.0001509669088532969, 1.3106194468563715e-05),
                   slope);
}

/* The series of 2 atanh(s), whose first two terms are long. */
ALWAYS_INLINE long_vec long_log(vec x)
{
    log_parts parts = split_log(x);
    long_vec divisor = long_sum(vec_splat(1), parts.fraction);
    vec f = parts.fraction - 1, inverse = 1 / divisor.high, s = f * inverse;
    vec s_low = vec_fma(-s, divisor.low, vec_fma(-s, divisor.high, f)) * inverse;
    long_vec square = long_product(s, s, 2 * s * s_low);
    long_vec cube = long_product(square.high, s, vec_fma(square.low, s, square.high * s_low));
    vec tail = POLYNOMIAL(square.high, 0.4000000000000239, 0.28571428570044294, 0.22222222528754548,
                          0.18181783660315645, 0.15386787573987357, 0.132561560535871,
                          0.13202150523111494);
    long_vec factor = long_sum(vec_splat(2.0 / 3), square.high * tail);
    factor.low += vec_fma(square.low, tail, vec_splat(0x1.5555555555555p-55));
    long_vec term = long_product(cube.high, factor.high,
                                 vec_fma(cube.low, factor.high, cube.high * factor.low));
    long_vec first = long_sum(parts.exponent * LN2_HIGH, 2 * s),
             all = long_sum(first.high, term.high);
    vec low =
        first.low + all.low + term.low + vec_fma(parts.exponent, vec_splat(LN2_LOW), 2 * s_low);
    return long_sum(all.high, low);
}

/* x^y for x >= 0. The logarithm is long, since y magnifies its error. */
ALWAYS_INLINE vec positive_power(vec x, vec y)
{
    long_vec logarithm = long_log(x);
    long_vec power = long_product(y, with_log_limits(x, logarithm.high), y * logarithm.low);
    return exp_of_sum(power.high, power.low);
}

#endif
