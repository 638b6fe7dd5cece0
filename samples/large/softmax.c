#include <math.h>

#include "samples/samples.h"

static wk_tensor *masked(wk_tensor *x, double fill)
{
    return wk_masked_fill(x, wk_gt(x, wk_scalar(1)), fill);
}

SAMPLE_CALL(softmax_of_rows, wk_softmax(x[0], -1))
SAMPLE_CALL(softmax_of_columns, wk_softmax(x[0], -2))
SAMPLE_CALL(log_softmax_of_rows, wk_log_softmax(x[0], -1))
SAMPLE_CALL(softmax_of_masked, wk_softmax(masked(x[0], -INFINITY), -1))
SAMPLE_CALL(softmax_of_infinite, wk_softmax(masked(x[0], INFINITY), -1))

const sample large_softmax_samples[] = {
    SAMPLE(softmax_of_rows, "[37,128]:-9..9"),
    SAMPLE_WITH(softmax_of_rows, "[3,1301]:-40..40", SAMPLE_EVERY_FORM),
    SAMPLE(softmax_of_columns, "[2,150,45]:-9..9"),
    SAMPLE(log_softmax_of_rows, "[2,9000]:-100..100"),
    SAMPLE(softmax_of_masked, "[100,2]"),
    SAMPLE(softmax_of_masked, "[3,1100]:0..20"),
    SAMPLE(softmax_of_masked, "[9001]:0..3000"),
    SAMPLE(softmax_of_columns, "[2100,9]:-9..9"),
    SAMPLE(softmax_of_infinite, "[30,3]"),
    {0},
};
