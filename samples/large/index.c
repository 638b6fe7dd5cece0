#include "samples/samples.h"

static wk_tensor *channels_last(wk_tensor *x)
{
    return wk_permute(x, WK_DIMS(0, 3, 1, 2));
}

/* Most of the indices become 0, as one token can be most of a text. */
static wk_tensor *mostly_zero(wk_tensor *index)
{
    return wk_maximum(index, wk_scalar_int(0));
}

static wk_tensor *padded(wk_tensor *x, wk_dims amounts, wk_pad_mode mode)
{
    return wk_pad(x, amounts,
                  WK_OPTS(wk_pad_opts, .mode = mode, .value = mode == WK_PAD_CONSTANT ? 3 : 0));
}

SAMPLE_CALL(index_large_stack_of_many, wk_stack(wk_unbind(x[0], 0), 1))
SAMPLE_CALL(index_large_cat, wk_cat(WK_TENSORS(x[0], x[1], x[2]), 1))
SAMPLE_CALL(index_large_cat_of_images,
            wk_cat(WK_TENSORS(channels_last(x[0]), channels_last(x[1]), x[2]), 1))
SAMPLE_CALL(index_large_repeat, wk_repeat(x[0], WK_DIMS(3, 2, 1)))
SAMPLE_CALL(index_large_roll, wk_roll(x[0], WK_DIMS(-77, 3), WK_DIMS(0, 1)))
SAMPLE_CALL(index_large_triangle, wk_triu(x[0], -3))
SAMPLE_CALL(index_large_pad_constant,
            padded(channels_last(x[0]), WK_DIMS(2, -1, -2, 3), WK_PAD_CONSTANT))
SAMPLE_CALL(index_large_pad_reflect,
            padded(channels_last(x[0]), WK_DIMS(2, 3, -1, 4), WK_PAD_REFLECT))
SAMPLE_CALL(index_large_pad_replicate, padded(x[0], WK_DIMS(150, 90), WK_PAD_REPLICATE))
SAMPLE_CALL(index_large_embedding, wk_embedding(x[0], x[1], NULL))
SAMPLE_CALL(index_large_frequent_token, wk_embedding(mostly_zero(x[0]), x[1], NULL))
SAMPLE_CALL(index_large_select_last, wk_index_select(x[0], -1, x[1]))
SAMPLE_CALL(index_large_add, wk_index_add_(wk_clone(x[0]), 1, x[1], x[2]))
SAMPLE_CALL(index_large_copy, wk_index_copy_(wk_clone(x[0]), 0, x[1], x[2]))
SAMPLE_CALL(index_large_put, wk_index_put(x[0], WK_TENSORS(x[1]), x[2], false))
SAMPLE_CALL(index_large_scatter, wk_scatter(x[0], 1, x[1], x[2]))
SAMPLE_CALL(index_large_scatter_add, wk_scatter_add(x[0], 1, x[1], x[2]))
SAMPLE_CALL(index_large_scatter_add_rows,
            wk_scatter_add(x[0], 1, wk_expand(x[1], wk_shape(x[2])), x[2]))
SAMPLE_CALL(index_large_nonzero, wk_nonzero(x[0]))
SAMPLE_CALL(index_large_repeat_items, wk_repeat_interleave(x[0], x[1], 0))

/* Where many halves are added at one place, the CPU rounds each step and a device does not. */
const sample large_index_samples[] = {
    SAMPLE_WITH(index_large_stack_of_many, "[45,3,16]", SAMPLE_EVERY_FORM),
    SAMPLE_WITH(index_large_cat, "[40,64] [40,0] [40,48]", SAMPLE_EVERY_FORM),
    SAMPLE(index_large_cat, "[3,41,7] [3,2,7] [3,90,7]"),
    SAMPLE(index_large_cat, "[2,2,3,2,3,2] [2,1,3,2,3,2] [2,3,3,2,3,2]"),
    SAMPLE(index_large_cat_of_images, "[2,9,7,16] [2,9,7,6] [2,2,9,7]"),
    SAMPLE(index_large_repeat, "[37,8]"),
    SAMPLE_WITH(index_large_roll, "[31,5,16]", SAMPLE_EVERY_FORM),
    SAMPLE(index_large_triangle, "[3,33,29]"),
    SAMPLE_WITH(index_large_pad_constant, "[2,9,7,16]", SAMPLE_EVERY_FORM),
    SAMPLE(index_large_pad_reflect, "[2,9,11,8]"),
    SAMPLE_WITH(index_large_pad_replicate, "[2,3,70]", SAMPLE_FIXED_DTYPE),
    SAMPLE(index_large_embedding, "int64[7,90]:0..4999 [5000,16]"),
    SAMPLE(index_large_embedding, "int64[5000]:0..19999 [20000,3]"),
    SAMPLE_WITH(index_large_frequent_token, "int64[3,1000]:-900..99 [100,8]", SAMPLE_FIXED_DTYPE),
    SAMPLE_WITH(index_large_frequent_token, "int64[90001]:-999..99 [100,1]", SAMPLE_FIXED_DTYPE),
    SAMPLE(index_large_select_last, "[5,700] int64[300]:0..699"),
    SAMPLE_WITH(index_large_add, "[2,300,8] int64[100]:0..299 [2,100,8]", SAMPLE_EVERY_FORM),
    SAMPLE_WITH(index_large_add, "[2,3,8] int64[500]:0..2 [2,500,8]",
                SAMPLE_FIXED_DTYPE | SAMPLE_EVERY_FORM),
    SAMPLE(index_large_add, "int32[3,4] int64[300]:0..3 int32[3,300]"),
    SAMPLE(index_large_add, "bool[3,99] int64[70]:0..98 bool[3,70]"),
    SAMPLE(index_large_scatter_add, "int16[4100,3] int64[4100,9]:0..2 int16[4100,9]"),
    SAMPLE_WITH(index_large_copy, "[40,8] int64[600]:0..39 [600,8]", SAMPLE_EVERY_FORM),
    SAMPLE(index_large_put, "[40,3] int64[20,30]:-40..39 [20,30,3]"),
    SAMPLE(index_large_scatter, "[5,9,3] int64[4,70,3]:0..8 [5,70,3]"),
    SAMPLE(index_large_scatter_add, "[9,900] int64[9,300]:0..899 [9,300]"),
    SAMPLE_WITH(index_large_scatter_add_rows, "[3,4,12] int64[3,200,1]:0..3 [3,200,12]",
                SAMPLE_FIXED_DTYPE),
    SAMPLE(index_large_nonzero, "bool[7,33,41]"),
    SAMPLE(index_large_repeat_items, "[700,2] int64[700]:0..3"),
    {0},
};
