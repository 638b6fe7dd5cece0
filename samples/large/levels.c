#include <math.h>

#include "samples/samples.h"

static wk_tensor *scales_of(wk_tensor *integers)
{
    return wk_mul(wk_to(integers, WK_FLOAT32), wk_scalar(1.0 / 256));
}

static wk_tensor *block_product(wk_tensor *const *x, int bits, wk_tensor *zero_points)
{
    return wk_block_linear(x[0], x[1], scales_of(x[2]),
                           WK_OPTS(wk_block_linear_opts, .bits = bits, .zero_points = zero_points));
}

/* Every second value lies halfway between two levels, and some are no number or out of range. */
static wk_tensor *quantized_ties(wk_tensor *const *x)
{
    wk_tensor *scale = scales_of(x[1]);
    wk_tensor *values =
        wk_mul(wk_mul(wk_to(x[0], WK_FLOAT32), wk_scalar(0.5)), wk_unsqueeze(scale, 1));
    values = wk_masked_fill(values, wk_eq(x[0], wk_scalar_int(0)), NAN);
    values = wk_masked_fill(values, wk_eq(x[0], wk_scalar_int(2)), INFINITY);
    return wk_quantize_linear(values, scale, x[2], 0);
}

SAMPLE_CALL(levels_large_ties, quantized_ties(x))
SAMPLE_CALL(levels_large_dequantize, wk_dequantize_linear(x[0], x[1], x[2], 1))
SAMPLE_CALL(levels_large_fake, wk_fake_quantize(x[0], x[1], x[2], 0))
SAMPLE_CALL(block_large, block_product(x, 4, NULL))
SAMPLE_CALL(block_large_with_zeros, block_product(x, 4, x[3]))
SAMPLE_CALL(block_large_of_bytes, block_product(x, 8, x[3]))

const sample large_levels_samples[] = {
    SAMPLE(levels_large_ties, "int32[40,200]:-300..300 int32[40]:1..999 int8[40]"),
    SAMPLE(levels_large_dequantize, "int16[5,9,32]:-999..999 [9]:0.5..2 int16[9]"),
    SAMPLE_WITH(levels_large_fake, "[9,64] [9]:0.01..0.1 uint8[9]:100..150", SAMPLE_FIXED_DTYPE),
    SAMPLE(block_large, "[1,9216] uint8[6,72,64]:0..255 int8[6,72]"),
    SAMPLE(block_large_with_zeros,
           "[7,600] uint8[37,19,16]:0..255 int8[37,19] uint8[37,10]:0..255"),
    SAMPLE(block_large_with_zeros, "[19,90] uint8[37,3,16]:0..255 int8[37,3] uint8[37,2]:0..255"),
    SAMPLE(block_large_of_bytes, "[2,320] uint8[9,5,64]:0..255 int8[9,5] uint8[9,5]:0..255"),
    {0},
};
