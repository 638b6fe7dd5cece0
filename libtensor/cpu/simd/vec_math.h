/* Elementary functions of vectors. They are polynomials, whose errors over the whole range, in
 * units of the last place, are at most:
 *
 *                                        float32     float64
 *   vec_exp, vec_log                     1.5         1.5
 *   vec_erf                              1.5         2
 *   vec_expm1, vec_log1p                 2           2
 *   vec_tanh, vec_sigmoid                3           2.5
 *   vec_normal_cdf, vec_normal_density   8 + x * x   8
 *
 * NaN, infinities, signed zeros and denormals behave as in libm. The polynomials for float64 need
 * a fused multiply-add, and without one the functions are libm's. */
#ifndef LIBTENSOR_CPU_SIMD_VEC_MATH_H
#define LIBTENSOR_CPU_SIMD_VEC_MATH_H

#include <math.h>

#include "libtensor/cpu/simd/vec.h"

/* vec_select with a comparison as its mask. */
#define VEC_IF(comparison, if_true, if_false) vec_select((vec_mask)(comparison), if_true, if_false)

/* Applies a function of libm to each lane. */
ALWAYS_INLINE vec vec_each_lane(real (*function)(real), vec v)
{
    for (int lane = 0; lane < VEC_WIDTH; lane++)
        v[lane] = function(v[lane]);
    return v;
}

/* The size of `magnitude` with the sign of `sign`. */
ALWAYS_INLINE vec vec_copy_sign(vec magnitude, vec sign)
{
    return vec_select((vec_mask)vec_splat((real)-0.0), sign, magnitude);
}

/* NaN stays NaN. */
ALWAYS_INLINE vec vec_clamp(vec x, real low, real high)
{
    return vec_min(vec_splat(high), vec_max(vec_splat(low), x));
}

ALWAYS_INLINE vec vec_floor(vec x)
{
    vec nearest = vec_round(x);
    return VEC_IF(nearest > x, nearest - 1, nearest);
}

ALWAYS_INLINE vec vec_trunc(vec x)
{
    return vec_copy_sign(vec_floor(vec_abs(x)), x);
}

/* POLYNOMIAL(x, c0, c1, ...) is c0 + c1 x + ... */
#define POLYNOMIAL(x, ...) \
    polynomial(x, WK_ARRAY(const real, __VA_ARGS__), WK_LENGTH(real, __VA_ARGS__))

/* exp(x) = (1 + rest) 2^exponent */
typedef struct exp_parts {
    vec rest, exponent;
} exp_parts;

/* x = fraction 2^exponent, with the fraction between the roots of 1/2 and 2. */
typedef struct log_parts {
    vec fraction, exponent;
} log_parts;

/* A logarithm of x in any base, given its value where x is positive and finite. */
ALWAYS_INLINE vec with_log_limits(vec x, vec value)
{
    vec outside = VEC_IF(x == 0, vec_splat(-INFINITY), vec_splat(NAN));
    return VEC_IF(x > 0, VEC_IF(x == INFINITY, x, value), outside);
}

#if !defined(REAL_IS_DOUBLE)
typedef uint32_t vec_bits __attribute__((vector_size(VEC_BYTES)));
#include "libtensor/cpu/simd/math_float32.h"
#elif VEC_BYTES > 16 || defined(__ARM_FEATURE_FMA)
typedef uint64_t vec_bits __attribute__((vector_size(VEC_BYTES)));
#include "libtensor/cpu/simd/math_float64.h"
#else
#define MATH_IS_LIBM
#include "libtensor/cpu/simd/math_libm.h"
#endif

#ifndef MATH_IS_LIBM
ALWAYS_INLINE vec vec_log(vec x)
{
    return corrected_log(x, vec_splat(0));
}

/* The correction makes up for what rounding 1 + x loses. */
ALWAYS_INLINE vec vec_log1p(vec x)
{
    vec sum = 1 + x;
    return vec_copy_sign(corrected_log(sum, (x - (sum - 1)) / sum), x);
}
#endif

#ifdef REAL_IS_DOUBLE
ALWAYS_INLINE vec vec_sigmoid(vec x)
{
    vec decay = vec_exp(-vec_abs(x));
    return VEC_IF(x < 0, decay, vec_splat(1)) / (1 + decay);
}
#endif

ALWAYS_INLINE vec vec_normal_density(vec x)
{
    return gaussian(x) * (real)(M_2_SQRTPI * M_SQRT1_2 / 2);
}

/* The standard normal distribution function. x times it is GELU. */
ALWAYS_INLINE vec vec_normal_cdf(vec x)
{
    vec tail = normal_tail(x);
    return VEC_IF(x < 0, tail, 1 - tail);
}

#endif
