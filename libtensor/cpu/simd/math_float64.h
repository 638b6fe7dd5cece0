/* The elementary functions for float64. Include vec_math.h, which describes them.
 *
 * The polynomials are weighted least-squares fits at Chebyshev's points, rounded as float32's are.
 */
#ifndef LIBTENSOR_CPU_SIMD_MATH_FLOAT64_H
#define LIBTENSOR_CPU_SIMD_MATH_FLOAT64_H

#include <float.h>

/* ln 2 in two parts. The first is short, so that its product with an exponent is exact. */
#define LN2_HIGH 0x1.62e42fefa38p-1
#define LN2_LOW 0x1.ef35793c7673p-45

/* Adding this rounds a small double to a whole number, which the sum's low bits then hold. */
#define ROUNDING_SHIFT 0x1.8p52

/* The even and the odd terms are summed apart, which halves the wait for the result. */
ALWAYS_INLINE vec polynomial(vec x, const double *coefficients, int count)
{
    vec square = x * x, sums[2];
#pragma GCC unroll 32
    for (int i = count - 1; i > 0; i--) {
        vec term = vec_splat(coefficients[i]);
        sums[i % 2] = i + 2 < count ? vec_fma(sums[i % 2], square, term) : term;
    }
    return vec_fma(vec_fma(sums[0], x, sums[1]), x, vec_splat(coefficients[0]));
}

/* For whole numbers from -1022 to 1023. */
ALWAYS_INLINE vec two_to_the(vec n)
{
    return (vec)((vec_bits)(n + (ROUNDING_SHIFT + 1023)) << 52);
}

/* x times 2 to a whole n from -2000 to 2000. */
ALWAYS_INLINE vec scale_by_two_to_the(vec x, vec n)
{
#if VEC_BYTES == 64
    return _mm512_scalef_pd(x, n);
#else
    vec half = vec_fma(n, vec_splat(0.5), vec_splat(ROUNDING_SHIFT)) - ROUNDING_SHIFT;
    return x * two_to_the(half) * two_to_the(n - half);
#endif
}

/* Of x + low, where `low` is far smaller. The polynomial holds up to ln 2 / 2. */
ALWAYS_INLINE exp_parts split_exp_of_sum(vec x, vec low)
{
    vec n = vec_fma(x, vec_splat(M_LOG2E), vec_splat(ROUNDING_SHIFT)) - ROUNDING_SHIFT;
    vec exact = vec_fma(n, vec_splat(-LN2_HIGH), x), small = vec_fma(n, vec_splat(-LN2_LOW), low);
    vec r = exact + small;
    vec curve = POLYNOMIAL(r, 0.5000000000000006, 0.16666666666666677, 0.041666666666573364,
                           0.008333333333321428, 0.001388888893250904, 0.00019841269886631242,
                           2.4801504252362964e-05, 2.7557243702649166e-06, 2.76264147580722e-07,
                           2.510921428216453e-08);
    return (exp_parts){exact + vec_fma(r * r, curve, small), n};
}

ALWAYS_INLINE exp_parts split_exp(vec x)
{
    return split_exp_of_sum(x, vec_splat(0));
}

/* Lanes that give 0, as masked scores do, skip the underflow, which is slow on some CPUs. */
ALWAYS_INLINE vec exp_with_low(vec x, vec low)
{
    vec_mask vanishes = (vec_mask)(x < -746);
    exp_parts parts =
        split_exp_of_sum(vec_select(vanishes, vec_splat(0), vec_min(vec_splat(710), x)), low);
    return vec_select(vanishes, vec_splat(0), scale_by_two_to_the(1 + parts.rest, parts.exponent));
}

LONG_INLINE vec vec_exp(vec x)
{
    return exp_with_low(x, vec_splat(0));
}

/* `low` is what rounding x lost, and is ignored where x is out of range. */
LONG_INLINE vec exp_of_sum(vec x, vec low)
{
    return exp_with_low(x, VEC_IF(vec_abs(x) < 746, low, vec_splat(0)));
}

/* For |x| <= 708. */
ALWAYS_INLINE vec expm1_in_range(vec x)
{
    exp_parts parts = split_exp(x);
    vec scale = two_to_the(parts.exponent);
    return vec_fma(scale, parts.rest, scale - 1);
}

LONG_INLINE vec vec_expm1(vec x)
{
    exp_parts parts = split_exp(vec_clamp(x, -40, 710));
    vec one = two_to_the(-vec_min(parts.exponent, vec_splat(128)));
    return vec_copy_sign(scale_by_two_to_the(parts.rest + (1 - one), parts.exponent), x);
}

