/* More elementary functions: angles, hyperbolic functions, other bases, powers and remainders. They
 * treat special values as libm does. Each is within 4 units of the last place for float32. For
 * float64 that is 3, and 1.5 for sines, cosines and powers. With MATH_IS_LIBM there is only
 * vec_fmod. */
#ifndef LIBTENSOR_CPU_SIMD_VEC_SPECIAL_H
#define LIBTENSOR_CPU_SIMD_VEC_SPECIAL_H

#include "libtensor/cpu/simd/vec_math.h"

ALWAYS_INLINE vec fmod_of_each_lane(vec a, vec b)
{
    for (int lane = 0; lane < VEC_WIDTH; lane++)
        a[lane] = REAL_FUNCTION(fmod)(a[lane], b[lane]);
    return a;
}

#if defined(REAL_IS_DOUBLE) && VEC_BYTES == 16
ALWAYS_INLINE vec vec_fmod(vec a, vec b)
{
    return fmod_of_each_lane(a, b);
}
#endif

#ifndef MATH_IS_LIBM

ALWAYS_INLINE vec_mask has_sign_bit(vec x)
{
    return (vec_mask)x < 0;
}

/* Flips the sign of the lanes whose highest bit is set in `bits`. */
ALWAYS_INLINE vec flip_sign(vec x, vec_bits bits)
{
    return (vec)((vec_bits)x ^ (bits & (vec_bits)vec_splat((real)-0.0)));
}

ALWAYS_INLINE bool any_lane(vec_mask mask)
{
#if VEC_BYTES == 64
    return _mm512_test_epi32_mask((__m512i)mask, (__m512i)mask);
#elif VEC_BYTES == 32
    return _mm256_movemask_ps((__m256)mask);
#else
    return vec_sum(vec_select(mask, vec_splat(1), vec_splat(0))) != 0;
#endif
}

#if defined(REAL_IS_DOUBLE) && VEC_BYTES > 16
/* The rounded quotient is the whole one or one more, and either way the fused rest is exact. */
ALWAYS_INLINE vec vec_fmod(vec a, vec b)
{
    vec size = vec_abs(a), divisor = vec_abs(b);
    if (any_lane(~((size < divisor * 0x1p52) & (divisor < INFINITY))))
        return fmod_of_each_lane(a, b);
    vec rest = vec_fma(-vec_round(size / divisor), divisor, size);
    return vec_copy_sign(VEC_IF(rest < 0, rest + divisor, rest), a);
}
#endif

/* |x| as a count of quarter turns, and the sine and cosine of the rest. */
typedef struct angle_parts {
    vec_bits quarters;
    vec sine, cosine;
} angle_parts;

#ifdef REAL_IS_DOUBLE
#include "libtensor/cpu/simd/special_float64.h"
#else
#include "libtensor/cpu/simd/special_float32.h"
#endif

/* The sine of the angle plus `extra` quarter turns. */
ALWAYS_INLINE vec sine_of(angle_parts angle, uint32_t extra)
{
    vec_bits quarters = angle.quarters + extra;
    return flip_sign(VEC_IF((quarters & 1) != 0, angle.cosine, angle.sine),
                     quarters << (8 * sizeof(real) - 2));
}

static __attribute__((noinline, unused)) vec with_lanes_of_libm(real (*function)(real), vec x,
                                                                vec_mask lanes, vec value)
{
    return vec_select(lanes, vec_each_lane(function, x), value);
}

/* `value`, with libm's result in the lanes whose angle is too large. */
ALWAYS_INLINE vec with_large_angles(real (*function)(real), vec x, vec value)
{
    vec_mask large = vec_abs(x) > LARGEST_ANGLE;
    return any_lane(large) ? with_lanes_of_libm(function, x, large, value) : value;
}

