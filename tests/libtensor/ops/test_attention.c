#include "tests/support/test.h"

#define ATTEND(query, key, value, ...) \
    wk_scaled_dot_product_attention(query, key, value, WK_OPTS(wk_attention_opts, __VA_ARGS__))

TEST(attention_names_what_is_wrong)
{
    wk_tensor *x = wk_zeros(WK_DIMS(4, 2, 3), NULL);
    wk_scaled_dot_product_attention(x, wk_zeros(WK_DIMS(4, 2, 5), NULL), x, NULL);
    ASSERT_ERROR(WK_ERROR_SHAPE, "the query [4, 2, 3] and the key [4, 2, 5] differ");
    wk_scaled_dot_product_attention(x, x, wk_zeros(WK_DIMS(4, 5, 3), NULL), NULL);
    ASSERT_ERROR(WK_ERROR_SHAPE, "the key [4, 2, 3] and the value [4, 5, 3] differ in length");
    wk_tensor *three = wk_zeros(WK_DIMS(3, 2, 3), NULL);
    wk_scaled_dot_product_attention(x, three, x, NULL);
    ASSERT_ERROR(WK_ERROR_SHAPE, "the key [3, 2, 3] do not broadcast with [4]");
    ATTEND(x, x, three, .enable_gqa = true);
    ASSERT_ERROR(WK_ERROR_SHAPE, "the 3 heads of the value [3, 2, 3] do not divide the query's 4");
    ATTEND(x, x, x, .attn_mask = x);
    ASSERT_ERROR(WK_ERROR_SHAPE, "the mask [4, 2, 3] does not broadcast to the scores [4, 2, 2]");
    ATTEND(x, x, x, .attn_mask = INTEGERS(WK_DIMS(2), 1, 0));
    ASSERT_ERROR(WK_ERROR_DTYPE, "the mask is int64");
    ATTEND(x, x, x, .dropout_p = -0.5);
    ASSERT_ERROR(WK_ERROR_ARGUMENT, "-0.5");
}

TEST(a_query_that_sees_no_key_gives_zero)
{
    wk_tensor *x = FLOATS(WK_DIMS(2, 1), 3, 5);
    wk_tensor *mask = wk_to(INTEGERS(WK_DIMS(2, 2), 0, 0, 0, 1), WK_BOOL);
    ASSERT_VALUES(ATTEND(x, x, x, .attn_mask = mask), 0, 5);
    ASSERT_VALUES(ATTEND(x, x, x, .attn_mask = mask, .dropout_p = 1e-12), 0, 5);
}

TEST(dropout_drops_weights_and_scales_the_rest)
{
    wk_tensor *query = wk_zeros(WK_DIMS(1000, 1), NULL), *one = FLOATS(WK_DIMS(1, 1), 1);
    const double *values = values_of(ATTEND(query, one, one, .dropout_p = 0.75));
    int kept = 0;
    for (int i = 0; i < 1000; i++) {
        ck_assert(values[i] == 0 || values[i] == 4);
        kept += values[i] == 4;
    }
    ck_assert(kept > 180 && kept < 320);
}

TEST(heads_merge_again_with_no_copy)
{
    wk_tensor *x = wk_transpose(wk_zeros(WK_DIMS(2, 5, 3, 4), NULL), 1, 2);
    ck_assert(wk_is_contiguous(wk_transpose(ATTEND(x, x, x, .is_causal = true), 1, 2)));
}

TEST(threads_do_not_change_attention_or_its_gradient)
{
    wk_tensor *x = wk_randn(WK_DIMS(5, 150, 24), WK_OPTS(wk_tensor_opts, .requires_grad = true));
    wk_tensor *results[2], *grads[2];
    for (int i = 0; i < 2; i++) {
        wk_set_num_threads(1 + 2 * i);
        wk_tensor *own = wk_requires_grad_(wk_detach(x), true);
        results[i] = ATTEND(own, own, own, .is_causal = true);
        wk_backward(wk_sum(wk_mul(results[i], results[i]), WK_NO_DIMS, false));
        grads[i] = wk_grad(own);
    }
    ASSERT_CLOSE(results[1], results[0], 0);
    ASSERT_CLOSE(grads[1], grads[0], 0);
}
