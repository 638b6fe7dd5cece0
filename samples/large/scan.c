#include "samples/samples.h"

SAMPLE_CALL(cumsum_of_rows, wk_cumsum(x[0], -1))
SAMPLE_CALL(cumsum_of_columns, wk_cumsum(x[0], -2))
SAMPLE_CALL(cumprod_of_rows, wk_cumprod(x[0], -1))

const sample large_scan_samples[] = {
    SAMPLE(cumsum_of_rows, "[5,1301]"),
    SAMPLE_WITH(cumsum_of_rows, "[2,9001]", SAMPLE_EVERY_FORM),
    SAMPLE(cumsum_of_rows, "bool[70001]"),
    SAMPLE(cumsum_of_columns, "[2,70,45]"),
    SAMPLE(cumsum_of_columns, "[2100,9]"),
    SAMPLE(cumprod_of_rows, "[9001]:0.999..1.001"),
    {0},
};
