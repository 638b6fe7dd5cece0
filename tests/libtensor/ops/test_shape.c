#include "tests/support/test.h"

TEST(splits_share_their_elements_and_copies_do_not)
{
    wk_tensor *x = wk_arange(0, 4, 1, NULL);
    wk_fill_(wk_tensor_at(wk_split(x, 3, 0), 1), 9);
    wk_fill_(wk_tensor_at(wk_unbind(x, 0), 0), 8);
    wk_zero_(wk_tensor_at(wk_split_copy(x, 4, 0), 0));
    wk_zero_(wk_cat(WK_TENSORS(x), 0));
    wk_zero_(wk_repeat(x, WK_DIMS(1)));
    wk_zero_(wk_repeat_interleave(x, wk_scalar_int(1), 0));
    wk_zero_(wk_pixel_shuffle(wk_reshape(x, WK_DIMS(4, 1, 1)), 2));
    wk_zero_(wk_pad(x, WK_DIMS(0, 0), NULL));
    ASSERT_VALUES(x, 8, 1, 2, 9);
}

/* With a gradient of the whole size for each item, this would move some 40 GB. */
TEST(the_backward_pass_of_unbind_takes_linear_time)
{
    wk_tensor *x = wk_zeros(WK_DIMS(20000, 25), WK_OPTS(wk_tensor_opts, .requires_grad = true));
    wk_backward(wk_sum(wk_stack(wk_unbind(x, 0), 1), WK_NO_DIMS, false));
    ASSERT_CLOSE(wk_grad(x), wk_ones_like(x, NULL), 0);
}

TEST(sizes_that_do_not_fit_are_named)
{
    wk_tensor *x = wk_zeros(WK_DIMS(2, 3), NULL);
    wk_cat(WK_TENSORS(x, wk_t(x)), 0);
    ASSERT_ERROR(WK_ERROR_SHAPE, "wk_cat: [2, 3] and [3, 2] cannot be joined along dimension 0");
    wk_stack((wk_tensors){0}, 0);
    ASSERT_ERROR(WK_ERROR_ARGUMENT, "a list of 0 tensors");
    wk_split_with_sizes(x, WK_DIMS(1, 1), 1);
    ASSERT_ERROR(WK_ERROR_SHAPE, "the sizes [1, 1] do not make up dimension 1, of size 3");
    wk_pad(x, WK_DIMS(3, 0), WK_OPTS(wk_pad_opts, .mode = WK_PAD_REFLECT));
    ASSERT_ERROR(WK_ERROR_SHAPE, "too short for reflect padding by 3");
    wk_arange(0, 1, -1, NULL);
    ASSERT_ERROR(WK_ERROR_ARGUMENT, "steps of -1 do not lead from 0 to 1");
    wk_fill_(wk_unfold(x, 1, 2, 1), 1);
    ASSERT_ERROR(WK_ERROR_ARGUMENT, "share memory");
}

TEST(extreme_arguments_do_not_overflow)
{
    wk_tensor *x = FLOATS(WK_DIMS(1, 3), 1, 2, 3);
    ASSERT_VALUES(wk_tril(x, INT64_MAX), 1, 2, 3);
    ASSERT_VALUES(wk_roll(x, WK_DIMS(INT64_MIN), WK_DIMS(1)), 3, 1, 2);
    ASSERT_SHAPE(wk_diagonal(x, INT64_MIN, 0, 1), WK_DIMS(0));
    wk_repeat(x, WK_DIMS(1, INT64_MAX));
    ASSERT_ERROR(WK_ERROR_MEMORY, "overflows");
    wk_pad(x, WK_DIMS(INT64_MAX, INT64_MAX), NULL);
    ASSERT_ERROR(WK_ERROR_SHAPE, "cannot be padded");
}

TEST(threads_join_the_channels_of_their_own_rows)
{
    wk_set_num_threads(2);
    wk_tensor *pixels = wk_reshape(wk_arange(0, 31 * 29 * 40, 1, NULL), WK_DIMS(1, 31, 29, 40));
    wk_tensor *x = wk_permute(pixels, WK_DIMS(0, 3, 1, 2));
    wk_tensors parts =
        WK_TENSORS(wk_slice(x, 1, 0, 3, 1), wk_slice(x, 1, 3, 3, 1),
                   wk_contiguous(wk_slice(x, 1, 3, 10, 1)), wk_slice(x, 1, 10, 40, 1));
    ASSERT_CLOSE(wk_cat(parts, 1), x, 0);
    ASSERT_CLOSE(wk_cat(wk_chunk(pixels, 3, 3), 3), pixels, 0);
}
