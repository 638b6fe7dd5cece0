#include <math.h>

#include "samples/samples.h"

#define ATTEND(...) \
    wk_scaled_dot_product_attention(x[0], x[1], x[2], WK_OPTS(wk_attention_opts, __VA_ARGS__))

static wk_tensor *split_heads(wk_tensor *x)
{
    return wk_transpose(x, 1, 2);
}

/* The first query sees no key. */
static wk_tensor *without_first_row(wk_tensor *mask)
{
    wk_tensor *first = wk_slice(mask, 0, 0, 1, 1);
    return wk_slice_scatter(mask, wk_add(first, wk_scalar(-INFINITY)), 0, 0, 1, 1);
}

SAMPLE_CALL(attention, wk_scaled_dot_product_attention(x[0], x[1], x[2], NULL))
SAMPLE_CALL(attention_causal, ATTEND(.is_causal = true, .scale = 0.3))
SAMPLE_CALL(attention_masked, ATTEND(.attn_mask = x[3]))
SAMPLE_CALL(attention_masked_causal, ATTEND(.attn_mask = x[3], .is_causal = true, .scale = -0.5))
SAMPLE_CALL(attention_blind_row, ATTEND(.attn_mask = without_first_row(x[3])))
SAMPLE_CALL(attention_grouped, ATTEND(.enable_gqa = true, .is_causal = true))
SAMPLE_CALL(attention_dropout,
            ATTEND(.dropout_p = 0.25, .attn_mask = x[3], .is_causal = true, .enable_gqa = true))
SAMPLE_CALL(attention_split_heads,
            wk_scaled_dot_product_attention(split_heads(x[0]), split_heads(x[1]), split_heads(x[2]),
                                            WK_OPTS(wk_attention_opts, .is_causal = true)))

const sample attention_samples[] = {
    SAMPLE(attention, "[n,3] [m,3] [m,2]"),
    SAMPLE(attention, "[n,2,2,3] [n,2,m,3] [n,2,m,2]"),
    SAMPLE(attention, "[1,2,3] [n,1,m,3] [2,m,2]"),
    SAMPLE(attention, "[1,33] [5,33] [5,16]"),
    SAMPLE(attention, "[1,2,n,m] [1,2,3,m] [1,2,3,m]"),
    SAMPLE(attention_causal, "[1,2,n,3] [1,2,m,3] [1,2,m,3]"),
    SAMPLE(attention_causal, "[35,2] [35,2] [35,1]"),
    SAMPLE(attention_masked, "[n,2,m,2] [n,2,3,2] [n,2,3,2] bool[n,1,m,3]"),
    SAMPLE(attention_masked, "[n,2,2,2] [n,2,m,2] [n,2,m,2] [n,1,1,m]"),
    SAMPLE(attention_masked_causal, "[2,m,3] [2,m,3] [2,m,2] bool[m]"),
    SAMPLE(attention_blind_row, "[1,2,4,3] [1,2,m,3] [1,2,m,2] [4,m]"),
    SAMPLE(attention_grouped, "[n,4,m,2] [n,2,m,2] [n,2,m,2]"),
    SAMPLE(attention_grouped, "[6,n,2] [2,m,2] [3,m,2]"),
    SAMPLE(attention_grouped, "[2,n,3,2] [2,1,m,2] [2,n,m,2]"),
    SAMPLE(attention_split_heads, "[n,m,2,2] [n,m,2,2] [n,m,2,2]"),
    SAMPLE_WITH(attention_dropout, "[n,4,m,3] [n,2,m,3] [n,2,m,2] bool[m,m]",
                SAMPLE_RANDOM | SAMPLE_NO_GRADIENT),
    {0},
};
