#include <math.h>

#include "tests/support/test.h"

TEST(nan_sorts_as_the_largest_and_zeros_as_equal)
{
    wk_tensor *x = FLOATS(WK_DIMS(6), 0, -NAN, INFINITY, -0.0, NAN, -1);
    ASSERT_VALUES(wk_argsort(x, 0, false), 5, 0, 3, 2, 1, 4);
    ASSERT_VALUES(wk_argsort(x, 0, true), 1, 4, 2, 0, 3, 5);
}

TEST(the_best_k_of_a_long_line_keep_equal_elements_in_order)
{
    enum {
        LENGTH = 700
    };
    wk_seed(1);
    for (int levels = 1; levels < 2000; levels *= 12) {
        wk_tensor *x = wk_randint(0, levels, WK_DIMS(LENGTH), NULL);
        double *values = values_of(x), order[LENGTH];
        for (int level = 0, count = 0; level < levels; level++) {
            for (int i = 0; i < LENGTH; i++) {
                if (values[i] == level)
                    order[count++] = i;
            }
        }
        for (int k = 19; k < LENGTH; k *= 3)
            ASSERT_CLOSE(wk_topk(x, k, 0, false).indices, tensor_of(WK_INT64, WK_DIMS(k), order, k),
                         0);
    }
}

TEST(each_nan_is_unique)
{
    wk_unique_result result = wk_unique(FLOATS(WK_DIMS(5), NAN, 1, NAN, -0.0, 0));
    ASSERT_VALUES(result.inverse, 2, 1, 3, 0, 0);
    ASSERT_VALUES(result.counts, 2, 1, 1, 1);
}

TEST(a_k_out_of_range_is_named)
{
    ck_assert_ptr_null(wk_topk(wk_zeros(WK_DIMS(2, 3), NULL), 4, -1, true).values);
    ASSERT_ERROR(WK_ERROR_INDEX,
                 "wk_topk: k is 4, out of range for dimension 1 of the input [2, 3]");
}

TEST(no_rows_take_no_time_however_wide_they_are)
{
    wk_tensor *x = wk_zeros(WK_DIMS(0, INT64_C(1) << 40), NULL);
    ASSERT_SHAPE(wk_unique_dim(x, 0).values, wk_shape(x));
}
