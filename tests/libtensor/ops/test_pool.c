#include <math.h>

#include "tests/support/test.h"

static wk_tensor *counting(wk_dims shape, double last)
{
    return wk_reshape(wk_arange(1, last + 1, 1, WK_OPTS(wk_tensor_opts, .dtype = WK_FLOAT32)),
                      shape);
}

TEST(ceil_mode_counts_padding_but_not_the_overhang)
{
    wk_tensor *y = wk_avg_pool2d(
        counting(WK_DIMS(1, 4, 4), 16), WK_DIMS(3),
        WK_OPTS(wk_avg_pool_opts, .stride = WK_DIMS(2), .padding = WK_DIMS(1), .ceil_mode = true));
    ASSERT_VALUES(wk_select(wk_flatten(y, 0, -1), 0, -1), 4);
    ASSERT_VALUES(wk_avg_pool1d(counting(WK_DIMS(1, 5), 5), WK_DIMS(2),
                                WK_OPTS(wk_avg_pool_opts, .ceil_mode = true)),
                  1.5, 3.5, 5);
}

TEST(a_window_that_starts_in_the_padding_is_dropped)
{
    ASSERT_SHAPE(wk_max_pool2d(wk_ones(WK_DIMS(1, 3, 2, 2), NULL), WK_DIMS(3),
                               WK_OPTS(wk_max_pool_opts, .padding = WK_DIMS(1), .ceil_mode = true)),
                 WK_DIMS(1, 3, 1, 1));
}

TEST(the_first_maximum_or_the_last_nan_is_found)
{
    wk_tensor *x = FLOATS(WK_DIMS(1, 9), 1, 2, 2, NAN, 5, NAN, -INFINITY, -INFINITY, -INFINITY);
    ASSERT_VALUES(wk_max_pool1d_with_indices(x, WK_DIMS(3), NULL).indices, 1, 5, 6);
}

TEST(a_nan_wins_also_without_indices)
{
    wk_tensor *x =
        FLOATS(WK_DIMS(1, 9), 1, 3, 2, 4, NAN, INFINITY, -INFINITY, -INFINITY, -INFINITY);
    ASSERT_VALUES(wk_max_pool1d(x, WK_DIMS(3), NULL), 3, NAN, -INFINITY);
}

TEST(large_integers_are_pooled_exactly)
{
    const int64_t values[] = {INT64_MAX - 2, INT64_MAX - 1};
    wk_tensor *y =
        wk_max_pool1d(wk_from_array(values, WK_INT64, WK_DIMS(1, 2), NULL), WK_DIMS(2), NULL);
    ck_assert_int_eq(wk_item_int(y), INT64_MAX - 1);
}

TEST(bad_windows_are_named)
{
    wk_tensor *x = wk_ones(WK_DIMS(1, 2, 3, 3), NULL);
    wk_max_pool2d(x, WK_DIMS(4), NULL);
    ASSERT_ERROR(WK_ERROR_SHAPE,
                 "wk_max_pool2d: the input [1, 2, 3, 3] is too small for the kernel [4, 4]");
    wk_max_pool2d(x, WK_DIMS(2, 2, 2), NULL);
    ASSERT_ERROR(WK_ERROR_ARGUMENT, "the kernel size has 3 numbers, for 2 spatial dimensions");
    wk_avg_pool2d(x, WK_DIMS(2), WK_OPTS(wk_avg_pool_opts, .stride = WK_DIMS(1, 0)));
    ASSERT_ERROR(WK_ERROR_ARGUMENT, "the stride [1, 0] must lie from 1");
    wk_avg_pool2d(x, WK_DIMS(2), WK_OPTS(wk_avg_pool_opts, .padding = WK_DIMS(2)));
    ASSERT_ERROR(WK_ERROR_ARGUMENT, "the padding [2, 2] is more than half the kernel size");
    wk_max_pool2d(x, WK_DIMS(2),
                  WK_OPTS(wk_max_pool_opts, .padding = WK_DIMS(1), .dilation = WK_DIMS(4)));
    ASSERT_ERROR(WK_ERROR_SHAPE, "misses a whole window");
    wk_adaptive_avg_pool2d(x, WK_NO_DIMS);
    ASSERT_ERROR(WK_ERROR_ARGUMENT, "the output size has 0 numbers");
    wk_adaptive_max_pool2d(wk_ones(WK_DIMS(1, 2, 0, 3), NULL), WK_DIMS(1));
    ASSERT_ERROR(WK_ERROR_SHAPE, "may be empty only in its batch");
    wk_avg_pool2d(wk_to(x, WK_INT64), WK_DIMS(1), NULL);
    ASSERT_ERROR(WK_ERROR_DTYPE, "the input is int64");
}
