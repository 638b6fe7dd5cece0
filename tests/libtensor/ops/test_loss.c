#include <math.h>

#include "tests/support/test.h"

TEST(a_label_out_of_range_is_named)
{
    wk_tensor *x = wk_zeros(WK_DIMS(2, 3), NULL);
    ck_assert_ptr_null(wk_cross_entropy(x, INTEGERS(WK_DIMS(2), 0, 3), NULL));
    ASSERT_ERROR(WK_ERROR_INDEX,
                 "wk_cross_entropy: the label 3 at position 1 is out of range for 3");
    ck_assert_ptr_null(wk_nll_loss(x, INTEGERS(WK_DIMS(2), -1, 0), NULL));
    ASSERT_ERROR(WK_ERROR_INDEX, "wk_nll_loss: the label -1");
}

TEST(bad_targets_and_options_are_named)
{
    wk_tensor *x = wk_zeros(WK_DIMS(2, 3), NULL), *labels = INTEGERS(WK_DIMS(2), 0, 1);
    ck_assert_ptr_null(wk_cross_entropy(x, wk_unsqueeze(labels, 1), NULL));
    ASSERT_ERROR(WK_ERROR_SHAPE, "needs labels of shape [2], but the target is [2, 1]");
    ck_assert_ptr_null(wk_cross_entropy(x, wk_to(labels, WK_FLOAT32), NULL));
    ASSERT_ERROR(WK_ERROR_DTYPE, "the target is float32; it must be int64");
    ck_assert_ptr_null(
        wk_cross_entropy(x, labels, WK_OPTS(wk_cross_entropy_opts, .label_smoothing = 2)));
    ASSERT_ERROR(WK_ERROR_ARGUMENT, "label_smoothing is 2");
    wk_tensor *weight = wk_ones(WK_DIMS(3), WK_OPTS(wk_tensor_opts, .requires_grad = true));
    ck_assert_ptr_null(wk_nll_loss(x, labels, WK_OPTS(wk_nll_loss_opts, .weight = weight)));
    ASSERT_ERROR(WK_ERROR_AUTOGRAD, "the class weights cannot get a gradient");
    ck_assert_ptr_null(
        wk_mse_loss(x, x, WK_OPTS(wk_loss_opts, .reduction = WK_REDUCTION_BATCHMEAN)));
    ASSERT_ERROR(WK_ERROR_ARGUMENT, "for wk_kl_div alone");
    ck_assert_ptr_null(wk_binary_cross_entropy(wk_full(WK_DIMS(2, 3), 1.5, NULL), x, NULL));
    ASSERT_ERROR(WK_ERROR_ARGUMENT, "the input holds 1.5, outside the range from 0 to 1");
}

TEST(a_target_of_zero_adds_nothing_to_the_divergence)
{
    wk_tensor *x = FLOATS(WK_DIMS(2), log(0.25), log(0.75));
    ASSERT_VALUES(wk_kl_div(x, FLOATS(WK_DIMS(2), 1, 0),
                            WK_OPTS(wk_kl_div_opts, .reduction = WK_REDUCTION_NONE)),
                  log(4), 0);
}

static wk_tensor *ctc_of_two_frames(wk_tensor *targets, int frames, int length)
{
    return wk_ctc_loss(wk_full(WK_DIMS(2, 2), log(0.5), NULL), targets, wk_scalar_int(frames),
                       wk_scalar_int(length), NULL);
}

TEST(ctc_sums_over_the_alignments)
{
    ASSERT_VALUES(ctc_of_two_frames(INTEGERS(WK_DIMS(1), 1), 2, 1), -log(0.75));
    ck_assert(wk_item(ctc_of_two_frames(INTEGERS(WK_DIMS(2), 1, 1), 2, 2)) == INFINITY);
}

TEST(bad_ctc_targets_are_named)
{
    ck_assert_ptr_null(ctc_of_two_frames(INTEGERS(WK_DIMS(1), 2), 2, 1));
    ASSERT_ERROR(WK_ERROR_INDEX, "the label 2 of sequence 0 is out of range for 2 classes");
    ck_assert_ptr_null(ctc_of_two_frames(INTEGERS(WK_DIMS(1), 1), 3, 1));
    ASSERT_ERROR(WK_ERROR_SHAPE, "the input length 3 of sequence 0");
    ck_assert_ptr_null(ctc_of_two_frames(INTEGERS(WK_DIMS(1), 1), 2, 2));
    ASSERT_ERROR(WK_ERROR_SHAPE, "the target length 2 of sequence 0");
    ck_assert_ptr_null(ctc_of_two_frames(INTEGERS(WK_DIMS(2), 1, 1), 2, 1));
    ASSERT_ERROR(WK_ERROR_SHAPE, "the target lengths add up to 1");
}

TEST(a_target_does_not_broadcast_unless_it_is_a_scalar)
{
    wk_tensor *column = FLOATS(WK_DIMS(2, 1), 1, 3), *row = FLOATS(WK_DIMS(2), 1, 3);
    wk_mse_loss(column, row, NULL);
    ASSERT_ERROR(WK_ERROR_SHAPE, "the input is [2, 1], but the target is [2]; give them one shape");
    wk_l1_loss(row, column, NULL);
    ASSERT_ERROR(WK_ERROR_SHAPE, "the target is [2, 1]");
    wk_smooth_l1_loss(wk_ones(WK_DIMS(2, 2), NULL), column, NULL);
    ASSERT_ERROR(WK_ERROR_SHAPE, "the target is [2, 1]");
    wk_huber_loss(wk_scalar(1), row, NULL);
    ASSERT_ERROR(WK_ERROR_SHAPE, "the target is [2]");
    wk_kl_div(column, row, NULL);
    ASSERT_ERROR(WK_ERROR_SHAPE, "the target is [2]");
    ASSERT_VALUES(wk_mse_loss(column, wk_scalar(1), NULL), 2);
}
