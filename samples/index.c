#include "samples/samples.h"

static wk_tensor *distinct(void)
{
    return wk_from_array((int64_t[]){4, 0, 2}, WK_INT64, WK_DIMS(3), ON_SAMPLE_DEVICE);
}

SAMPLE_CALL(index_select, wk_index_select(x[0], 1, x[1]))
SAMPLE_CALL(index_select_last, wk_index_select(x[0], -1, x[1]))
SAMPLE_CALL(index_copy, wk_index_copy(x[0], 1, distinct(), x[1]))
SAMPLE_CALL(index_copy_in_place, wk_index_copy_(wk_clone(x[0]), 0, distinct(), x[1]))
SAMPLE_CALL(index_add, wk_index_add(x[0], 0, x[1], x[2]))
SAMPLE_CALL(index_add_in_place, wk_index_add_(wk_clone(x[0]), 1, x[1], x[2]))
SAMPLE_CALL(index_gather, wk_gather(x[0], 1, x[1]))
SAMPLE_CALL(index_scatter, wk_scatter(x[0], 1, x[1], x[2]))
SAMPLE_CALL(index_scatter_number, wk_scatter_(wk_clone(x[0]), 0, x[1], wk_scalar(2.5)))
SAMPLE_CALL(index_scatter_add, wk_scatter_add(x[0], 1, x[1], x[2]))
SAMPLE_CALL(index_scatter_add_part, wk_scatter_add_(wk_clone(x[0]), 0, x[1], x[2]))
SAMPLE_CALL(index_adjacent, wk_index(x[0], WK_TENSORS(NULL, x[1], x[2])))
SAMPLE_CALL(index_apart, wk_index(x[0], WK_TENSORS(x[1], NULL, x[2])))
SAMPLE_CALL(index_by_mask, wk_index(x[0], WK_TENSORS(x[1])))
SAMPLE_CALL(index_put, wk_index_put(x[0], WK_TENSORS(NULL, distinct()), x[1], false))
SAMPLE_CALL(index_put_accumulating, wk_index_put(x[0], WK_TENSORS(x[1], NULL, x[2]), x[3], true))
SAMPLE_CALL(index_put_by_mask, wk_index_put_(wk_clone(x[0]), WK_TENSORS(x[1]), x[2], false))
SAMPLE_CALL(index_masked_select, wk_masked_select(x[0], x[1]))
SAMPLE_CALL(index_nonzero, wk_nonzero(x[0]))
SAMPLE_CALL(index_embedding, wk_embedding(x[0], x[1], NULL))
SAMPLE_CALL(index_embedding_with_options,
            wk_embedding(x[0], x[1],
                         WK_OPTS(wk_embedding_opts, .padding_idx = -2, .scale_grad_by_freq = true)))
SAMPLE_CALL(index_add_bools, wk_index_add(x[0], 1, x[1], x[2]))
SAMPLE_CALL(index_put_at_a_grid, wk_index_put(x[0], WK_TENSORS(x[1], x[2]), x[3], true))
SAMPLE_CALL(index_put_at_one_place, wk_index_put(x[0], WK_TENSORS(NULL, x[1]), wk_scalar(7), false))
SAMPLE_CALL(index_put_by_empty_mask,
            wk_index_put(x[0],
                         WK_TENSORS(NULL, wk_zeros(WK_DIMS(4),
                                                   WK_OPTS(wk_tensor_opts, .device = sample_device,
                                                           .dtype = WK_BOOL))),
                         x[1], true))
SAMPLE_CALL(index_nonzero_of_one_value, wk_nonzero(x[0]))

const sample index_samples[] = {
    SAMPLE(index_select, "[n,5,3] int64[m]"),
    SAMPLE(index_select_last, "[n,5] int32[7]"),
    SAMPLE(index_copy, "[n,5,2] [n,3,2]"),
    SAMPLE(index_copy_in_place, "[5,n] [3,n]"),
    SAMPLE(index_add, "[5,n] int64[m] [m,n]"),
    SAMPLE(index_add_in_place, "[n,5] int64[7] [n,7]"),
    SAMPLE(index_gather, "[n,5,3] int64[n,m,2]"),
    SAMPLE(index_scatter, "[n,5] int64[n,1] [n,1]"),
    SAMPLE(index_scatter_number, "[5,n] int64[3,n]"),
    SAMPLE(index_scatter_add, "[n,5] int64[n,m] [n,m]"),
    SAMPLE(index_scatter_add_part, "[5,4] int64[n,3] [n,5]"),
    SAMPLE(index_adjacent, "[n,5,3,2] int64[m,1]:-5..4 int64[2]:-3..2"),
    SAMPLE(index_apart, "[5,n,5] int64[m] int64[]"),
    SAMPLE(index_by_mask, "[n,4,2] bool[n,4]"),
    SAMPLE(index_put, "[n,5,2] [3,1]"),
    SAMPLE(index_put_accumulating, "[5,n,5] int64[m] int64[m] [m,n]"),
    SAMPLE(index_put_by_mask, "[n,4] bool[n,4] []"),
    SAMPLE(index_masked_select, "[n,m] bool[m]"),
    SAMPLE(index_nonzero, "int64[n,m]:0..1"),
    SAMPLE(index_embedding, "int64[n,m] [5,3]"),
    SAMPLE_WITH(index_embedding_with_options, "int64[n,m] [5,3]", SAMPLE_NO_GRADIENT),
    SAMPLE(index_add_bools, "bool[n,5] int64[m] bool[n,m]"),
    SAMPLE(index_put_at_a_grid, "[5,5,n] int64[m,1] int64[2] [n]"),
    SAMPLE(index_put_at_one_place, "[n,5] int64[]"),
    SAMPLE(index_put_by_empty_mask, "[n,4] []"),
    SAMPLE(index_nonzero_of_one_value, "[]"),
    {0},
};
