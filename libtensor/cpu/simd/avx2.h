/* AVX2 with FMA. Include vec.h, which describes these functions. */
#ifndef LIBTENSOR_CPU_SIMD_AVX2_H
#define LIBTENSOR_CPU_SIMD_AVX2_H

#include <immintrin.h>

ALWAYS_INLINE __m256i first_lanes(int64_t count)
{
    return (__m256i)((vec_mask){0, 1, 2, 3, 4, 5, 6, 7} < (int32_t)count);
}

ALWAYS_INLINE vec vec_fma(vec a, vec b, vec c)
{
    return _mm256_fmadd_ps(a, b, c);
}

ALWAYS_INLINE vec vec_max(vec a, vec b)
{
    return _mm256_max_ps(a, b);
}

ALWAYS_INLINE vec vec_min(vec a, vec b)
{
    return _mm256_min_ps(a, b);
}

ALWAYS_INLINE vec vec_sqrt(vec v)
{
    return _mm256_sqrt_ps(v);
}

ALWAYS_INLINE vec vec_round(vec v)
{
    return _mm256_round_ps(v, _MM_FROUND_TO_NEAREST_INT | _MM_FROUND_NO_EXC);
}

ALWAYS_INLINE real vec_largest(vec v)
{
    __m128 four = _mm_max_ps(_mm256_castps256_ps128(v), _mm256_extractf128_ps(v, 1));
    __m128 two = _mm_max_ps(four, _mm_movehl_ps(four, four));
    return two[0] > two[1] ? two[0] : two[1];
}

ALWAYS_INLINE real vec_sum(vec v)
{
    __m128 four = _mm256_castps256_ps128(v) + _mm256_extractf128_ps(v, 1);
    __m128 two = four + _mm_movehl_ps(four, four);
    return two[0] + two[1];
}

ALWAYS_INLINE vec vec_swap_lanes(vec v, int bits)
{
    return _mm256_permutevar8x32_ps(v, (__m256i)((vec_mask){0, 1, 2, 3, 4, 5, 6, 7} ^ bits));
}

ALWAYS_INLINE vec vec_load_partial(const real *from, int64_t count)
{
    return _mm256_maskload_ps(from, first_lanes(count));
}

ALWAYS_INLINE void vec_store_partial(real *to, vec value, int64_t count)
{
    _mm256_maskstore_ps(to, first_lanes(count), value);
}

#endif
