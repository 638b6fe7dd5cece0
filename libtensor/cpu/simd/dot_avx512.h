/* AVX-512 with VNNI. Include dot.h, which describes these functions. */
#ifndef LIBTENSOR_CPU_SIMD_DOT_AVX512_H
#define LIBTENSOR_CPU_SIMD_DOT_AVX512_H

#define DOT_DEPTH 4
#define DOT_OFFSET 0
typedef uint8_t dot_operand;
typedef __m512i dot_vec;

ALWAYS_INLINE dot_vec dot_spread(const dot_operand *from)
{
    return _mm512_set1_epi32(load_word(from));
}

ALWAYS_INLINE dot_vec dot_load_weights(const int8_t *from)
{
    return _mm512_loadu_si512(from);
}

/* Around the intrinsic, gcc 12 copies each sum to another register and back. */
ALWAYS_INLINE ivec dot_add(ivec sums, dot_vec x, dot_vec weights)
{
    __asm__("vpdpbusd %2, %1, %0" : "+v"(sums) : "v"(x), "v"(weights));
    return sums;
}

ALWAYS_INLINE ivec ivec_add_product(ivec sums, ivec operands, ivec weights)
{
    __asm__("vpdpwssd %2, %1, %0" : "+v"(sums) : "v"(operands), "v"(weights));
    return sums;
}

ALWAYS_INLINE ivec dot_nibbles(ivec packed, ivec even, ivec odd)
{
    ivec low = dot_add((ivec){0}, (dot_vec)(packed & LOW_NIBBLES), (dot_vec)even);
    return dot_add(low, (dot_vec)(packed >> 4 & LOW_NIBBLES), (dot_vec)odd);
}

ALWAYS_INLINE ivec ivec_pick(ivec v, ivec lanes)
{
    return (ivec)_mm512_permutexvar_epi32((__m512i)lanes, (__m512i)v);
}

ALWAYS_INLINE ivec ivec_from_bytes(byte_vec bytes)
{
    return (ivec)_mm512_cvtepu8_epi32((__m128i)bytes);
}

ALWAYS_INLINE byte_vec ivec_to_bytes(ivec v)
{
    return (byte_vec)_mm512_cvtepi32_epi8((__m512i)v);
}

ALWAYS_INLINE ivec ivec_load_operands(const dot_operand *from)
{
    return ivec_from_bytes((byte_vec)_mm_loadu_si128((const void *)from));
}

ALWAYS_INLINE byte_vec load_few_bytes(const void *from, int64_t count)
{
    return (byte_vec)_mm_maskz_loadu_epi8((__mmask16)((1U << count) - 1), from);
}

ALWAYS_INLINE void store_few_bytes(void *to, byte_vec bytes, int64_t count)
{
    _mm_mask_storeu_epi8(to, (__mmask16)((1U << count) - 1), (__m128i)bytes);
}

#endif
