/* Elementary functions of vectors. */
#ifndef LIBTENSOR_CPU_SIMD_VEC_MATH_H
#define LIBTENSOR_CPU_SIMD_VEC_MATH_H

#include <math.h>

#include "libtensor/cpu/simd/vec.h"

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

ALWAYS_INLINE vec vec_floor(vec x)
{
    vec nearest = vec_round(x);
    return vec_select((vec_mask)(nearest > x), nearest - 1, nearest);
}

ALWAYS_INLINE vec vec_trunc(vec x)
{
    return vec_copy_sign(vec_floor(vec_abs(x)), x);
}

ALWAYS_INLINE vec vec_exp(vec x)
{
    return vec_each_lane(REAL_FUNCTION(exp), x);
}

ALWAYS_INLINE vec vec_log(vec x)
{
    return vec_each_lane(REAL_FUNCTION(log), x);
}

ALWAYS_INLINE vec vec_tanh(vec x)
{
    return vec_each_lane(REAL_FUNCTION(tanh), x);
}

ALWAYS_INLINE vec vec_erf(vec x)
{
    return vec_each_lane(REAL_FUNCTION(erf), x);
}

ALWAYS_INLINE vec vec_sigmoid(vec x)
{
    return 1 / (1 + vec_exp(-x));
}

#endif
