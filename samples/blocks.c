#include "samples/samples.h"

static wk_tensor *block_product(wk_tensor *const *x, int bits, wk_tensor *zero_points)
{
    return wk_block_linear(x[0], x[1],
                           wk_mul(wk_to(x[2], WK_FLOAT32), wk_scalar(1.0 / (1 << bits))),
                           WK_OPTS(wk_block_linear_opts, .bits = bits, .zero_points = zero_points));
}

SAMPLE_CALL(block_linear, block_product(x, 4, NULL))
SAMPLE_CALL(block_linear_with_zeros, block_product(x, 4, x[3]))
SAMPLE_CALL(block_linear_of_bytes, block_product(x, 8, wk_to(x[3], WK_FLOAT32)))

const sample blocks_samples[] = {
    SAMPLE(block_linear, "[n,32] uint8[5,1,16]:0..255 int8[5,1]"),
    SAMPLE(block_linear_with_zeros, "[n,2,35] uint8[7,3,8]:0..255 int8[7,3] uint8[7,2]:0..255"),
    SAMPLE(block_linear_of_bytes, "[m,17] uint8[3,2,16]:0..255 int8[3,2] uint8[3,2]:0..255"),
    {0},
};
