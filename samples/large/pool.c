#include <math.h>

#include "samples/samples.h"

/* The inputs have their channels last. */
static wk_tensor *image(wk_tensor *x)
{
    return wk_permute(x, wk_shape(x).count == 4 ? WK_DIMS(0, 3, 1, 2) : WK_DIMS(0, 4, 1, 2, 3));
}

/* Ties, NaN, and windows that hold nothing above -inf. */
static wk_tensor *with_special_values(wk_tensor *x, wk_tensor *kind)
{
    x = wk_masked_fill(x, wk_lt(kind, wk_scalar_int(20)), -INFINITY);
    x = wk_masked_fill(x, wk_gt(kind, wk_scalar_int(25)), 3);
    return wk_masked_fill(x, wk_eq(kind, wk_scalar_int(0)), NAN);
}

static wk_tensor *resized(wk_tensor *x, wk_dims size, wk_interpolation mode, bool antialias)
{
    return wk_interpolate(
        x, WK_OPTS(wk_interpolate_opts, .size = size, .mode = mode, .antialias = antialias));
}

#define OVERLAPPING \
    WK_DIMS(3), WK_OPTS(wk_max_pool_opts, .stride = WK_DIMS(2), .padding = WK_DIMS(1))

SAMPLE_CALL(pool_large_max, wk_max_pool2d(image(x[0]), OVERLAPPING))
SAMPLE_CALL(pool_large_max_flattened, wk_flatten(wk_max_pool2d(x[0], WK_DIMS(2), NULL), 1, -1))
SAMPLE_CALL(pool_large_max_of_special_values,
            wk_max_pool2d(image(with_special_values(x[0], x[1])), OVERLAPPING))
SAMPLE_CALL(pool_large_global_max, wk_adaptive_max_pool2d(image(x[0]), WK_DIMS(1)))
SAMPLE_CALL(
    pool_large_places_of_special_values,
    wk_adaptive_max_pool1d_with_indices(with_special_values(x[0], x[1]), WK_DIMS(9)).indices)
SAMPLE_CALL(pool_large_long_max, wk_adaptive_max_pool1d(x[0], WK_DIMS(1)))
SAMPLE_CALL(pool_large_global_average, wk_adaptive_avg_pool2d(image(x[0]), WK_DIMS(1)))
SAMPLE_CALL(pool_large_bins, wk_adaptive_avg_pool3d(image(x[0]), WK_DIMS(2, 3, 2)))
SAMPLE_CALL(pool_large_long_bins, wk_adaptive_avg_pool1d(x[0], WK_DIMS(40000)))
SAMPLE_CALL(pool_large_blur,
            wk_avg_pool2d(image(x[0]), WK_DIMS(7, 5),
                          WK_OPTS(wk_avg_pool_opts, .stride = WK_DIMS(1), .padding = WK_DIMS(2),
                                  .count_include_pad = false)))
SAMPLE_CALL(resize_large_nearest,
            resized(image(x[0]), WK_DIMS(5, 300), WK_INTERPOLATE_NEAREST, false))
SAMPLE_CALL(resize_large_up, resized(image(x[0]), WK_DIMS(7, 150), WK_INTERPOLATE_BILINEAR, false))
SAMPLE_CALL(resize_large_down, resized(x[0], WK_DIMS(3, 5), WK_INTERPOLATE_BICUBIC, true))
SAMPLE_CALL(grid_large_sample, wk_grid_sample(image(x[0]), x[1], NULL))

const sample large_pool_samples[] = {
    SAMPLE_WITH(pool_large_max, "[2,13,18,8]", SAMPLE_EVERY_FORM),
    SAMPLE(pool_large_max_flattened, "[2,12,15,14]"),
    SAMPLE(pool_large_max_of_special_values, "[2,13,18,8] int64[2,13,18,8]:0..29"),
    SAMPLE_WITH(pool_large_global_max, "[2,19,23,12]", SAMPLE_EVERY_FORM),
    SAMPLE(pool_large_places_of_special_values, "[2,3,400] int64[2,3,400]:0..29"),
    SAMPLE(pool_large_long_max, "[1,1,70001]"),
    SAMPLE(pool_large_global_average, "[3,7,7,20]"),
    SAMPLE(pool_large_bins, "[2,7,11,9,4]"),
    SAMPLE(pool_large_long_bins, "[1,1,70001]"),
    SAMPLE(pool_large_blur, "[1,12,13,8]"),
    SAMPLE(resize_large_nearest, "[2,3,7,4]"),
    SAMPLE_WITH(resize_large_up, "[2,2,9,8]", SAMPLE_EVERY_FORM),
    SAMPLE(resize_large_down, "[2,3,31,47]"),
    SAMPLE_WITH(grid_large_sample, "[2,9,11,8] [2,13,17,2]:-1.2..1.2", SAMPLE_FIXED_DTYPE),
    {0},
};
