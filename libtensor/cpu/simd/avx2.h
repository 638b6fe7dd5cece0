/* AVX2 with FMA. Include vec.h, which describes these functions. */
#ifndef LIBTENSOR_CPU_SIMD_AVX2_H
#define LIBTENSOR_CPU_SIMD_AVX2_H

#include <immintrin.h>

#ifdef REAL_IS_DOUBLE
#define OF_REALS(intrinsic) intrinsic##_pd

ALWAYS_INLINE __m256i first_lanes(int64_t count)
{
    return (__m256i)((vec_mask){0, 1, 2, 3} < count);
}

ALWAYS_INLINE real vec_largest(vec v)
{
    __m128d two = _mm_max_pd(_mm256_castpd256_pd128(v), _mm256_extractf128_pd(v, 1));
    return two[0] > two[1] ? two[0] : two[1];
}

ALWAYS_INLINE real vec_sum(vec v)
{
    __m128d two = _mm256_castpd256_pd128(v) + _mm256_extractf128_pd(v, 1);
    return two[0] + two[1];
}
#else
#define OF_REALS(intrinsic) intrinsic##_ps

ALWAYS_INLINE __m256i first_lanes(int64_t count)
{
    return (__m256i)((vec_mask){0, 1, 2, 3, 4, 5, 6, 7} < (int32_t)count);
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
#endif

ALWAYS_INLINE vec vec_fma(vec a, vec b, vec c)
{
    return OF_REALS(_mm256_fmadd)(a, b, c);
}

ALWAYS_INLINE vec vec_max(vec a, vec b)
{
    return OF_REALS(_mm256_max)(a, b);
}

ALWAYS_INLINE vec vec_min(vec a, vec b)
{
    return OF_REALS(_mm256_min)(a, b);
}

ALWAYS_INLINE vec vec_sqrt(vec v)
{
    return OF_REALS(_mm256_sqrt)(v);
}

ALWAYS_INLINE vec vec_round(vec v)
{
    return OF_REALS(_mm256_round)(v, _MM_FROUND_TO_NEAREST_INT | _MM_FROUND_NO_EXC);
}

ALWAYS_INLINE vec vec_load_partial(const real *from, int64_t count)
{
    return OF_REALS(_mm256_maskload)(from, first_lanes(count));
}

/* A masked store takes some 40 operations on AMD's CPUs. */
LONG_INLINE void vec_store_partial(real *to, vec value, int64_t count)
{
    char *at = (char *)to;
    uint64_t bytes = (uint64_t)count * sizeof(real);
    __m128i rest = _mm256_castsi256_si128((__m256i)value);
    if (bytes & 16) {
        _mm_storeu_si128((__m128i_u *)at, rest);
        rest = _mm256_extracti128_si256((__m256i)value, 1);
        at += 16;
    }
    if (bytes & 8) {
        _mm_storeu_si64(at, rest);
        rest = _mm_unpackhi_epi64(rest, rest);
        at += 8;
    }
    if (bytes & 4)
        _mm_storeu_si32(at, rest);
}

#endif
