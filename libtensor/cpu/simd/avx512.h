/* AVX-512. Include vec.h, which describes these functions. */
#ifndef LIBTENSOR_CPU_SIMD_AVX512_H
#define LIBTENSOR_CPU_SIMD_AVX512_H

#include <immintrin.h>

ALWAYS_INLINE vec vec_fma(vec a, vec b, vec c)
{
    return _mm512_fmadd_ps(a, b, c);
}

ALWAYS_INLINE vec vec_max(vec a, vec b)
{
    return _mm512_max_ps(a, b);
}

ALWAYS_INLINE vec vec_min(vec a, vec b)
{
    return _mm512_min_ps(a, b);
}

ALWAYS_INLINE vec vec_sqrt(vec v)
{
    return _mm512_sqrt_ps(v);
}

ALWAYS_INLINE vec vec_round(vec v)
{
    return _mm512_roundscale_ps(v, _MM_FROUND_TO_NEAREST_INT | _MM_FROUND_NO_EXC);
}

ALWAYS_INLINE real vec_largest(vec v)
{
    return _mm512_reduce_max_ps(v);
}

ALWAYS_INLINE real vec_sum(vec v)
{
    return _mm512_reduce_add_ps(v);
}

ALWAYS_INLINE vec vec_swap_lanes(vec v, int bits)
{
    vec_mask lanes = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    return _mm512_permutexvar_ps((__m512i)(lanes ^ bits), v);
}

ALWAYS_INLINE vec vec_load_partial(const real *from, int64_t count)
{
    return _mm512_maskz_loadu_ps((__mmask16)((1U << count) - 1), from);
}

ALWAYS_INLINE void vec_store_partial(real *to, vec value, int64_t count)
{
    _mm512_mask_storeu_ps(to, (__mmask16)((1U << count) - 1), value);
}

#endif
