/* Summing four vectors at once, which takes a third of the steps of four vec_sum. */
#ifndef LIBTENSOR_CPU_SIMD_VEC_QUAD_H
#define LIBTENSOR_CPU_SIMD_VEC_QUAD_H

#include "libtensor/cpu/simd/vec.h"

/* Four reals. It is wrapped, since no register holds four doubles in plain C. */
typedef struct quad {
    real lanes __attribute__((vector_size(4 * sizeof(real))));
} quad;

/* Lane i is the sum of the lanes of v[i]. */
ALWAYS_INLINE quad vec_sum_four(const vec *v)
{
#if defined(VARIANT_AVX512)
    vec even = _mm512_unpacklo_ps(v[0], v[2]) + _mm512_unpackhi_ps(v[0], v[2]);
    vec odd = _mm512_unpacklo_ps(v[1], v[3]) + _mm512_unpackhi_ps(v[1], v[3]);
    vec all = _mm512_unpacklo_ps(even, odd) + _mm512_unpackhi_ps(even, odd);
    __m256 half = _mm512_castps512_ps256(all) + _mm512_extractf32x8_ps(all, 1);
    return (quad){_mm256_castps256_ps128(half) + _mm256_extractf128_ps(half, 1)};
#elif defined(VARIANT_AVX2)
    vec all = _mm256_hadd_ps(_mm256_hadd_ps(v[0], v[1]), _mm256_hadd_ps(v[2], v[3]));
    return (quad){_mm256_castps256_ps128(all) + _mm256_extractf128_ps(all, 1)};
#elif defined(VARIANT_NEON)
    return (quad){vpaddq_f32(vpaddq_f32(v[0], v[1]), vpaddq_f32(v[2], v[3]))};
#else
    return (quad){{vec_sum(v[0]), vec_sum(v[1]), vec_sum(v[2]), vec_sum(v[3])}};
#endif
}

#endif
