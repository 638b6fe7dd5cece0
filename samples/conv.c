#include "samples/samples.h"

#define OPTS(...) WK_OPTS(wk_conv_opts, __VA_ARGS__)

SAMPLE_CALL(conv1d, wk_conv1d(x[0], x[1], x[2], OPTS(.padding = WK_DIMS(1))))
SAMPLE_CALL(conv1d_unbatched,
            wk_conv1d(x[0], x[1], NULL, OPTS(.padding = WK_DIMS(2), .dilation = WK_DIMS(2))))
SAMPLE_CALL(conv2d, wk_conv2d(x[0], x[1], x[2], OPTS(.padding = WK_DIMS(1))))
SAMPLE_CALL(conv2d_pointwise, wk_conv2d(x[0], x[1], NULL, NULL))
SAMPLE_CALL(conv2d_strided_uneven, wk_conv2d(x[0], x[1], x[2],
                                             OPTS(.stride = WK_DIMS(2, 3), .padding = WK_DIMS(0, 1),
                                                  .padding_end = WK_DIMS(2, 0))))
SAMPLE_CALL(conv2d_same,
            wk_conv2d(x[0], x[1], NULL, OPTS(.same_padding = true, .dilation = WK_DIMS(1, 3))))
SAMPLE_CALL(conv2d_grouped,
            wk_conv2d(x[0], x[1], x[2], OPTS(.groups = 2, .padding = WK_DIMS(1, 0))))
SAMPLE_CALL(conv2d_depthwise,
            wk_conv2d(x[0], x[1], x[2],
                      OPTS(.groups = 3, .stride = WK_DIMS(2), .padding = WK_DIMS(1))))
SAMPLE_CALL(conv3d, wk_conv3d(x[0], x[1], x[2],
                              OPTS(.stride = WK_DIMS(1, 2, 1), .padding = WK_DIMS(1, 0, 0))))
SAMPLE_CALL(conv_transpose1d_long_output_padding,
            wk_conv_transpose1d(x[0], x[1], x[2],
                                OPTS(.dilation = WK_DIMS(3), .padding = WK_DIMS(1),
                                     .output_padding = WK_DIMS(2))))
SAMPLE_CALL(conv_transpose2d, wk_conv_transpose2d(x[0], x[1], x[2],
                                                  OPTS(.stride = WK_DIMS(2), .padding = WK_DIMS(1),
                                                       .output_padding = WK_DIMS(1, 0))))
SAMPLE_CALL(conv_transpose2d_grouped,
            wk_conv_transpose2d(x[0], x[1], NULL,
                                OPTS(.groups = 2, .stride = WK_DIMS(3, 1),
                                     .dilation = WK_DIMS(1, 2), .padding_end = WK_DIMS(1))))
SAMPLE_CALL(conv_transpose3d,
            wk_conv_transpose3d(x[0], x[1], x[2], OPTS(.stride = WK_DIMS(1, 2, 1))))
SAMPLE_CALL(conv_tbc, wk_conv_tbc(x[0], x[1], x[2], 1))

#define STRIDED(count) OPTS(.stride = WK_DIMS(3, 2), .padding = WK_DIMS(1), .groups = (count))
#define OVERHANGING OPTS(.stride = WK_DIMS(2), .dilation = WK_DIMS(4), .output_padding = WK_DIMS(3))

SAMPLE_CALL(strided, wk_conv2d(x[0], x[1], NULL, STRIDED(1)))
SAMPLE_CALL(strided_grouped, wk_conv2d(x[0], x[1], NULL, STRIDED(2)))
SAMPLE_CALL(overhanging, wk_conv_transpose1d(x[0], x[1], NULL, OVERHANGING))

SAMPLE_CALL(conv_input_grad, sample_gradient(strided_grouped, x, 2, 0))
SAMPLE_CALL(conv_weight_grad, sample_gradient(strided, x, 2, 1))
SAMPLE_CALL(conv_weight_grad_grouped, sample_gradient(strided_grouped, x, 2, 1))
SAMPLE_CALL(conv_transpose_input_grad, sample_gradient(overhanging, x, 2, 0))
SAMPLE_CALL(conv_transpose_weight_grad, sample_gradient(overhanging, x, 2, 1))

const sample conv_samples[] = {
    SAMPLE(conv1d, "[n,2,m] [3,2,3] [3]"),
    SAMPLE(conv1d_unbatched, "[2,m] [3,2,3]"),
    SAMPLE(conv2d, "[n,2,m,3] [3,2,3,3] [3]"),
    SAMPLE(conv2d_pointwise, "[n,3,2,2] [5,3,1,1]"),
    SAMPLE(conv2d_strided_uneven, "[n,1,m,5] [2,1,3,2] [2]"),
    SAMPLE(conv2d_same, "[n,1,m,3] [2,1,2,2]"),
    SAMPLE(conv2d_same, "[2,1,m,3] [2,1,n,2]"),
    SAMPLE(conv2d_pointwise, "[2,n,2,2] [m,n,1,1]"),
    SAMPLE(conv2d_grouped, "[n,4,2,3] [6,2,2,2] [6]"),
    SAMPLE(conv2d_depthwise, "[n,3,m,3] [3,1,3,3] [3]"),
    SAMPLE(conv3d, "[n,2,2,4,2] [2,2,2,2,1] [2]"),
    SAMPLE(conv_transpose1d_long_output_padding, "[n,2,m] [2,3,2] [3]"),
    SAMPLE(conv_transpose2d, "[n,2,m,2] [2,3,3,3] [3]"),
    SAMPLE(conv_transpose2d, "[1,2,m,2] [2,3,n,3] [3]"),
    SAMPLE(conv_transpose2d_grouped, "[n,4,2,2] [4,1,2,2]"),
    SAMPLE(conv_transpose3d, "[n,2,2,2,2] [2,2,2,3,1] [2]"),
    SAMPLE(conv_tbc, "[m,n,2] [3,2,3] [3]"),
    SAMPLE_WITH(conv_input_grad, "[n,4,m,4]:-1..1 [2,2,2,3]", SAMPLE_NO_GRADIENT),
    SAMPLE_WITH(conv_weight_grad, "[n,2,m,4]:-1..1 [3,2,2,3]", SAMPLE_NO_GRADIENT),
    SAMPLE_WITH(conv_weight_grad_grouped, "[n,4,m,4]:-1..1 [6,2,2,3]", SAMPLE_NO_GRADIENT),
    SAMPLE_WITH(conv_transpose_input_grad, "[n,2,m]:-1..1 [2,3,2]", SAMPLE_NO_GRADIENT),
    SAMPLE_WITH(conv_transpose_weight_grad, "[n,2,m]:-1..1 [2,3,2]", SAMPLE_NO_GRADIENT),
    {0},
};
