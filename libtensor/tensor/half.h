/* float16 and bfloat16 to and from float, rounding to nearest and ties to even. */
#ifndef LIBTENSOR_TENSOR_HALF_H
#define LIBTENSOR_TENSOR_HALF_H

#include <math.h>
#include <stdint.h>

typedef union float_bits {
    float value;
    uint32_t bits;
} float_bits;

static inline float float_from_bfloat16(uint16_t half)
{
    return (float_bits){.bits = (uint32_t)half << 16}.value;
}

static inline uint16_t bfloat16_from_float(float value)
{
    uint32_t bits = (float_bits){value}.bits;
    return isnan(value) ? 0x7fc0 : (uint16_t)((bits + 0x7fff + (bits >> 16 & 1)) >> 16);
}

/* The conversions of float16 have no branch, so that loops of them vectorise. */
static inline uint32_t choose_bits(int condition, uint32_t if_true, uint32_t if_false)
{
    uint32_t mask = -(uint32_t)condition;
    return (mask & if_true) | (~mask & if_false);
}

static inline float float_from_float16(uint16_t half)
{
    int32_t magnitude = half & 0x7fff;
    uint32_t shifted = (uint32_t)magnitude << 13;
    uint32_t subnormal = (float_bits){(float)magnitude * 0x1p-24F}.bits;
    uint32_t bits = choose_bits(magnitude >= 0x0400, shifted + ((127 - 15) << 23), subnormal);
    bits = choose_bits(magnitude >= 0x7c00, 0x7f800000 | shifted, bits);
    return (float_bits){.bits = bits | (uint32_t)(half & 0x8000) << 16}.value;
}

static inline uint16_t float16_from_float(float value)
{
    uint32_t sign = (float_bits){value}.bits >> 16 & 0x8000;
    int32_t magnitude = (int32_t)((float_bits){value}.bits & 0x7fffffff);
    uint32_t rebased = (uint32_t)magnitude - ((127 - 15) << 23);
    uint32_t normal = (rebased + 0xfff + (rebased >> 13 & 1)) >> 13;

    /* A sum with 0.5 is rounded to multiples of 2^-24, which are the subnormal values. */
    uint32_t subnormal = (float_bits){fabsf(value) + 0.5F}.bits - (float_bits){0.5F}.bits;
    uint32_t bits = choose_bits(magnitude < (127 - 14) << 23, subnormal, normal);
    bits = choose_bits(magnitude >= (int32_t)(float_bits){65520.0F}.bits, 0x7c00, bits);
    return (uint16_t)(sign | choose_bits(magnitude > 0x7f800000, 0x7e00, bits));
}

#endif
