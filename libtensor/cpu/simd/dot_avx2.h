/* AVX2, which multiplies pairs of int16. Include dot.h, which describes these functions. */
#ifndef LIBTENSOR_CPU_SIMD_DOT_AVX2_H
#define LIBTENSOR_CPU_SIMD_DOT_AVX2_H

#include "libtensor/cpu/simd/few_bytes.h"

#define DOT_DEPTH 2
#define DOT_OFFSET 0
typedef int16_t dot_operand;
typedef __m256i dot_vec;

/* On AMD's cores only the floating form is a plain load. */
ALWAYS_INLINE dot_vec dot_spread(const dot_operand *from)
{
    float word;
    memcpy(&word, from, sizeof word);
    return (dot_vec)_mm256_set1_ps(word);
}

ALWAYS_INLINE dot_vec dot_load_weights(const int8_t *from)
{
    return _mm256_cvtepi8_epi16(_mm_loadu_si128((const void *)from));
}

/* A tile fills all registers, and gcc would spill sums so as to make the products first. */
ALWAYS_INLINE ivec dot_add(ivec sums, dot_vec x, dot_vec weights)
{
    dot_vec products;
    __asm__("vpmaddwd %3, %2, %1\n\tvpaddd %1, %0, %0"
            : "+x"(sums), "=&x"(products)
            : "x"(x), "x"(weights));
    return sums;
}

ALWAYS_INLINE ivec ivec_add_product(ivec sums, ivec operands, ivec weights)
{
    return dot_add(sums, (dot_vec)operands, (dot_vec)weights);
}

/* These products are too small to saturate. */
ALWAYS_INLINE ivec dot_nibbles(ivec packed, ivec even, ivec odd)
{
    __m256i low = _mm256_maddubs_epi16((__m256i)(packed & LOW_NIBBLES), (__m256i)even);
    __m256i high = _mm256_maddubs_epi16((__m256i)(packed >> 4 & LOW_NIBBLES), (__m256i)odd);
    return (ivec)_mm256_madd_epi16(_mm256_add_epi16(low, high), _mm256_set1_epi16(1));
}

ALWAYS_INLINE ivec ivec_pick(ivec v, ivec lanes)
{
    return (ivec)_mm256_permutevar8x32_epi32((__m256i)v, (__m256i)lanes);
}

ALWAYS_INLINE ivec ivec_from_bytes(byte_vec bytes)
{
    return (ivec)_mm256_cvtepu8_epi32(_mm_loadl_epi64((const void *)&bytes));
}

ALWAYS_INLINE byte_vec ivec_to_bytes(ivec v)
{
    __m256i words = _mm256_shuffle_epi8((__m256i)v, _mm256_set1_epi32(0x0c080400));
    __m128i both =
        _mm_unpacklo_epi32(_mm256_castsi256_si128(words), _mm256_extracti128_si256(words, 1));
    return (byte_vec)_mm_cvtsi128_si64(both);
}

ALWAYS_INLINE ivec ivec_load_operands(const dot_operand *from)
{
    return (ivec)_mm256_cvtepu16_epi32(_mm_loadu_si128((const void *)from));
}

#endif
