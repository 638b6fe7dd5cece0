/* Plain C, for any CPU and for float64. Include vec.h, which describes these functions. */
#ifndef LIBTENSOR_CPU_SIMD_PLAIN_H
#define LIBTENSOR_CPU_SIMD_PLAIN_H

#include <math.h>

#include "libtensor/cpu/simd/lanes.h"

ALWAYS_INLINE vec vec_fma(vec a, vec b, vec c)
{
#if defined(REAL_IS_DOUBLE) && defined(__ARM_FEATURE_FMA)
    return (vec){__builtin_fma(a[0], b[0], c[0]), __builtin_fma(a[1], b[1], c[1])};
#else
    return a * b + c;
#endif
}

ALWAYS_INLINE vec vec_max(vec a, vec b)
{
    return vec_select((vec_mask)(a > b), a, b);
}

ALWAYS_INLINE vec vec_min(vec a, vec b)
{
    return vec_select((vec_mask)(a < b), a, b);
}

ALWAYS_INLINE vec vec_sqrt(vec v)
{
    for (int lane = 0; lane < VEC_WIDTH; lane++)
        v[lane] = REAL_FUNCTION(sqrt)(v[lane]);
    return v;
}

ALWAYS_INLINE vec vec_round(vec v)
{
    for (int lane = 0; lane < VEC_WIDTH; lane++)
        v[lane] = REAL_FUNCTION(rint)(v[lane]);
    return v;
}

ALWAYS_INLINE real vec_largest(vec v)
{
    real largest = v[0];
    for (int lane = 1; lane < VEC_WIDTH; lane++)
        largest = v[lane] > largest ? v[lane] : largest;
    return largest;
}

ALWAYS_INLINE real vec_sum(vec v)
{
    real sum = 0;
    for (int lane = 0; lane < VEC_WIDTH; lane++)
        sum += v[lane];
    return sum;
}

#endif
