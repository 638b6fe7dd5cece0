/* Vectors of int32, and exact products of bytes that are summed in them, for the kernels of
 * integer/. An instruction set takes DOT_DEPTH terms of each sum in one step:
 *
 *   dot_operand                 how it wants a level from 0 to 255: less DOT_OFFSET, in this type
 *   dot_spread(from)            DOT_DEPTH operands, for every lane
 *   dot_load_weights(from)      DOT_DEPTH signed bytes for each lane, the first lane's first
 *   dot_add(sums, x, weights)   it never saturates, and wraps around at 32 bits
 *
 * AVX2 has a product of bytes too, but that one saturates at 16 bits. */
#ifndef LIBTENSOR_CPU_SIMD_DOT_H
#define LIBTENSOR_CPU_SIMD_DOT_H

#include <string.h>

#include "libtensor/cpu/simd/vec.h"

typedef vec_mask ivec;
typedef uint32_t wrapping_ivec __attribute__((vector_size(VEC_BYTES)));
typedef uint8_t byte_vec __attribute__((vector_size(VEC_BYTES / 4)));

typedef uint8_t eight_bytes __attribute__((vector_size(8)));

/* A loop over a tile's registers. */
#define EACH(index, count) _Pragma("GCC unroll 8") for (int index = 0; index < (count); index++)

enum {
    LOW_NIBBLES = 0x0f0f0f0f,
    PREFETCH_DISTANCE = 4096
};

/* A prefetch never faults, so it may reach past a buffer, where no pointer may. */
ALWAYS_INLINE void prefetch_address(uintptr_t address)
{
    __builtin_prefetch((const void *)address); // NOLINT(performance-no-int-to-ptr)
}

ALWAYS_INLINE ivec ivec_splat(int32_t value)
{
    return value + (ivec){0};
}

/* These two wrap around. */
ALWAYS_INLINE ivec ivec_add(ivec a, ivec b)
{
    return (ivec)((wrapping_ivec)a + (wrapping_ivec)b);
}

ALWAYS_INLINE ivec ivec_mul(ivec a, ivec b)
{
    return (ivec)((wrapping_ivec)a * (wrapping_ivec)b);
}

ALWAYS_INLINE ivec ivec_load(const void *from)
{
    ivec value;
    memcpy(&value, from, sizeof value);
    return value;
}

ALWAYS_INLINE vec ivec_to_real(ivec v)
{
    return __builtin_convertvector(v, vec);
}

/* The nearest integers, with ties to even, of values below 2^22. Adding 1.5 * 2^23 leaves them in
 * the low bits. */
ALWAYS_INLINE ivec ivec_round(vec v)
{
    return (ivec)(v + 0x1.8p23F) - (ivec)vec_splat(0x1.8p23F);
}

ALWAYS_INLINE int32_t load_word(const void *from)
{
    int32_t word;
    memcpy(&word, from, sizeof word);
    return word;
}

#if defined(VARIANT_AVX512)
#include "libtensor/cpu/simd/dot_avx512.h"
#elif defined(VARIANT_AVX2)
#include "libtensor/cpu/simd/dot_avx2.h"
#elif defined(VARIANT_NEON)
#include "libtensor/cpu/simd/dot_neon.h"
#else
#include "libtensor/cpu/simd/dot_plain.h"
#endif

/* Each of those headers also has:
 *
 *   ivec_from_bytes(bytes), ivec_to_bytes(v)   unsigned bytes, and the low byte of each lane
 *   ivec_load_operands(from)                   one operand in each lane
 *   ivec_add_product(sums, operands, weights)  for each lane alone; the weights fit 16 bits
 *   ivec_pick(v, lanes)                        lane i is v[lanes[i]]
 *   dot_nibbles(packed, even, odd)             for each lane's four bytes, the sum of their low
 * bits times the signed bytes `even`, and high bits `odd`
 */

/* Stores eight levels as operands. */
ALWAYS_INLINE void store_operands(dot_operand *to, eight_bytes levels)
{
#ifdef VARIANT_AVX2
    _mm_storeu_si128((void *)to, _mm_cvtepu8_epi16(_mm_cvtsi64_si128((int64_t)levels)));
#else
    levels ^= DOT_OFFSET;
    memcpy(to, &levels, sizeof levels);
#endif
}

/* A whole vector of unsigned bytes if `count` allows, and else the first `count` and zeros. */
ALWAYS_INLINE ivec ivec_load_bytes(const void *from, int64_t count)
{
    byte_vec bytes = {0};
    if (count >= VEC_WIDTH)
        memcpy(&bytes, from, sizeof bytes);
    else
        bytes = load_few_bytes(from, count);
    return ivec_from_bytes(bytes);
}

ALWAYS_INLINE void ivec_store_bytes(void *to, ivec v, int64_t count)
{
    byte_vec bytes = ivec_to_bytes(v);
    if (count >= VEC_WIDTH)
        memcpy(to, &bytes, sizeof bytes);
    else
        store_few_bytes(to, bytes, count);
}

#endif
