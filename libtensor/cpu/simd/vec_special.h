/* More elementary functions: angles, hyperbolic functions, other bases, powers and remainders. All
 * but vec_fmod are for float32 alone. Each is within 4 units of the last place, and treats special
 * values as libm does. */
#ifndef LIBTENSOR_CPU_SIMD_VEC_SPECIAL_H
#define LIBTENSOR_CPU_SIMD_VEC_SPECIAL_H

#include "libtensor/cpu/simd/vec_math.h"

ALWAYS_INLINE vec fmod_of_each_lane(vec a, vec b)
{
    for (int lane = 0; lane < VEC_WIDTH; lane++)
        a[lane] = REAL_FUNCTION(fmod)(a[lane], b[lane]);
    return a;
}

#ifdef REAL_IS_DOUBLE

ALWAYS_INLINE vec vec_fmod(vec a, vec b)
{
    return fmod_of_each_lane(a, b);
}

#else

/* The same lanes as doubles, for the steps where float's precision is not enough. */
typedef double wide_vec __attribute__((vector_size(2 * VEC_BYTES)));
#define WIDE(v) __builtin_convertvector(v, wide_vec)
#define NARROW(v) __builtin_convertvector(v, vec)

ALWAYS_INLINE vec_mask has_sign_bit(vec x)
{
    return (vec_mask)x < 0;
}

/* Flips the sign of the lanes whose highest bit is set in `bits`. */
ALWAYS_INLINE vec flip_sign(vec x, vec_bits bits)
{
    return (vec)((vec_bits)x ^ (bits & 0x80000000U));
}

ALWAYS_INLINE bool any_lane(vec_mask mask)
{
    return vec_sum(vec_select(mask, vec_splat(1), vec_splat(0))) != 0;
}

/* |x| as a count of quarter turns, and the sine and cosine of the rest. */
typedef struct angle_parts {
    vec_bits quarters;
    vec sine, cosine;
} angle_parts;

/* split_angle is exact up to here. */
#define LARGEST_ANGLE 32768.0F

ALWAYS_INLINE angle_parts split_angle(vec x)
{
    vec shifted = vec_fma(vec_abs(x), vec_splat((float)M_2_PI), vec_splat(ROUNDING_SHIFT));
    wide_vec quarters = WIDE(shifted - ROUNDING_SHIFT);
    vec r = NARROW(WIDE(vec_abs(x)) - quarters * 0x1.921fb544p0 - quarters * 0x1.0b4611a626331p-34);
    vec square = r * r;
    return (angle_parts){
        (vec_bits)shifted,
        vec_fma(r * square, POLYNOMIAL(square, -0.16666655F, 0.008332183F, -0.00019516832F), r),
        POLYNOMIAL(square, 1, -0.5F, 0.041666646F, -0.0013887301F, 2.4430663e-05F)};
}

/* The sine of the angle plus `extra` quarter turns. */
ALWAYS_INLINE vec sine_of(angle_parts angle, uint32_t extra)
{
    vec_bits quarters = angle.quarters + extra;
    return flip_sign(VEC_IF((quarters & 1) != 0, angle.cosine, angle.sine), quarters << 30);
}

/* `value`, with libm's result in the lanes whose angle is too large. */
ALWAYS_INLINE vec with_large_angles(float (*function)(float), vec x, vec value)
{
    vec_mask large = vec_abs(x) > LARGEST_ANGLE;
    return any_lane(large) ? vec_select(large, vec_each_lane(function, x), value) : value;
}

ALWAYS_INLINE vec vec_sin(vec x)
{
    return with_large_angles(sinf, x, flip_sign(sine_of(split_angle(x), 0), (vec_bits)x));
}

ALWAYS_INLINE vec vec_cos(vec x)
{
    return with_large_angles(cosf, x, sine_of(split_angle(x), 1));
}

ALWAYS_INLINE vec vec_tan(vec x)
{
    angle_parts angle = split_angle(x);
    return with_large_angles(tanf, x,
                             flip_sign(sine_of(angle, 0) / sine_of(angle, 1), (vec_bits)x));
}

/* The angle of (x, y) for x, y >= 0. The polynomial holds for slopes from 0 to 1. */
ALWAYS_INLINE vec acute_angle(vec y, vec x)
{
    vec_mask steep = y > x;
    vec slope = vec_select(steep, x, y) / vec_select(steep, y, x);
    slope = VEC_IF(x == y, VEC_IF(x == 0, x, vec_splat(1)), slope); /* also zeros and infinities */
    vec square = slope * slope;
    vec angle = vec_fma(slope * square,
                        POLYNOMIAL(square, -0.33333167F, 0.19994147F, -0.14214285F, 0.10679223F,
                                   -0.07581154F, 0.04356009F, -0.016585084F, 0.002975537F),
                        slope);
    return vec_select(steep, (float)M_PI_2 - angle, angle);
}

ALWAYS_INLINE vec vec_atan2(vec y, vec x)
{
    vec angle = acute_angle(vec_abs(y), vec_abs(x));
    return vec_copy_sign(vec_select(has_sign_bit(x), (float)M_PI - angle, angle), y);
}

