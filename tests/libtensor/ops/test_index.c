#include "tests/support/test.h"

TEST(an_index_out_of_range_is_named)
{
    wk_tensor *x = wk_zeros(WK_DIMS(2, 3), NULL);
    wk_index_select(x, 1, INTEGERS(WK_DIMS(2), 0, 3));
    ASSERT_ERROR(WK_ERROR_INDEX,
                 "wk_index_select: index 3 is out of range for dimension 1, of size 3");
    wk_embedding(INTEGERS(WK_DIMS(1), -1), x, NULL);
    ASSERT_ERROR(WK_ERROR_INDEX, "wk_embedding: index -1");
    wk_index(x, WK_TENSORS(INTEGERS(WK_DIMS(1), 0), INTEGERS(WK_DIMS(1), -4)));
    ASSERT_ERROR(WK_ERROR_INDEX, "index -4 is out of range for dimension 1");
    wk_one_hot(INTEGERS(WK_DIMS(1), 5), 5);
    ASSERT_ERROR(WK_ERROR_INDEX, "wk_one_hot: index 5");
    wk_gather(x, 0, x);
    ASSERT_ERROR(WK_ERROR_DTYPE, "the index is float32");
}

TEST(a_failed_write_changes_nothing)
{
    wk_tensor *x = FLOATS(WK_DIMS(3), 1, 2, 3);
    wk_tensor *index = INTEGERS(WK_DIMS(2), 0, 7);
    wk_tensor *source = FLOATS(WK_DIMS(2), 8, 9);
    wk_index_add_(x, 0, index, source);
    ASSERT_ERROR(WK_ERROR_INDEX, "index 7");
    wk_scatter_(x, 0, index, source);
    ASSERT_ERROR(WK_ERROR_INDEX, "index 7");
    wk_index_put_(x, WK_TENSORS(index), source, false);
    ASSERT_ERROR(WK_ERROR_INDEX, "index 7");
    ASSERT_VALUES(x, 1, 2, 3);
}

TEST(the_target_may_be_its_own_source_and_index)
{
    wk_tensor *x = INTEGERS(WK_DIMS(3), 1, 2, 0);
    ASSERT_VALUES(wk_scatter_(x, 0, x, x), 0, 1, 2);
    ASSERT_VALUES(wk_index_copy_(x, 0, INTEGERS(WK_DIMS(3), 1, 2, 0), x), 2, 0, 1);
}

TEST(a_source_larger_than_the_index_gets_zeros_where_it_was_not_used)
{
    wk_tensor *source = wk_ones(WK_DIMS(2, 2), WK_OPTS(wk_tensor_opts, .requires_grad = true));
    wk_tensor *result =
        wk_scatter(wk_zeros(WK_DIMS(2, 2), NULL), 1, INTEGERS(WK_DIMS(1, 1), 1), source);
    wk_backward(wk_sum(result, WK_NO_DIMS, false));
    ASSERT_VALUES(wk_grad(source), 1, 0, 0, 0);
}

static wk_tensor *move_many_elements(void)
{
    wk_seed(1);
    wk_tensor *source = wk_randn(WK_DIMS(1000, 130), NULL);
    wk_tensor *rows = wk_randint(0, 9, WK_DIMS(1000), NULL);
    wk_tensor *sums = wk_index_add(wk_zeros(WK_DIMS(9, 130), NULL), 0, rows, source);
    wk_tensor *spread =
        wk_scatter_add(source, 1, wk_randint(0, 130, WK_DIMS(1000, 130), NULL), source);
    return wk_cat(WK_TENSORS(wk_t(wk_embedding(rows, sums, NULL)), wk_tril(wk_t(spread), 3)), 0);
}

TEST(threads_do_not_change_the_bits)
{
    wk_set_num_threads(1);
    wk_tensor *alone = move_many_elements();
    wk_set_num_threads(3);
    ASSERT_CLOSE(move_many_elements(), alone, 0);
}
