#include <math.h>

#include "samples/samples.h"

#define ATTEND(...) \
    wk_scaled_dot_product_attention(x[0], x[1], x[2], WK_OPTS(wk_attention_opts, __VA_ARGS__))

/* A mask that hides all of the first split and of the first query, and buries the second query. */
static wk_tensor *with_blind_spots(wk_tensor *mask)
{
    wk_tensor *copy = wk_clone(wk_detach(mask));
    wk_fill_(wk_narrow(copy, 1, 0, 100), -INFINITY);
    wk_fill_(wk_select(copy, 0, 0), -INFINITY);
    wk_fill_(wk_select(copy, 0, 1), wk_dtype_of(mask) == WK_FLOAT16 ? -INFINITY : -1e30);
    return copy;
}

SAMPLE_CALL(attention_tiles, ATTEND(.is_causal = false))
SAMPLE_CALL(attention_causal_tiles, ATTEND(.is_causal = true))
SAMPLE_CALL(attention_blind_spots, ATTEND(.attn_mask = with_blind_spots(x[3])))
SAMPLE_CALL(attention_decoding, ATTEND(.enable_gqa = true, .attn_mask = x[3]))

const sample large_attention_samples[] = {
    SAMPLE(attention_causal_tiles, "[2,150,32] [2,140,32] [2,140,32]"),
    SAMPLE(attention_tiles, "[2,20,64] [2,70,64] [2,70,38]"),
    SAMPLE_WITH(attention_tiles, "[17,256] [66,256] [66,150]", SAMPLE_FIXED_DTYPE),

    /* Enough heads for the large blocks. */
    SAMPLE_WITH(attention_causal_tiles, "[128,67,4] [128,67,4] [128,67,4]", SAMPLE_FIXED_DTYPE),
    SAMPLE_WITH(attention_tiles, "[256,35,4] [256,5,4] [256,5,66]", SAMPLE_FIXED_DTYPE),

    /* Splits of the keys, of the queries, and of both. */
    SAMPLE_WITH(attention_tiles, "[3,4] [4000,4] [4000,4]", SAMPLE_FIXED_DTYPE),
    SAMPLE(attention_tiles, "[2,300,8] [2,5,8] [2,5,6]"),
    SAMPLE(attention_causal_tiles, "[270,4] [270,4] [270,4]"),
    SAMPLE(attention_blind_spots, "[2,4,8] [2,400,8] [2,400,8] [4,400]"),
    SAMPLE(attention_decoding, "[2,4,1,8] [2,2,300,8] [2,2,300,8] bool[2,4,1,300]"),
    SAMPLE(attention_decoding, "[12,1,8] [2,70,8] [3,70,8] bool[70]"),
    {0},
};
