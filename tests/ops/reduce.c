#include "tests/support/samples.h"

SAMPLE_CALL(sum_all, wk_sum(x[0], WK_NO_DIMS, false))
SAMPLE_CALL(sum_dims, wk_sum(x[0], WK_DIMS(0, -1), true))

const sample reduce_samples[] = {
    SAMPLE(sum_all, "[n,37]"),
    SAMPLE(sum_dims, "[n,4,5]"),
    {0},
};
