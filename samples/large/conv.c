/* Each path of a convolution costs a compile, so some rows leave out the gradients, or
 * the halves. */
#include "samples/samples.h"

#define OPTS(...) WK_OPTS(wk_conv_opts, __VA_ARGS__)

static wk_tensor *padded(wk_tensor *const *x, int64_t stride, int64_t groups)
{
    return wk_conv2d(x[0], x[1], x[2],
                     OPTS(.stride = WK_DIMS(stride), .padding = WK_DIMS(1), .groups = groups));
}

SAMPLE_CALL(large_conv, padded(x, 1, 1))
SAMPLE_CALL(large_conv_strided, padded(x, 2, 1))
SAMPLE_CALL(large_conv_result, wk_detach(padded(x, 1, 1)))
SAMPLE_CALL(large_conv_grouped, padded(x, 1, 3))
SAMPLE_CALL(large_conv_depthwise, padded(x, 2, wk_size(x[0], 1)))
SAMPLE_CALL(large_conv_pointwise, wk_conv2d(x[0], x[1], x[2], NULL))
SAMPLE_CALL(large_conv_patches, wk_conv2d(x[0], x[1], NULL, OPTS(.stride = WK_DIMS(4))))
SAMPLE_CALL(large_conv3d, wk_conv3d(x[0], x[1], NULL,
                                    OPTS(.stride = WK_DIMS(2), .padding = WK_DIMS(1),
                                         .dilation = WK_DIMS(1, 2, 1))))
SAMPLE_CALL(long_conv1d, wk_conv1d(x[0], x[1], NULL, OPTS(.groups = 2)))

const sample large_conv_samples[] = {
    SAMPLE_WITH(large_conv, "[2,16,13,11] [20,16,3,3] [20]", SAMPLE_FIXED_DTYPE),
    SAMPLE(large_conv_strided, "[2,64,7,9] [132,64,3,3]:-1..1 [132]"),
    SAMPLE(large_conv_grouped, "[2,15,9,10] [21,5,3,3] [21]"),
    SAMPLE_WITH(large_conv_pointwise, "[2,24,9,10] [20,24,1,1] [20]", SAMPLE_FIXED_DTYPE),
    SAMPLE(large_conv_patches, "[2,3,21,19] [6,3,4,4]"),
    SAMPLE(large_conv3d, "[2,9,5,8,6] [11,9,3,3,3]"),

    /* The narrow tiles. */
    SAMPLE_WITH(large_conv_result, "[9,3,60,60] [30,3,3,3] [30]", SAMPLE_FIXED_DTYPE),
    SAMPLE_WITH(large_conv_result, "[9,8,42,42] [12,8,3,3] [12]", SAMPLE_FIXED_DTYPE),

    SAMPLE(large_conv_depthwise, "[3,36,29,31] [36,1,3,3] [36]"),
    SAMPLE(large_conv_depthwise, "[2,17,12,13] [34,1,7,7] [34]"),
    SAMPLE_WITH(long_conv1d, "[1,2,70001] [2,1,3]", SAMPLE_FIXED_DTYPE),
    SAMPLE_WITH(long_conv1d, "[1,2,700] [2,1,690]", SAMPLE_FIXED_DTYPE),
    {0},
};
