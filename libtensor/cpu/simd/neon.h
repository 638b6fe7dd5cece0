/* NEON on AArch64. Include vec.h, which describes these functions. */
#ifndef LIBTENSOR_CPU_SIMD_NEON_H
#define LIBTENSOR_CPU_SIMD_NEON_H

#include <arm_neon.h>

#include "libtensor/cpu/simd/lanes.h"

ALWAYS_INLINE vec vec_fma(vec a, vec b, vec c)
{
    return vfmaq_f32(c, a, b);
}

ALWAYS_INLINE vec vec_max(vec a, vec b)
{
    return vec_select(a > b, a, b);
}

ALWAYS_INLINE vec vec_min(vec a, vec b)
{
    return vec_select(a < b, a, b);
}

ALWAYS_INLINE vec vec_sqrt(vec v)
{
    return vsqrtq_f32(v);
}

ALWAYS_INLINE vec vec_round(vec v)
{
    return vrndnq_f32(v);
}

ALWAYS_INLINE real vec_largest(vec v)
{
    return vmaxvq_f32(v);
}

ALWAYS_INLINE real vec_sum(vec v)
{
    return vaddvq_f32(v);
}

#endif
