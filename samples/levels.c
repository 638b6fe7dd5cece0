#include "samples/samples.h"

static wk_tensor *step(const wk_tensor *like)
{
    return wk_full(WK_NO_DIMS, 0.0078125 * 1.25,
                   WK_OPTS(wk_tensor_opts, .dtype = wk_dtype_of(like)));
}

SAMPLE_CALL(quantize_linear, wk_quantize_linear(x[0], step(x[0]), NULL, 0))
SAMPLE_CALL(dequantize_linear, wk_dequantize_linear(x[0], x[1], x[2], 0))
SAMPLE_CALL(dequantize_channels, wk_dequantize_linear(x[0], x[1], x[2], 1))
SAMPLE_CALL(fake_quantize, wk_fake_quantize(x[0], step(x[0]), x[1], 0))
SAMPLE_CALL(fake_quantize_channels, wk_fake_quantize(x[0], x[1], x[2], -2))

const sample levels_samples[] = {
    SAMPLE_WITH(quantize_linear, "[n,m]", SAMPLE_NO_GRADIENT | SAMPLE_FIXED_DTYPE),
    SAMPLE(dequantize_linear, "uint8[n,m] []:0.5..2 uint8[]"),
    SAMPLE(dequantize_channels, "int8[n,3,m] [3]:0.5..2 int8[3]"),
    SAMPLE_WITH(fake_quantize, "[n,m] uint8[]", SAMPLE_NO_GRADIENT | SAMPLE_FIXED_DTYPE),
    SAMPLE_WITH(fake_quantize_channels, "[n,3,m] [3]:0.1..0.5 int8[3]",
                SAMPLE_NO_GRADIENT | SAMPLE_FIXED_DTYPE),
    {0},
};
