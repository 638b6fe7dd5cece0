#include "samples/samples.h"

SAMPLE_CALL(cumsum_last, wk_cumsum(x[0], -1))
SAMPLE_CALL(cumsum_first, wk_cumsum(x[0], 0))
SAMPLE_CALL(cumprod, wk_cumprod(x[0], 1))
SAMPLE_CALL(cumprod_with_zeros, wk_cumprod(wk_relu(x[0]), 0))

const sample scan_samples[] = {
    SAMPLE(cumsum_last, "[n,m]"),
    SAMPLE(cumsum_last, "bool[n,m]"),
    SAMPLE(cumsum_first, "[5,n,9]"),
    SAMPLE(cumsum_first, "[]"),
    SAMPLE(cumprod, "[n,5,2]"),
    SAMPLE(cumprod, "[n,m]:0.8..1.2"),
    SAMPLE(cumprod, "int32[n,3]"),
    SAMPLE(cumprod_with_zeros, "[4,n,3]"),
    {0},
};
