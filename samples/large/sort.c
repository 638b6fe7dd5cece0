#include <math.h>

#include "samples/samples.h"

/* Zeros of both signs, other ties, infinities and NaN. */
static wk_tensor *with_special_values(wk_tensor *x)
{
    wk_tensor *ties = wk_masked_fill(wk_round(x), wk_lt(x, wk_scalar(-1.8)), -INFINITY);
    return wk_masked_fill(wk_masked_fill(ties, wk_gt(x, wk_scalar(1.6)), INFINITY),
                          wk_gt(x, wk_scalar(1.8)), NAN);
}

SAMPLE_CALL(argsort_of_rows, wk_argsort(x[0], -1, false))
SAMPLE_CALL(sort_of_columns, wk_sort(x[0], 0, true).values)
SAMPLE_CALL(argsort_of_special, wk_argsort(with_special_values(x[0]), -1, true))
SAMPLE_CALL(topk_of_few, wk_topk(x[0], 50, -1, true).indices)
SAMPLE_CALL(topk_of_many, wk_topk(x[0], 1500, -1, false).indices)

const sample large_sort_samples[] = {
    SAMPLE(argsort_of_rows, "[70,37]"),
    SAMPLE_WITH(argsort_of_rows, "[2,1100]:-100..100", SAMPLE_EVERY_FORM),
    SAMPLE(argsort_of_rows, "uint64[5000]:0..1000"),
    SAMPLE(sort_of_columns, "[2048,2]"),
    SAMPLE_WITH(argsort_of_special, "[3,100]", SAMPLE_EVERY_FORM),
    SAMPLE(topk_of_few, "[2,5430]"),
    SAMPLE(topk_of_many, "int32[2,5200]:-3000..3000"),
    {0},
};
