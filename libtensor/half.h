/* float16 and bfloat16 to and from float, rounding to nearest and ties to even. */
#ifndef LIBTENSOR_HALF_H
#define LIBTENSOR_HALF_H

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

static inline float float_from_float16(uint16_t half)
{
    uint32_t magnitude = half & 0x7fff;
    float_bits result;
    if (magnitude >= 0x7c00)
        result.bits = 0x7f800000 | magnitude << 13;
    else if (magnitude >= 0x0400)
        result.bits = (magnitude << 13) + ((127 - 15) << 23);
    else
        result.value = (float)magnitude * 0x1p-24F;
    result.bits |= (uint32_t)(half & 0x8000) << 16;
    return result.value;
}

static inline uint16_t float16_from_float(float value)
{
    uint32_t sign = (float_bits){value}.bits >> 16 & 0x8000;
    float magnitude = fabsf(value);
    if (!(magnitude < 65520.0F))
        return (uint16_t)(sign | (isnan(value) ? 0x7e00 : 0x7c00));
    if (magnitude < 0x1p-14F)
        return (uint16_t)(sign | (uint32_t)rintf(magnitude * 0x1p24F));
    uint32_t bits = (float_bits){magnitude}.bits - ((127 - 15) << 23);
    return (uint16_t)(sign | (bits + 0xfff + (bits >> 13 & 1)) >> 13);
}

#endif
