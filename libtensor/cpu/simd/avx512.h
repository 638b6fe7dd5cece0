/* AVX-512. Include vec.h, which describes these functions. */
#ifndef LIBTENSOR_CPU_SIMD_AVX512_H
#define LIBTENSOR_CPU_SIMD_AVX512_H

#include <immintrin.h>

#ifdef REAL_IS_DOUBLE
#define OF_REALS(intrinsic) intrinsic##_pd
typedef __mmask8 lane_bits;
#else
#define OF_REALS(intrinsic) intrinsic##_ps
typedef __mmask16 lane_bits;

ALWAYS_INLINE vec vec_swap_lanes(vec v, int bits)
{
    vec_mask lanes = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    return _mm512_permutexvar_ps((__m512i)(lanes ^ bits), v);
}
#endif

ALWAYS_INLINE vec vec_fma(vec a, vec b, vec c)
{
    return OF_REALS(_mm512_fmadd)(a, b, c);
}

ALWAYS_INLINE vec vec_max(vec a, vec b)
{
    return OF_REALS(_mm512_max)(a, b);
}

ALWAYS_INLINE vec vec_min(vec a, vec b)
{
    return OF_REALS(_mm512_min)(a, b);
}

ALWAYS_INLINE vec vec_sqrt(vec v)
{
    return OF_REALS(_mm512_sqrt)(v);
}

ALWAYS_INLINE vec vec_round(vec v)
{
    return OF_REALS(_mm512_roundscale)(v, _MM_FROUND_TO_NEAREST_INT | _MM_FROUND_NO_EXC);
}

ALWAYS_INLINE real vec_largest(vec v)
{
    return OF_REALS(_mm512_reduce_max)(v);
}

ALWAYS_INLINE real vec_sum(vec v)
{
    return OF_REALS(_mm512_reduce_add)(v);
}

ALWAYS_INLINE vec vec_load_partial(const real *from, int64_t count)
{
    return OF_REALS(_mm512_maskz_loadu)((lane_bits)((1U << count) - 1), from);
}

ALWAYS_INLINE void vec_store_partial(real *to, vec value, int64_t count)
{
    OF_REALS(_mm512_mask_storeu)(to, (lane_bits)((1U << count) - 1), value);
}

#endif
