#include "samples/samples.h"

#define MAX_OPTS(...) WK_OPTS(wk_max_pool_opts, __VA_ARGS__)
#define AVG_OPTS(...) WK_OPTS(wk_avg_pool_opts, __VA_ARGS__)

SAMPLE_CALL(max_pool1d,
            wk_max_pool1d(x[0], WK_DIMS(3), MAX_OPTS(.stride = WK_DIMS(2), .padding = WK_DIMS(1))))
SAMPLE_CALL(max_pool2d, wk_max_pool2d(x[0], WK_DIMS(2), NULL))
SAMPLE_CALL(max_pool3d, wk_max_pool3d(x[0], WK_DIMS(2, 1, 3), MAX_OPTS(.stride = WK_DIMS(1, 2, 2))))
SAMPLE_CALL(max_pool_ceil,
            wk_max_pool2d(x[0], WK_DIMS(2, 3), MAX_OPTS(.stride = WK_DIMS(2), .ceil_mode = true)))
SAMPLE_CALL(max_pool_dropping_a_window,
            wk_max_pool2d(x[0], WK_DIMS(3), MAX_OPTS(.padding = WK_DIMS(1), .ceil_mode = true)))
SAMPLE_CALL(max_pool_dilated, wk_max_pool2d(x[0], WK_DIMS(3, 2),
                                            MAX_OPTS(.stride = WK_DIMS(1, 2), .padding = WK_DIMS(1),
                                                     .dilation = WK_DIMS(2, 3), .ceil_mode = true)))
SAMPLE_CALL(max_pool_uneven_padding,
            wk_max_pool1d(x[0], WK_DIMS(3),
                          MAX_OPTS(.stride = WK_DIMS(1), .padding_end = WK_DIMS(2))))
SAMPLE_CALL(max_pool_indices,
            wk_max_pool2d_with_indices(x[0], WK_DIMS(3, 2),
                                       MAX_OPTS(.stride = WK_DIMS(2), .padding = WK_DIMS(1, 0),
                                                .ceil_mode = true))
                .indices)
SAMPLE_CALL(avg_pool1d,
            wk_avg_pool1d(x[0], WK_DIMS(3), AVG_OPTS(.stride = WK_DIMS(1), .padding = WK_DIMS(1))))
SAMPLE_CALL(avg_pool2d, wk_avg_pool2d(x[0], WK_DIMS(2), NULL))
SAMPLE_CALL(avg_pool3d, wk_avg_pool3d(x[0], WK_DIMS(2, 3, 2),
                                      AVG_OPTS(.padding = WK_DIMS(1), .count_include_pad = false)))
SAMPLE_CALL(avg_pool_ceil, wk_avg_pool1d(x[0], WK_DIMS(2), AVG_OPTS(.ceil_mode = true)))
SAMPLE_CALL(avg_pool_ceil_counting_padding,
            wk_avg_pool2d(x[0], WK_DIMS(3),
                          AVG_OPTS(.stride = WK_DIMS(2), .padding = WK_DIMS(1), .ceil_mode = true)))
SAMPLE_CALL(avg_pool_ceil_without_padding,
            wk_avg_pool2d(x[0], WK_DIMS(3),
                          AVG_OPTS(.padding = WK_DIMS(1), .ceil_mode = true,
                                   .count_include_pad = false)))
SAMPLE_CALL(avg_pool_divisor, wk_avg_pool2d(x[0], WK_DIMS(2, 3),
                                            AVG_OPTS(.padding = WK_DIMS(0, 1), .ceil_mode = true,
                                                     .divisor_override = 5)))
SAMPLE_CALL(avg_pool_dilated,
            wk_avg_pool2d(x[0], WK_DIMS(3, 2),
                          AVG_OPTS(.stride = WK_DIMS(1, 2), .padding = WK_DIMS(1),
                                   .dilation = WK_DIMS(2, 3), .count_include_pad = false)))
SAMPLE_CALL(adaptive_avg_pool_global, wk_adaptive_avg_pool2d(x[0], WK_DIMS(1)))
SAMPLE_CALL(adaptive_avg_pool1d, wk_adaptive_avg_pool1d(x[0], WK_DIMS(7)))
SAMPLE_CALL(adaptive_avg_pool2d, wk_adaptive_avg_pool2d(x[0], WK_DIMS(3, 2)))
SAMPLE_CALL(adaptive_avg_pool3d, wk_adaptive_avg_pool3d(x[0], WK_DIMS(-1, 2, 4)))
SAMPLE_CALL(adaptive_max_pool_global, wk_adaptive_max_pool3d(x[0], WK_DIMS(1)))
SAMPLE_CALL(adaptive_max_pool1d, wk_adaptive_max_pool1d(x[0], WK_DIMS(7)))
SAMPLE_CALL(adaptive_max_pool2d, wk_adaptive_max_pool2d(x[0], WK_DIMS(3, 2)))
SAMPLE_CALL(adaptive_max_pool_indices,
            wk_adaptive_max_pool2d_with_indices(x[0], WK_DIMS(4, 3)).indices)

