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

/* Each of the cache's heads, once for each query head of its group. */
static wk_tensor *repeat_heads(wk_tensor *cache, int64_t heads)
{
    return wk_repeat_interleave(wk_to(cache, WK_FLOAT64), wk_scalar_int(heads / wk_size(cache, 1)),
                                1);
}

LOOP_TEST(decoding_from_part_of_a_cache_follows_the_formula, 6)
{
    static const wk_dtype dtypes[] = {WK_FLOAT32, WK_FLOAT64, WK_FLOAT16};
    static const double tolerances[] = {1e-5, 1e-13, 2e-3};
    static const int64_t head_counts[][3] = {
        {9, 3, 3}, {8, 1, 1}, {12, 2, 3}, {4, 4, 2}, {40, 1, 1}};
    wk_set_num_threads(1 + _i / 3);
    for (int i = 0; i < 5; i++) {
        int64_t heads = head_counts[i][0], keys = 37 + 150 * i, width = i == 2 ? 20 : 64;
        const wk_tensor_opts *typed = WK_OPTS(wk_tensor_opts, .dtype = dtypes[_i % 3]);
        wk_tensor *query = wk_transpose(wk_randn(WK_DIMS(2, 1, heads, width), typed), 1, 2);
        wk_tensor *key =
            wk_narrow(wk_randn(WK_DIMS(2, head_counts[i][1], keys + 5, width), typed), 2, 0, keys);
        wk_tensor *value =
            wk_transpose(wk_randn(WK_DIMS(2, keys, head_counts[i][2], width), typed), 1, 2);
        wk_tensor *mask = wk_randn(WK_DIMS(i % 2 ? 1 : heads, 1, keys), NULL);
        wk_tensor *scores =
            wk_matmul(wk_to(query, WK_FLOAT64), wk_transpose(repeat_heads(key, heads), 2, 3));
        wk_tensor *weights = wk_softmax(wk_add_alpha(mask, scores, 0.125), -1);
        ASSERT_CLOSE(
            ATTEND(query, key, value, .attn_mask = mask, .scale = 0.125, .enable_gqa = true),
            wk_matmul(weights, repeat_heads(value, heads)), tolerances[_i % 3]);
    }
}
