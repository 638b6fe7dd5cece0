#include "tests/support/test.h"

#define TRAINING WK_OPTS(wk_batch_norm_opts, .training = true)

TEST(training_moves_the_running_statistics_and_records_nothing_for_them)
{
    wk_tensor *x = wk_requires_grad_(FLOATS(WK_DIMS(3, 1), 1, 3, 5), true);
    wk_tensor *mean = wk_zeros(WK_DIMS(1), NULL), *variance = wk_ones(WK_DIMS(1), NULL);
    ck_assert(wk_requires_grad(wk_batch_norm(x, mean, variance, NULL, NULL, TRAINING)));
    ASSERT_VALUES(mean, 0.3);
    ASSERT_VALUES(variance, 1.3);
    ck_assert(!wk_requires_grad(mean) && !wk_requires_grad(variance) && wk_is_grad_enabled());
}

TEST(an_empty_batch_leaves_the_running_statistics)
{
    wk_tensor *x = wk_ones(WK_DIMS(0, 1), NULL);
    wk_tensor *mean = FLOATS(WK_DIMS(1), 2), *variance = FLOATS(WK_DIMS(1), 3);
    wk_tensor *weight = wk_requires_grad_(FLOATS(WK_DIMS(1), 4), true);
    wk_backward(
        wk_sum(wk_batch_norm(x, mean, variance, weight, NULL, TRAINING), WK_NO_DIMS, false));
    ASSERT_VALUES(mean, 2);
    ASSERT_VALUES(variance, 3);
    ASSERT_VALUES(wk_grad(weight), 0);
}

TEST(bad_operands_are_named)
{
    wk_tensor *x = wk_ones(WK_DIMS(1, 4), NULL), *four = wk_ones(WK_DIMS(4), NULL);
    wk_batch_norm(x, NULL, NULL, NULL, NULL, TRAINING);
    ASSERT_ERROR(WK_ERROR_SHAPE,
                 "wk_batch_norm: the input [1, 4] has one value for each statistic");
    wk_batch_norm(x, NULL, NULL, NULL, NULL, NULL);
    ASSERT_ERROR(WK_ERROR_ARGUMENT, "running_mean");
    wk_batch_norm(x, four, NULL, NULL, NULL, NULL);
    ASSERT_ERROR(WK_ERROR_ARGUMENT, "must be given together");
    wk_batch_norm(x, four, four, x, NULL, NULL);
    ASSERT_ERROR(WK_ERROR_SHAPE, "the weight has the shape [1, 4], where [4] is expected");
    wk_group_norm(x, 3, NULL, NULL, NULL);
    ASSERT_ERROR(WK_ERROR_SHAPE, "the 4 channels of the input [1, 4] do not divide into 3 groups");
    wk_layer_norm(x, WK_DIMS(5), NULL, NULL, NULL);
    ASSERT_ERROR(WK_ERROR_SHAPE, "the input [1, 4] does not end in the normalized shape [5]");
    wk_rms_norm(x, WK_DIMS(4), wk_to(four, WK_FLOAT64), NULL);
    ASSERT_ERROR(WK_ERROR_DTYPE, "the weight is float64, but the input is float32");
}
