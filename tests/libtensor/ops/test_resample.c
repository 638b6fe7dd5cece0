#include <math.h>

#include "libtensor/dispatch/apply.h"
#include "libtensor/dispatch/on_demand.h"
#include "libtensor/ops/resample.h"
#include "tests/support/test.h"

#define RESIZED(x, ...) wk_interpolate(x, WK_OPTS(wk_interpolate_opts, __VA_ARGS__))

static wk_tensor *counting(wk_dims shape, double count)
{
    return wk_reshape(wk_arange(0, count, 1, WK_OPTS(wk_tensor_opts, .dtype = WK_FLOAT32)), shape);
}

TEST(one_pixel_is_the_middle_of_the_row)
{
    ASSERT_VALUES(RESIZED(counting(WK_DIMS(1, 1, 1, 10), 10), .size = WK_DIMS(1),
                          .mode = WK_INTERPOLATE_BILINEAR),
                  4.5);
}

TEST(a_result_exactly_on_an_element_is_that_element)
{
    ASSERT_VALUES(wk_select(RESIZED(counting(WK_DIMS(1, 1, 26), 26), .size = WK_DIMS(64)), 2, 32),
                  13);
}

TEST(cropping_leaves_zeros_outside_the_input)
{
    resize_attrs attrs = {EXTENTS(fixed_extent(3)),
                          .axes = {{.crop_start = 0.375, .crop_end = 1.125}},
                          .filter = RESIZE_LINEAR, .coordinates = RESIZE_TF_CROP_AND_RESIZE};
    wk_tensor *x = counting(WK_DIMS(1, 1, 5), 5);
    ASSERT_VALUES(apply(with_resize_kernels(&resize_op), INPUTS(x), &attrs), 1.5, 3, 0);
}

TEST(points_that_are_not_finite_stay_inside_memory)
{
    wk_tensor *x = FLOATS(WK_DIMS(1, 1, 1, 3), 1, 2, 3);
    wk_tensor *grid = FLOATS(WK_DIMS(1, 1, 3, 2), NAN, 0, INFINITY, 0, -INFINITY, 0);
    ASSERT_VALUES(wk_grid_sample(x, grid, NULL), 0.5, 0, 0);
    ASSERT_VALUES(
        wk_grid_sample(x, grid, WK_OPTS(wk_grid_sample_opts, .padding_mode = WK_GRID_BORDER)), 1, 3,
        1);
}

TEST(bad_options_are_named)
{
    wk_tensor *x = wk_ones(WK_DIMS(1, 2, 3, 3), NULL);
    wk_interpolate(x, NULL);
    ASSERT_ERROR(WK_ERROR_ARGUMENT, "wk_interpolate: exactly one of size");
    RESIZED(x, .scale_factor = 0.25);
    ASSERT_ERROR(WK_ERROR_ARGUMENT,
                 "the scale factor 0.25 gives dimension 2 of [1, 2, 3, 3] the size 0");
    RESIZED(x, .scale_factor = 2, .mode = WK_INTERPOLATE_LINEAR);
    ASSERT_ERROR(WK_ERROR_SHAPE, "the mode linear needs 3 dimensions");
    RESIZED(x, .scale_factor = 2, .align_corners = true);
    ASSERT_ERROR(WK_ERROR_ARGUMENT, "the mode nearest does not take align_corners");
    RESIZED(x, .scale_factor = 2, .mode = 99);
    ASSERT_ERROR(WK_ERROR_ARGUMENT, "99 is not an interpolation mode");
    wk_grid_sample(x, x, NULL);
    ASSERT_ERROR(WK_ERROR_SHAPE, "the grid [1, 2, 3, 3] must have the batch size of the input");
    wk_affine_grid(wk_ones(WK_DIMS(1, 3, 3), NULL), wk_shape(x), false);
    ASSERT_ERROR(WK_ERROR_SHAPE, "theta has the shape [1, 3, 3], where [1, 2, 3] is expected");
}
