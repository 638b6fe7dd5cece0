#include <math.h>

#include "samples/samples.h"

/* A few values repeat, and the highest have become `special`. */
static wk_tensor *with_ties_and(wk_tensor *x, double special)
{
    return wk_masked_fill(wk_round(x), wk_gt(x, wk_scalar(1.99)), special);
}

static wk_tensor *scaled(wk_tensor *x, double factor)
{
    return wk_mul(wk_to(wk_detach(x), WK_FLOAT32), wk_scalar(factor));
}

SAMPLE_CALL(sum_of_all, wk_sum(x[0], WK_NO_DIMS, false))
SAMPLE_CALL(sum_of_rows, wk_sum(x[0], WK_DIMS(-1), false))
SAMPLE_CALL(sum_of_columns, wk_sum(x[0], WK_DIMS(-2), false))
SAMPLE_CALL(mean_of_planes, wk_mean(x[0], WK_DIMS(0, 2), false))
SAMPLE_CALL(mean_of_huge, wk_mean(scaled(x[0], 1e38), WK_DIMS(1), false))
SAMPLE_CALL(prod_of_columns, wk_prod(x[0], WK_DIMS(0), false))
SAMPLE_CALL(amax_with_nan, wk_amax(with_ties_and(x[0], NAN), WK_DIMS(1), false))
SAMPLE_CALL(amin_of_all, wk_min(x[0]))
SAMPLE_CALL(argmax_with_nan, wk_argmax(with_ties_and(x[0], NAN), 0, false))
SAMPLE_CALL(argmin_with_ties, wk_argmin(with_ties_and(x[0], INFINITY), -1, false))
SAMPLE_CALL(argmax_of_rows, wk_argmax(x[0], -1, false))
SAMPLE_CALL(all_of_rows, wk_all(x[0], WK_DIMS(1), false))
SAMPLE_CALL(std_of_columns, wk_std(x[0], WK_DIMS(0), 1, false))
SAMPLE_CALL(norm_2_of_huge, wk_norm(scaled(x[0], 1e30), 2, WK_DIMS(1), false))
SAMPLE_CALL(norm_2_of_tiny, scaled(wk_norm(scaled(x[0], 1e-30), 2, WK_DIMS(1), false), 1e30))
SAMPLE_CALL(norm_3_of_huge, wk_norm(scaled(x[0], 1e30), 3, WK_NO_DIMS, false))

const sample large_reduce_samples[] = {
    SAMPLE(sum_of_all, "[70001]:-0.1..0.2"),
    SAMPLE_WITH(sum_of_all, "[9000]:0..1", SAMPLE_EVERY_FORM),
    SAMPLE(sum_of_rows, "[5,1300]"),
    SAMPLE(sum_of_rows, "[700,3]"),
    SAMPLE(sum_of_columns, "[130,45]"),
    SAMPLE(sum_of_columns, "[2,1100,9]"),
    SAMPLE(mean_of_planes, "[23,2,400]"),
    SAMPLE(mean_of_planes, "[9,5,33]"),
    SAMPLE(mean_of_huge, "[3,100]:1..2"),
    SAMPLE(prod_of_columns, "[300,9]:0.99..1.01"),
    SAMPLE(amax_with_nan, "[9,200]"),
    SAMPLE(amin_of_all, "uint64[3,4000]:7..100000"),
    SAMPLE(argmax_with_nan, "[200,40]"),
    SAMPLE(argmin_with_ties, "[2,9001]"),
    SAMPLE(argmax_of_rows, "int32[2,70001]:-1000000..1000000"),
    SAMPLE(all_of_rows, "uint8[9,300]:0..255"),
    SAMPLE(std_of_columns, "[1500,9]:20..22"),
    SAMPLE(norm_2_of_huge, "[3,100]"),
    SAMPLE(norm_2_of_tiny, "[3,100]"),
    SAMPLE(norm_3_of_huge, "[9000]"),
    {0},
};
