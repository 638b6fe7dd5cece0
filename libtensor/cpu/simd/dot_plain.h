/* Plain C. Include dot.h, which describes these functions. */
#ifndef LIBTENSOR_CPU_SIMD_DOT_PLAIN_H
#define LIBTENSOR_CPU_SIMD_DOT_PLAIN_H

#include "libtensor/cpu/simd/few_bytes.h"

#define DOT_DEPTH 1
#define DOT_OFFSET 0
typedef uint8_t dot_operand;
typedef ivec dot_vec;

ALWAYS_INLINE dot_vec dot_spread(const dot_operand *from)
{
    return ivec_splat(*from);
}

ALWAYS_INLINE dot_vec dot_load_weights(const int8_t *from)
{
    return (ivec){from[0], from[1], from[2], from[3]};
}

ALWAYS_INLINE ivec dot_add(ivec sums, dot_vec x, dot_vec weights)
{
    return ivec_add(sums, ivec_mul(x, weights));
}

ALWAYS_INLINE ivec ivec_add_product(ivec sums, ivec operands, ivec weights)
{
    return dot_add(sums, operands, weights);
}

ALWAYS_INLINE ivec dot_nibbles(ivec packed, ivec even, ivec odd)
{
    ivec sums = {0};
    for (int bit = 0; bit < 32; bit += 8) {
        sums += (packed >> bit & 15) * (((even >> bit & 255) ^ 128) - 128);
        sums += (packed >> (bit + 4) & 15) * (((odd >> bit & 255) ^ 128) - 128);
    }
    return sums;
}

ALWAYS_INLINE ivec ivec_pick(ivec v, ivec lanes)
{
    return (ivec){v[lanes[0]], v[lanes[1]], v[lanes[2]], v[lanes[3]]};
}

ALWAYS_INLINE ivec ivec_from_bytes(byte_vec bytes)
{
    return __builtin_convertvector(bytes, ivec);
}

ALWAYS_INLINE byte_vec ivec_to_bytes(ivec v)
{
    return __builtin_convertvector(v, byte_vec);
}

ALWAYS_INLINE ivec ivec_load_operands(const dot_operand *from)
{
    return (ivec){from[0], from[1], from[2], from[3]};
}

#endif
