/* The elementary functions for float32. Include vec_math.h, which describes them.
 *
 * Each polynomial is a minimax fit, on the interval that its comment gives, whose coefficients were
 * rounded to float one at a time with the rest fitted again. */
#ifndef LIBTENSOR_CPU_SIMD_MATH_FLOAT32_H
#define LIBTENSOR_CPU_SIMD_MATH_FLOAT32_H

#include <float.h>

/* ln 2 in two parts. The first is short, so that its product with an exponent is exact. */
#define LN2_HIGH 0x1.62e8p-1F
#define LN2_LOW (-2.9088971e-05F)

/* Adding this rounds a small float to a whole number, which the sum's low bits then hold. */
#define ROUNDING_SHIFT 0x1.8p23F

ALWAYS_INLINE vec polynomial(vec x, const float *coefficients, int count)
{
    vec sum = vec_splat(coefficients[count - 1]);
#pragma GCC unroll 16
    for (int i = count - 2; i >= 0; i--)
        sum = vec_fma(sum, x, vec_splat(coefficients[i]));
    return sum;
}

/* For whole numbers from -126 to 127. It gives 0 for -127. */
ALWAYS_INLINE vec two_to_the(vec n)
{
    return (vec)((vec_bits)(n + (ROUNDING_SHIFT + 127)) << 23);
}

/* x times 2 to a whole n from -250 to 250. */
ALWAYS_INLINE vec scale_by_two_to_the(vec x, vec n)
{
#ifdef VARIANT_AVX512
    return _mm512_scalef_ps(x, n);
#else
    vec half = vec_fma(n, vec_splat(0.5F), vec_splat(ROUNDING_SHIFT)) - ROUNDING_SHIFT;
    return x * two_to_the(half) * two_to_the(n - half);
#endif
}

/* For |r| <= ln 2 / 2. */
ALWAYS_INLINE vec expm1_near_zero(vec r)
{
    return vec_fma(
        r * r, POLYNOMIAL(r, 0.49999997F, 0.16666545F, 0.041667435F, 0.008366447F, 0.001387087F),
        r);
}

ALWAYS_INLINE exp_parts split_exp(vec x)
{
    vec n = vec_fma(x, vec_splat((float)M_LOG2E), vec_splat(ROUNDING_SHIFT)) - ROUNDING_SHIFT;
    vec r = vec_fma(n, vec_splat(-LN2_LOW), vec_fma(n, vec_splat(-LN2_HIGH), x));
    return (exp_parts){expm1_near_zero(r), n};
}

/* Lanes that give 0, as masked scores do, skip the underflow, which is slow on some CPUs. */
LONG_INLINE vec vec_exp(vec x)
{
    vec_mask vanishes = x < -104;
    exp_parts parts = split_exp(vec_select(vanishes, vec_splat(0), vec_min(vec_splat(89), x)));
    return vec_select(vanishes, vec_splat(0), scale_by_two_to_the(1 + parts.rest, parts.exponent));
}

/* For |x| <= 87. */
ALWAYS_INLINE vec expm1_in_range(vec x)
{
    exp_parts parts = split_exp(x);
    vec scale = two_to_the(parts.exponent);
    return vec_fma(scale, parts.rest, scale - 1);
}

LONG_INLINE vec vec_expm1(vec x)
{
    exp_parts parts = split_exp(vec_clamp(x, -20, 89));
    vec one = two_to_the(-vec_min(parts.exponent, vec_splat(64)));
    return vec_copy_sign(scale_by_two_to_the(parts.rest + (1 - one), parts.exponent), x);
}

LONG_INLINE vec vec_tanh(vec x)
{
    vec grown = expm1_in_range(2 * vec_min(vec_splat(10), vec_abs(x)));
    return vec_copy_sign(grown / (grown + 2), x);
}

/* 1 / (1 + exp(-x)), with both sides scaled so that only the quotient can be a denormal. */
LONG_INLINE vec vec_sigmoid(vec x)
{
    exp_parts parts = split_exp(vec_clamp(-x, -20, 105));
    vec one = two_to_the(24 - parts.exponent);
    return one / vec_fma(parts.rest, vec_splat(0x1p24F), one + 0x1p24F);
}

/* For finite x > 0. */
ALWAYS_INLINE log_parts split_log(vec x)
{
    vec_mask denormal = x < FLT_MIN;
    vec_bits bits = (vec_bits)vec_select(denormal, x * 0x1p23F, x);
    vec_mask exponent = (vec_mask)(bits - (vec_bits)vec_splat((float)M_SQRT1_2)) >> 23;
    return (log_parts){(vec)(bits - ((vec_bits)exponent << 23)),
                       __builtin_convertvector(exponent - (denormal & 23), vec)};
}

ALWAYS_INLINE vec log_of_fraction(vec fraction)
{
    vec f = fraction - 1;
    return vec_fma(f * f,
                   POLYNOMIAL(f, -0.49999988F, 0.33333325F, -0.250016F, 0.20002002F, -0.16608764F,
                              0.14181177F, -0.13244627F, 0.12908787F, -0.076233976F),
                   f);
}

/* log(x) + a small correction */
LONG_INLINE vec corrected_log(vec x, vec correction)
{
    log_parts parts = split_log(x);
    vec small =
        log_of_fraction(parts.fraction) + vec_fma(parts.exponent, vec_splat(LN2_LOW), correction);
    return with_log_limits(x, vec_fma(parts.exponent, vec_splat(LN2_HIGH), small));
}

/* One polynomial gives erf(a) / a below 1, and the other log(1 - erf(a)) from 1 to 4. */
LONG_INLINE vec vec_erf(vec x)
{
    vec a = vec_min(vec_splat(4), vec_abs(x));
    vec near = POLYNOMIAL(a * a, 0.12837917F, -0.37612626F, 0.11283579F, -0.026853347F,
                          0.005187162F, -0.0007997853F, 7.806903e-05F);
    vec far = POLYNOMIAL(a - 1, -1.8496056F, -2.638963F, -0.8431687F, -0.041279297F, 0.009484545F,
                         -0.0015061472F, 9.697717e-05F);
    return vec_copy_sign(VEC_IF(a < 1, vec_fma(a, near, a), -expm1_in_range(far)), x);
}

/* exp(-x^2 / 2) */
LONG_INLINE vec gaussian(vec x)
{
    exp_parts parts = split_exp(vec_max(vec_splat(-104), -0.5F * x * x));
    return scale_by_two_to_the(1 + parts.rest, parts.exponent);
}

/* The chance that a standard normal value exceeds |x|. The fit reaches to where that vanishes. */
ALWAYS_INLINE vec normal_tail(vec x)
{
    vec t = 1 / vec_fma(vec_abs(x), vec_splat(0.35F), vec_splat(1));
    vec ratio = t * POLYNOMIAL(t, 0.1396213F, 0.1398636F, 0.11982069F, 0.10555487F, -0.023217874F,
                               0.15932746F, -0.2558455F, 0.14403388F, -0.029158458F);
    return gaussian(x) * ratio;
}

#endif
