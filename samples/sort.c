#include "samples/samples.h"

SAMPLE_CALL(sort_ascending, wk_sort(x[0], -1, false).values)
SAMPLE_CALL(sort_descending, wk_sort(x[0], 0, true).values)
SAMPLE_CALL(argsort, wk_argsort(x[0], 1, true))
SAMPLE_CALL(topk_largest, wk_topk(x[0], 3, 1, true).values)
SAMPLE_CALL(topk_smallest, wk_topk(x[0], 2, 0, false).indices)
SAMPLE_CALL(
    topk_half,
    wk_topk_dynamic(x[0], wk_floor_divide(wk_size_of(x[0], 1), wk_scalar_int(2)), 1, true).values)
SAMPLE_CALL(unique_values, wk_unique(x[0]).values)
SAMPLE_CALL(unique_inverse, wk_unique(x[0]).inverse)
SAMPLE_CALL(unique_row_counts, wk_unique_dim(x[0], 0).counts)

const sample sort_samples[] = {
    SAMPLE(sort_ascending, "[n,43]"),
    SAMPLE(sort_ascending, "[]"),
    SAMPLE(sort_descending, "[n,m]"),
    SAMPLE(argsort, "int64[n,m]"),
    SAMPLE(topk_largest, "[n,19,2]"),
    SAMPLE(topk_smallest, "[5,n]"),
    SAMPLE(topk_half, "[n,m]"),
    SAMPLE_WITH(unique_values, "[n,3]", SAMPLE_NO_GRADIENT),
    SAMPLE(unique_inverse, "int64[n,m]"),
    SAMPLE(unique_row_counts, "int32[m,2]:0..1"),
    {0},
};
