#include <math.h>

#include "tests/support/test.h"

TEST(nan_sorts_as_the_largest_and_zeros_as_equal)
{
    wk_tensor *x = FLOATS(WK_DIMS(6), 0, -NAN, INFINITY, -0.0, NAN, -1);
    ASSERT_VALUES(wk_argsort(x, 0, false), 5, 0, 3, 2, 1, 4);
    ASSERT_VALUES(wk_argsort(x, 0, true), 1, 4, 2, 0, 3, 5);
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
