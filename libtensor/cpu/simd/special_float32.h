/* What the functions of vec_special.h, which includes this, need for float32. */
#ifndef LIBTENSOR_CPU_SIMD_SPECIAL_FLOAT32_H
#define LIBTENSOR_CPU_SIMD_SPECIAL_FLOAT32_H

/* From these on: exp(x) / 2 overflows, exp(-x) is lost beside exp(x), and 1 is lost beside x^2. */
#define HALF_EXP_OVERFLOWS 90
#define DECAY_VANISHES 10
#define ONE_VANISHES 0x1p20F

#define LOG10_2_HIGH 0x1.344p-2F
#define LOG10_2_LOW 4.605039e-06F

/* The same lanes as doubles, for the steps where float's precision is not enough. */
typedef double wide_vec __attribute__((vector_size(2 * VEC_BYTES)));
#define WIDE(v) __builtin_convertvector(v, wide_vec)
#define NARROW(v) __builtin_convertvector(v, vec)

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

ALWAYS_INLINE vec atan_up_to_one(vec slope)
{
    vec square = slope * slope;
    return vec_fma(slope * square,
                   POLYNOMIAL(square, -0.33333167F, 0.19994147F, -0.14214285F, 0.10679223F,
                              -0.07581154F, 0.04356009F, -0.016585084F, 0.002975537F),
                   slope);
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

/* While the quotient fits a float's digits, doubles give the remainder exactly. */
ALWAYS_INLINE vec vec_fmod(vec a, vec b)
{
    if (any_lane(~((vec_abs(a) < vec_abs(b) * 0x1p24F) & (vec_abs(b) < INFINITY))))
        return fmod_of_each_lane(a, b);
    vec_mask quotient = __builtin_convertvector(WIDE(a) / WIDE(b), vec_mask);
    return vec_copy_sign(NARROW(WIDE(a) - WIDE(quotient) * WIDE(b)), a);
}

#endif
