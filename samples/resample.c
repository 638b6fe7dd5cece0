#include "samples/samples.h"

#define RESIZED(name, ...) \
    wk_interpolate(x[0], WK_OPTS(wk_interpolate_opts, .mode = WK_INTERPOLATE_##name, __VA_ARGS__))
#define RESIZED_LIKE(name, ...)      \
    wk_interpolate_dynamic(          \
        x[0], wk_shape_tensor(x[1]), \
        WK_OPTS(wk_interpolate_opts, .mode = WK_INTERPOLATE_##name, __VA_ARGS__))
#define SAMPLED(name, padding, corners)                                        \
    wk_grid_sample(x[0], x[1],                                                 \
                   WK_OPTS(wk_grid_sample_opts, .mode = WK_INTERPOLATE_##name, \
                           .padding_mode = (padding), .align_corners = (corners)))

SAMPLE_CALL(interpolate_nearest_twice, RESIZED(NEAREST, .scale_factor = 2))
SAMPLE_CALL(interpolate_nearest_fraction, RESIZED(NEAREST, .scale_factor = 1.4))
SAMPLE_CALL(interpolate_nearest_to_64, RESIZED(NEAREST, .size = WK_DIMS(64)))
SAMPLE_CALL(interpolate_nearest_like, wk_interpolate_dynamic(x[0], wk_shape_tensor(x[1]), NULL))
SAMPLE_CALL(interpolate_nearest_exact, RESIZED(NEAREST_EXACT, .size = WK_DIMS(4, 7, 2)))
SAMPLE_CALL(interpolate_linear_to_one, RESIZED(LINEAR, .size = WK_DIMS(1)))
SAMPLE_CALL(interpolate_bilinear_to_one, RESIZED(BILINEAR, .size = WK_DIMS(1)))
SAMPLE_CALL(interpolate_bilinear_twice, RESIZED(BILINEAR, .scale_factor = 2))
SAMPLE_CALL(interpolate_bilinear_uneven,
            RESIZED(BILINEAR, .scale_factors[0] = 2, .scale_factors[1] = 0.7))
SAMPLE_CALL(interpolate_bilinear_like, RESIZED_LIKE(BILINEAR, .align_corners = false))
SAMPLE_CALL(interpolate_bilinear_corners,
            RESIZED(BILINEAR, .scale_factor = 2, .align_corners = true))
SAMPLE_CALL(interpolate_bilinear_antialias,
            RESIZED(BILINEAR, .size = WK_DIMS(3, 4), .antialias = true))
SAMPLE_CALL(interpolate_trilinear, RESIZED(TRILINEAR, .size = WK_DIMS(4, 2, 5)))
SAMPLE_CALL(interpolate_bicubic, RESIZED(BICUBIC, .size = WK_DIMS(7, 3)))
SAMPLE_CALL(interpolate_bicubic_corners,
            RESIZED(BICUBIC, .size = WK_DIMS(4, 7), .align_corners = true))
SAMPLE_CALL(interpolate_bicubic_antialias,
            RESIZED(BICUBIC, .size = WK_DIMS(3, 7), .antialias = true))
SAMPLE_CALL(interpolate_area, RESIZED(AREA, .size = WK_DIMS(4, 2)))
SAMPLE_CALL(interpolate_area_fraction, RESIZED(AREA, .scale_factor = 0.7))
SAMPLE_CALL(interpolate_linear_fraction, RESIZED(LINEAR, .scale_factor = 0.7))
SAMPLE_CALL(interpolate_linear_barely, RESIZED(LINEAR, .scale_factor = 1.125))
SAMPLE_CALL(interpolate_linear_corners, RESIZED(LINEAR, .scale_factor = 1.3, .align_corners = true))
SAMPLE_CALL(interpolate_bicubic_fraction, RESIZED(BICUBIC, .scale_factor = 1.7))
SAMPLE_CALL(interpolate_antialias_fraction,
            RESIZED(BICUBIC, .scale_factor = 0.6, .antialias = true))
SAMPLE_CALL(interpolate_antialias_like, RESIZED_LIKE(BILINEAR, .antialias = true))
SAMPLE_CALL(grid_sample, wk_grid_sample(x[0], x[1], NULL))
SAMPLE_CALL(grid_sample_border, SAMPLED(BILINEAR, WK_GRID_BORDER, true))
SAMPLE_CALL(grid_sample_reflection, SAMPLED(BILINEAR, WK_GRID_REFLECTION, false))
SAMPLE_CALL(grid_sample_nearest, SAMPLED(NEAREST, WK_GRID_REFLECTION, true))
SAMPLE_CALL(grid_sample_bicubic, SAMPLED(BICUBIC, WK_GRID_ZEROS, false))
SAMPLE_CALL(grid_sample_bicubic_border, SAMPLED(BICUBIC, WK_GRID_BORDER, false))
SAMPLE_CALL(grid_sample_bicubic_reflection, SAMPLED(BICUBIC, WK_GRID_REFLECTION, true))
SAMPLE_CALL(affine_grid, wk_affine_grid_dynamic(x[0], wk_shape_tensor(x[1]), false))
SAMPLE_CALL(affine_grid_corners, wk_affine_grid_dynamic(x[0], wk_shape_tensor(x[1]), true))

SAMPLE_CALL(interpolate_gradient, sample_gradient(interpolate_bicubic, x, 1, 0))
SAMPLE_CALL(interpolate_nearest_gradient, sample_gradient(interpolate_nearest_fraction, x, 1, 0))
SAMPLE_CALL(grid_sample_image_gradient, sample_gradient(grid_sample, x, 2, 0))
SAMPLE_CALL(grid_sample_grid_gradient, sample_gradient(grid_sample_reflection, x, 2, 1))

const sample resample_samples[] = {
    SAMPLE(interpolate_nearest_twice, "[n,2,m,3]"),
    SAMPLE(interpolate_nearest_fraction, "[n,2,m]"),
    SAMPLE(interpolate_nearest_to_64, "[1,1,26]"),
    SAMPLE(interpolate_nearest_to_64, "[n,1,m]"),
    SAMPLE(interpolate_nearest_like, "[2,2,m,3] [n,5]"),
    SAMPLE(interpolate_nearest_exact, "[n,1,m,3,3]"),
    SAMPLE(interpolate_linear_to_one, "[n,19,m]"),
    SAMPLE(interpolate_bilinear_to_one, "[1,1,1,10]"),
    SAMPLE(interpolate_bilinear_twice, "[n,2,m,3]"),
    SAMPLE(interpolate_bilinear_uneven, "[n,2,m,5]"),
    SAMPLE(interpolate_bilinear_like, "[2,2,m,3] [n,5]"),
    SAMPLE(interpolate_bilinear_corners, "[n,2,m,3]"),
    SAMPLE(interpolate_bilinear_antialias, "[n,2,8,9]"),
    SAMPLE(interpolate_trilinear, "[n,2,m,3,2]"),
    SAMPLE(interpolate_bicubic, "[n,2,m,5]"),
    SAMPLE(interpolate_bicubic_corners, "[n,2,m,3]"),
    SAMPLE(interpolate_bicubic_antialias, "[n,2,8,4]"),
    SAMPLE(interpolate_area, "[n,2,m,5]"),
    SAMPLE(interpolate_area_fraction, "[n,2,m]"),
    SAMPLE(interpolate_linear_fraction, "[n,2,m]"),
    SAMPLE(interpolate_linear_barely, "[n,2,m]"),
    SAMPLE(interpolate_linear_corners, "[2,n,m]"),
    SAMPLE(interpolate_bicubic_fraction, "[1,2,n,m]"),
    SAMPLE(interpolate_antialias_fraction, "[n,2,m,4]"),
    SAMPLE(interpolate_antialias_like, "[2,2,m,7] [n,3]"),
    SAMPLE(grid_sample, "[n,19,m,3] [n,2,3,2]:-1.3..1.3"),
    SAMPLE(grid_sample, "[n,2,3,m,2] [n,2,1,3,3]:-1.3..1.3"),
    SAMPLE(grid_sample_border, "[n,2,m,3] [n,m,2,2]:-1.3..1.3"),
    SAMPLE(grid_sample_reflection, "[n,2,m,3] [n,2,3,2]:-4..4"),
    SAMPLE(grid_sample_nearest, "[n,2,m,3] [n,2,3,2]"),
    SAMPLE(grid_sample_bicubic, "[n,2,m,3] [n,2,3,2]:-1.3..1.3"),
    SAMPLE(grid_sample_bicubic_border, "[n,2,m,3] [n,2,3,2]:-1.3..1.3"),
    SAMPLE(grid_sample_bicubic_reflection, "[n,2,m,3] [n,2,3,2]"),
    SAMPLE(affine_grid, "[n,2,3] [n,1,m,3]"),
    SAMPLE(affine_grid_corners, "[n,3,4] [n,1,2,m,3]"),
    SAMPLE_WITH(interpolate_gradient, "[n,2,4,5]", SAMPLE_NO_GRADIENT),
    SAMPLE_WITH(interpolate_gradient, "[1,2,n,m]", SAMPLE_NO_GRADIENT),
    SAMPLE_WITH(interpolate_nearest_gradient, "[n,2,m]", SAMPLE_NO_GRADIENT),
    SAMPLE_WITH(grid_sample_image_gradient, "[n,2,m,3] [n,2,3,2]:-1.3..1.3", SAMPLE_NO_GRADIENT),
    SAMPLE_WITH(grid_sample_grid_gradient, "[n,2,5,3] [n,2,m,2]", SAMPLE_NO_GRADIENT),
    {0},
};