ALWAYS_INLINE vec vec_atan(vec x)
{
    return vec_copy_sign(acute_angle(vec_abs(x), vec_splat(1)), x);
}

ALWAYS_INLINE vec vec_asin(vec x)
{
    return vec_copy_sign(acute_angle(vec_abs(x), vec_sqrt((1 - x) * (1 + x))), x);
}

ALWAYS_INLINE vec vec_acos(vec x)
{
    return vec_atan2(vec_sqrt((1 - x) * (1 + x)), x);
}

/* exp(|x|) / 2, which is finite a little beyond where exp is. */
ALWAYS_INLINE vec half_exp(vec x)
{
    exp_parts parts = split_exp(vec_min(vec_splat(90), vec_abs(x)));
    return scale_by_two_to_the(1 + parts.rest, parts.exponent - 1);
}

ALWAYS_INLINE vec vec_sinh(vec x)
{
    vec grown = expm1_in_range(vec_min(vec_splat(10), vec_abs(x)));
    return vec_copy_sign(VEC_IF(vec_abs(x) < 10, 0.5F * (grown + grown / (grown + 1)), half_exp(x)),
                         x);
}

ALWAYS_INLINE vec vec_cosh(vec x)
{
    vec half = half_exp(x);
    return half + 0.25F / half;
}

/* log(1 + t), except that large x, whose square could overflow in t, gives log(2 x). */
ALWAYS_INLINE vec log1p_or_log_of_twice(vec t, vec x)
{
    vec_mask large = x > 0x1p20F;
    return vec_log1p(vec_select(large, x - 1, t)) +
           vec_select(large, vec_splat((float)M_LN2), vec_splat(0));
}

ALWAYS_INLINE vec vec_asinh(vec x)
{
    vec a = vec_abs(x);
    return vec_copy_sign(log1p_or_log_of_twice(a + a * a / (1 + vec_sqrt(1 + a * a)), a), x);
}

ALWAYS_INLINE vec vec_acosh(vec x)
{
    return log1p_or_log_of_twice(x - 1 + vec_sqrt(x - 1) * vec_sqrt(x + 1), x);
}

ALWAYS_INLINE vec vec_atanh(vec x)
{
    vec a = vec_abs(x);
    return vec_copy_sign(0.5F * vec_log1p(2 * a / (1 - a)), x);
}

ALWAYS_INLINE vec vec_log2(vec x)
{
    log_parts parts = split_log(x);
    return with_log_limits(
        x, vec_fma(log_of_fraction(parts.fraction), vec_splat((float)M_LOG2E), parts.exponent));
}

/* log10(2) is in two parts, so that powers of ten give whole numbers. */
ALWAYS_INLINE vec vec_log10(vec x)
{
    log_parts parts = split_log(x);
    vec small = vec_fma(log_of_fraction(parts.fraction), vec_splat((float)M_LOG10E),
                        parts.exponent * 4.605039e-06F);
    return with_log_limits(x, vec_fma(parts.exponent, vec_splat(0x1.344p-2F), small));
}

/* x^y for x >= 0. The logarithm is the series of 2 atanh(s), in doubles since y magnifies its
 * error. */
ALWAYS_INLINE vec positive_power(vec x, vec y)
{
    log_parts parts = split_log(x);
    wide_vec s = (WIDE(parts.fraction) - 1) / (WIDE(parts.fraction) + 1);
    wide_vec square = s * s;
    vec tail = POLYNOMIAL(NARROW(square), 1.0F / 5, 1.0F / 7, 1.0F / 9, 1.0F / 11);
    wide_vec series = s + s * square * (1.0 / 3 + square * WIDE(tail));
    wide_vec power = WIDE(y) * (WIDE(with_log_limits(x, parts.exponent)) + series * (2 * M_LOG2E));
    vec n = (vec_clamp(NARROW(power), -200, 200) + ROUNDING_SHIFT) - ROUNDING_SHIFT;
    vec rest = vec_clamp(NARROW((power - WIDE(n)) * M_LN2), -0.35F, 0.35F);
    return scale_by_two_to_the(1 + expm1_near_zero(rest), n);
}

ALWAYS_INLINE vec vec_pow(vec x, vec y)
{
    vec_mask whole = vec_round(y) == y;
    vec_mask odd = whole & (vec_round(0.5F * y) != 0.5F * y);
    vec_mask is_one = (y == 0) | (x == 1) | ((x == -1) & whole);
    vec size = vec_select(is_one, vec_splat(1), positive_power(vec_abs(x), y));
    return vec_select((x < 0) & (x > -INFINITY) & ~whole, vec_splat(NAN),
                      flip_sign(size, (vec_bits)((vec_mask)x & odd)));
}

/* While the quotient fits a float's digits, doubles give the remainder exactly. */
ALWAYS_INLINE vec vec_fmod(vec a, vec b)
{
    if (any_lane(~((vec_abs(a) < vec_abs(b) * 0x1p24F) & (vec_abs(b) < INFINITY))))
        return fmod_of_each_lane(a, b);
    vec_mask quotient = __builtin_convertvector(WIDE(a) / WIDE(b), vec_mask);
    return vec_copy_sign(NARROW(WIDE(a) - WIDE(quotient) * WIDE(b)), a);
}

#endif

#endif