/* The last step makes up for what rounding the divisor loses, whose inverse is (1 - ratio) / 2. */
LONG_INLINE vec vec_tanh(vec x)
{
    vec grown = expm1_in_range(2 * vec_min(vec_splat(20), vec_abs(x)));
    vec divisor = grown + 2, ratio = grown / divisor;
    vec lost = VEC_IF(grown < 0x1p26, grown - (divisor - 2), vec_splat(0));
    return vec_copy_sign(
        vec_fma(lost * ratio, vec_fma(ratio, vec_splat(0.5), vec_splat(-0.5)), ratio), x);
}

/* For finite x > 0. */
ALWAYS_INLINE log_parts split_log(vec x)
{
    vec_mask denormal = (vec_mask)(x < DBL_MIN);
    vec_bits bits = (vec_bits)vec_select(denormal, x * 0x1p54, x), one = (vec_bits)vec_splat(1);
    vec_bits biased = (bits + (one - (vec_bits)vec_splat(M_SQRT1_2))) >> 52;
    vec bias =
        vec_select(denormal, vec_splat(ROUNDING_SHIFT + 1077), vec_splat(ROUNDING_SHIFT + 1023));
    return (log_parts){(vec)(bits - (biased << 52) + one),
                       (vec)(biased | (vec_bits)vec_splat(ROUNDING_SHIFT)) - bias};
}

/* log(1 + f) - f, from the series of 2 atanh(s), for the f of a fraction. */
ALWAYS_INLINE vec log1p_curve(vec f)
{
    vec s = f / (2 + f), square = s * s, half_square = 0.5 * f * f;
    vec series = POLYNOMIAL(square, 0.6666666666666737, 0.3999999999939863, 0.28571428745551214,
                            0.22222198273544116, 0.1818357906686337, 0.1531368752092411,
                            0.14799487338447104);
    return vec_fma(s, vec_fma(square, series, half_square), -half_square);
}

LONG_INLINE vec log_of_fraction(vec fraction)
{
    return (fraction - 1) + log1p_curve(fraction - 1);
}

/* log(x) + a small correction */
LONG_INLINE vec corrected_log(vec x, vec correction)
{
    log_parts parts = split_log(x);
    vec f = parts.fraction - 1;
    vec small = log1p_curve(f) + vec_fma(parts.exponent, vec_splat(LN2_LOW), correction);
    return with_log_limits(x, vec_fma(parts.exponent, vec_splat(LN2_HIGH), f + small));
}

/* One polynomial gives erf(a) / a below 1, and the other log(1 - erf(a)) from 1 to 6. */
LONG_INLINE vec vec_erf(vec x)
{
    vec a = vec_min(vec_splat(6), vec_abs(x));
    vec near = POLYNOMIAL(a * a, 0.12837916709551256, -0.3761263890318347, 0.11283791670943219,
                          -0.026866170643026575, 0.005223977605729029, -0.000854832591965114,
                          0.0001205529346521502, -1.4924712509522804e-05, 1.6447154868122808e-06,
                          -1.6206608356867929e-07, 1.3712628814674872e-08, -7.783072047256754e-10);
    vec far = POLYNOMIAL(a - 1, -1.8496055099332491, -2.6389675142345284, -0.8431072563718397,
                         -0.041561097783580254, 0.010033822774580418, -0.001977887084001456,
                         0.00023726314118463883, 2.6432329314993515e-05, -2.7442142471471265e-05,
                         9.982835623806368e-06, -2.421302898633347e-06, 4.005831877451547e-07,
                         -3.79769930765311e-08, 1.943051264993178e-10, 3.8560839474618817e-10,
                         -3.08861896658951e-11);
    return vec_copy_sign(VEC_IF(a < 1, vec_fma(a, near, a), -expm1_in_range(far)), x);
}

/* exp(-x^2 / 2) */
ALWAYS_INLINE vec gaussian(vec x)
{
    vec half = -0.5 * x, power = half * x;
    return exp_of_sum(power, vec_fma(half, x, -power));
}

/* The chance that a standard normal value exceeds |x|. The fit reaches to where that vanishes. */
LONG_INLINE vec normal_tail(vec x)
{
    vec t = 4 / (4 + vec_abs(x));
    vec ratio = t * POLYNOMIAL(t - 0.5, 0.18882128260393788, 0.3039483209859453, 0.3871374007422154,
                               0.3730437159196141, 0.24158629956326896, 0.0603215116979038,
                               -0.0556750778250034, -0.05218618867402899, 0.008534033108299494,
                               0.029580092505471976, -0.0004884235215222921, -0.01799301353987908,
                               0.0007320989580543247, 0.012112594112830024, -0.0025572901019749687,
                               -0.008286098029851165, 0.004279995073797069, 0.004746403925896623,
                               -0.004757272367081283, -0.0011236274427551746, 0.0028646577398589237,
                               -0.0009046967232683506);
    return gaussian(x) * ratio;
}

#endif
