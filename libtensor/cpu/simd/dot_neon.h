/* NEON, with or without dot products. Include dot.h, which describes these functions. */
#ifndef LIBTENSOR_CPU_SIMD_DOT_NEON_H
#define LIBTENSOR_CPU_SIMD_DOT_NEON_H

#include "libtensor/cpu/simd/few_bytes.h"

#define DOT_OFFSET 128
typedef int8_t dot_operand;

#ifdef VARIANT_NEON_DOT
#define DOT_DEPTH 4
typedef int8x16_t dot_vec;

ALWAYS_INLINE dot_vec dot_spread(const dot_operand *from)
{
    return vreinterpretq_s8_s32(vdupq_n_s32(load_word(from)));
}

ALWAYS_INLINE dot_vec dot_load_weights(const int8_t *from)
{
    return vld1q_s8(from);
}

ALWAYS_INLINE ivec dot_add(ivec sums, dot_vec x, dot_vec weights)
{
    return vdotq_s32(sums, x, weights);
}
#else
#define DOT_DEPTH 2
typedef int8x8_t dot_vec;

ALWAYS_INLINE dot_vec dot_spread(const dot_operand *from)
{
    int16_t pair;
    memcpy(&pair, from, sizeof pair);
    return vreinterpret_s8_s16(vdup_n_s16(pair));
}

ALWAYS_INLINE dot_vec dot_load_weights(const int8_t *from)
{
    return vld1_s8(from);
}

/* One product fits 16 bits, and pairs are added in 32. */
ALWAYS_INLINE ivec dot_add(ivec sums, dot_vec x, dot_vec weights)
{
    return vpadalq_s16(sums, vmull_s8(x, weights));
}
#endif

ALWAYS_INLINE ivec ivec_add_product(ivec sums, ivec operands, ivec weights)
{
    return ivec_add(sums, ivec_mul(operands, weights));
}

ALWAYS_INLINE ivec dot_nibbles(ivec packed, ivec even, ivec odd)
{
    int8x16_t low = (int8x16_t)(packed & LOW_NIBBLES),
              high = (int8x16_t)(packed >> 4 & LOW_NIBBLES);
    int8x16_t a = (int8x16_t)even, b = (int8x16_t)odd;
#ifdef VARIANT_NEON_DOT
    return vdotq_s32(vdotq_s32(vdupq_n_s32(0), low, a), high, b);
#else
    int16x8_t first =
        vmlal_s8(vmull_s8(vget_low_s8(low), vget_low_s8(a)), vget_low_s8(high), vget_low_s8(b));
    int16x8_t second = vmlal_high_s8(vmull_high_s8(low, a), high, b);
    return vpaddlq_s16(vpaddq_s16(first, second));
#endif
}

ALWAYS_INLINE ivec ivec_pick(ivec v, ivec lanes)
{
    return (ivec)vqtbl1q_u8((uint8x16_t)v, (uint8x16_t)(lanes * 0x04040404 + 0x03020100));
}

ALWAYS_INLINE ivec ivec_from_bytes(byte_vec bytes)
{
    uint8x8_t eight = vreinterpret_u8_s32(vdup_n_s32(load_word(&bytes)));
    return (ivec)vmovl_u16(vget_low_u16(vmovl_u8(eight)));
}

ALWAYS_INLINE byte_vec ivec_to_bytes(ivec v)
{
    int16x4_t halves = vmovn_s32(v);
    return (byte_vec)vget_lane_s32(vreinterpret_s32_s8(vmovn_s16(vcombine_s16(halves, halves))), 0);
}

ALWAYS_INLINE ivec ivec_load_operands(const dot_operand *from)
{
    int8x8_t eight = vreinterpret_s8_s32(vdup_n_s32(load_word(from)));
    return vmovl_s16(vget_low_s16(vmovl_s8(eight)));
}

#endif