SAMPLE_CALL(adaptive_avg_pool_like, wk_adaptive_avg_pool2d_dynamic(x[0], wk_shape_tensor(x[1])))
SAMPLE_CALL(adaptive_max_pool_like, wk_adaptive_max_pool1d_dynamic(x[0], wk_shape_tensor(x[1])))
SAMPLE_CALL(
    adaptive_max_pool_indices_like,
    wk_adaptive_max_pool2d_with_indices_dynamic(x[0], WK_SIZES(-1, wk_size_of(x[1], 0))).indices)

SAMPLE_CALL(adaptive_avg_pool_gradient, sample_gradient(adaptive_avg_pool2d, x, 1, 0))
SAMPLE_CALL(max_pool_gradient, sample_gradient(max_pool_ceil, x, 1, 0))
SAMPLE_CALL(avg_pool_gradient, sample_gradient(avg_pool_dilated, x, 1, 0))

const sample pool_samples[] = {
    SAMPLE(max_pool1d, "[n,3,m]"),
    SAMPLE(max_pool1d, "[35,m]"),
    SAMPLE(max_pool2d, "[n,2,m,5]"),
    SAMPLE(max_pool2d, "int32[n,2,4,5]"),
    SAMPLE(max_pool3d, "[n,2,3,3,5]"),
    SAMPLE(max_pool_ceil, "[n,2,m,6]"),
    SAMPLE(max_pool_dropping_a_window, "[1,3,2,2]"),
    SAMPLE(max_pool_dropping_a_window, "[n,1,m,5]"),
    SAMPLE(max_pool_dilated, "[n,2,m,7]"),
    SAMPLE(max_pool_uneven_padding, "[n,2,m]"),
    SAMPLE(max_pool_indices, "[n,2,m,5]"),
    SAMPLE(avg_pool1d, "[n,3,m]"),
    SAMPLE(avg_pool1d, "[67,3]"),
    SAMPLE(avg_pool2d, "[n,2,m,5]"),
    SAMPLE(avg_pool3d, "[n,2,3,4,3]"),
    SAMPLE(avg_pool_ceil, "[1,1,5]"),
    SAMPLE(avg_pool_ceil, "[n,2,m]"),
    SAMPLE(avg_pool_ceil_counting_padding, "[1,1,4,4]"),
    SAMPLE(avg_pool_ceil_counting_padding, "[n,2,m,4]"),
    SAMPLE(avg_pool_ceil_without_padding, "[n,2,m,5]"),
    SAMPLE(avg_pool_divisor, "[n,2,m,6]"),
    SAMPLE(avg_pool_dilated, "[n,2,m,7]"),
    SAMPLE(adaptive_avg_pool_global, "[n,5,m,3]"),
    SAMPLE(adaptive_avg_pool1d, "[n,2,12]"),
    SAMPLE(adaptive_avg_pool2d, "[n,2,6,4]"),
    SAMPLE(adaptive_avg_pool2d, "[n,2,m,5]"),
    SAMPLE(adaptive_avg_pool3d, "[2,m,3,3]"),
    SAMPLE(adaptive_max_pool_global, "[n,2,m,2,3]"),
    SAMPLE(adaptive_max_pool1d, "[n,2,12]"),
    SAMPLE(adaptive_max_pool2d, "[n,2,6,4]"),
    SAMPLE(adaptive_max_pool2d, "[n,2,m,5]"),
    SAMPLE(adaptive_max_pool_indices, "[n,2,m,5]"),
    SAMPLE(adaptive_avg_pool_like, "[1,2,m,5] [3,n]"),
    SAMPLE(adaptive_max_pool_like, "[2,2,m] [n]"),
    SAMPLE(adaptive_max_pool_indices_like, "[1,2,m,5] [n]"),
    SAMPLE_WITH(adaptive_avg_pool_gradient, "[2,2,n,m]", SAMPLE_NO_GRADIENT),
    SAMPLE_WITH(max_pool_gradient, "[1,n,m,6]", SAMPLE_NO_GRADIENT),
    SAMPLE_WITH(avg_pool_gradient, "[n,2,m,7]", SAMPLE_NO_GRADIENT),
    SAMPLE_WITH(max_pool_gradient, "[n,2,5,6]", SAMPLE_NO_GRADIENT),
    SAMPLE_WITH(avg_pool_gradient, "[n,2,5,7]", SAMPLE_NO_GRADIENT),
    {0},
};