ALWAYS_INLINE vec vec_sin(vec x)
{
    return with_large_angles(REAL_FUNCTION(sin), x,
                             flip_sign(sine_of(split_angle(x), 0), (vec_bits)x));
}

ALWAYS_INLINE vec vec_cos(vec x)
{
    return with_large_angles(REAL_FUNCTION(cos), x, sine_of(split_angle(x), 1));
}

ALWAYS_INLINE vec vec_tan(vec x)
{
    angle_parts angle = split_angle(x);
    return with_large_angles(REAL_FUNCTION(tan), x,
                             flip_sign(sine_of(angle, 0) / sine_of(angle, 1), (vec_bits)x));
}

/* The angle of (x, y) for x, y >= 0. */
LONG_INLINE vec acute_angle(vec y, vec x)
{
    vec_mask steep = y > x;
    vec slope = vec_select(steep, x, y) / vec_select(steep, y, x);
    slope = VEC_IF(x == y, VEC_IF(x == 0, x, vec_splat(1)), slope); /* also zeros and infinities */
    vec angle = atan_up_to_one(slope);
    return vec_select(steep, (real)M_PI_2 - angle, angle);
}

ALWAYS_INLINE vec vec_atan2(vec y, vec x)
{
    vec angle = acute_angle(vec_abs(y), vec_abs(x));
    return vec_copy_sign(vec_select(has_sign_bit(x), (real)M_PI - angle, angle), y);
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
    exp_parts parts = split_exp(vec_min(vec_splat(HALF_EXP_OVERFLOWS), vec_abs(x)));
    return scale_by_two_to_the(1 + parts.rest, parts.exponent - 1);
}

ALWAYS_INLINE vec vec_sinh(vec x)
{
    vec grown = expm1_in_range(vec_min(vec_splat(DECAY_VANISHES), vec_abs(x)));
    return vec_copy_sign(
        VEC_IF(vec_abs(x) < DECAY_VANISHES, (real)0.5 * (grown + grown / (grown + 1)), half_exp(x)),
        x);
}

ALWAYS_INLINE vec vec_cosh(vec x)
{
    vec half = half_exp(x);
    return half + (real)0.25 / half;
}

/* log(1 + t), except that large x, whose square could overflow in t, gives log(2 x). */
LONG_INLINE vec log1p_or_log_of_twice(vec t, vec x)
{
    vec_mask large = x > ONE_VANISHES;
    return vec_log1p(vec_select(large, x - 1, t)) +
           vec_select(large, vec_splat((real)M_LN2), vec_splat(0));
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
    return vec_copy_sign((real)0.5 * vec_log1p(2 * a / (1 - a)), x);
}

ALWAYS_INLINE vec vec_log2(vec x)
{
    log_parts parts = split_log(x);
    return with_log_limits(
        x, vec_fma(log_of_fraction(parts.fraction), vec_splat((real)M_LOG2E), parts.exponent));
}

/* log10(2) is in two parts, so that powers of ten give whole numbers. */
ALWAYS_INLINE vec vec_log10(vec x)
{
    log_parts parts = split_log(x);
    vec small = vec_fma(log_of_fraction(parts.fraction), vec_splat((real)M_LOG10E),
                        parts.exponent * LOG10_2_LOW);
    return with_log_limits(x, vec_fma(parts.exponent, vec_splat(LOG10_2_HIGH), small));
}

ALWAYS_INLINE vec vec_pow(vec x, vec y)
{
    vec_mask whole = vec_round(y) == y;
    vec_mask odd = whole & (vec_round((real)0.5 * y) != (real)0.5 * y);
    vec_mask is_one = (y == 0) | (x == 1) | ((x == -1) & whole);
    vec size = vec_select(is_one, vec_splat(1), positive_power(vec_abs(x), y));
    return vec_select((x < 0) & (x > -INFINITY) & ~whole, vec_splat(NAN),
                      flip_sign(size, (vec_bits)((vec_mask)x & odd)));
}

#endif

#endif
