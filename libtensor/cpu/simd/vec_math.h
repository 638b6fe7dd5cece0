/* Elementary functions of vectors. For float64 they are libm's. For float32 they are polynomials,
 * whose errors over the whole range, in units of the last place, are at most:
 *
 *   vec_exp, vec_log, vec_erf                  1.5
 *   vec_expm1, vec_log1p                       2
 *   vec_tanh, vec_sigmoid                      3
 *   vec_normal_cdf, vec_normal_density         8 + x * x, since x * x is rounded before exp
 *
 * NaN, infinities, signed zeros and denormals behave as in libm. */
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

#ifdef REAL_IS_DOUBLE
#include "libtensor/cpu/simd/math_float64.h"
#else
#include "libtensor/cpu/simd/math_float32.h"
#endif

ALWAYS_INLINE vec vec_sigmoid(vec x)
{
    vec decay = vec_exp(-vec_abs(x));
    return VEC_IF(x < 0, decay, vec_splat(1)) / (1 + decay);
}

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
