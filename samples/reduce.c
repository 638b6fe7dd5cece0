#include <math.h>

#include "samples/samples.h"

static wk_tensor *positive(wk_tensor *x)
{
    return wk_gt(x, wk_scalar(0));
}

SAMPLE_CALL(sum_all, wk_sum(x[0], WK_NO_DIMS, false))
SAMPLE_CALL(sum_dims, wk_sum(x[0], WK_DIMS(0, -1), true))
SAMPLE_CALL(sum_columns, wk_sum(x[0], WK_DIMS(0), false))
SAMPLE_CALL(sum_to_size, wk_sum_to_size(x[0], WK_DIMS(1, 5)))
SAMPLE_CALL(mean_all, wk_mean(x[0], WK_NO_DIMS, false))
SAMPLE_CALL(mean_dims, wk_mean(x[0], WK_DIMS(1, 2), true))
SAMPLE_CALL(prod_rows, wk_prod(x[0], WK_DIMS(1), false))
SAMPLE_CALL(prod_with_zeros, wk_prod(wk_relu(x[0]), WK_DIMS(0), true))
SAMPLE_CALL(amax_dims, wk_amax(x[0], WK_DIMS(0, 2), false))
SAMPLE_CALL(amin_rows, wk_amin(x[0], WK_DIMS(-1), true))
SAMPLE_CALL(max_all, wk_max(x[0]))
SAMPLE_CALL(min_all, wk_min(x[0]))
SAMPLE_CALL(max_dim, wk_max_dim(x[0], 1, false).values)
SAMPLE_CALL(min_dim, wk_min_dim(x[0], 0, true).values)
SAMPLE_CALL(argmax, wk_argmax(x[0], -1, false))
SAMPLE_CALL(argmin, wk_argmin(x[0], 0, true))
SAMPLE_CALL(any_rows, wk_any(positive(x[0]), WK_DIMS(1), false))
SAMPLE_CALL(all_columns, wk_all(x[0], WK_DIMS(0), true))
SAMPLE_CALL(var_rows, wk_var(x[0], WK_DIMS(1), 1, false))
SAMPLE_CALL(std_all, wk_std(x[0], WK_NO_DIMS, 0, true))
SAMPLE_CALL(norm_0, wk_norm(x[0], 0, WK_DIMS(1), false))
SAMPLE_CALL(norm_1, wk_norm(x[0], 1, WK_DIMS(0), false))
SAMPLE_CALL(norm_2, wk_norm(x[0], 2, WK_DIMS(1), true))
SAMPLE_CALL(norm_fractional, wk_norm(x[0], 1.5, WK_NO_DIMS, false))
SAMPLE_CALL(norm_negative, wk_norm(x[0], -2, WK_DIMS(1), false))
SAMPLE_CALL(norm_infinite, wk_norm(x[0], INFINITY, WK_DIMS(1), false))
SAMPLE_CALL(logsumexp, wk_logsumexp(x[0], WK_DIMS(-1), false))

const sample reduce_samples[] = {
    SAMPLE(sum_all, "[n,37]"),
    SAMPLE(sum_all, "[]"),
    SAMPLE(sum_all, "bool[n,5]"),
    SAMPLE(sum_dims, "[n,4,5]"),
    SAMPLE(sum_dims, "int32[n,4,m]"),
    SAMPLE(sum_columns, "[m,19]"),
    SAMPLE(sum_columns, "int64[n,3]"),
    SAMPLE(sum_to_size, "[n,m,5]"),
    SAMPLE(mean_all, "[n,m]"),
    SAMPLE(mean_dims, "[n,m,3]"),
    SAMPLE(prod_rows, "[n,5]"),
    SAMPLE(prod_rows, "int64[n,3]"),
    SAMPLE(prod_with_zeros, "[n,17]"),
    SAMPLE(amax_dims, "[n,3,m]"),
    SAMPLE(amax_dims, "int64[n,3,m]"),
    SAMPLE(amin_rows, "[n,19]"),
    SAMPLE(amin_rows, "uint8[n,m]"),
    SAMPLE(max_all, "[n,m]"),
    SAMPLE(max_all, "bool[n,2]"),
    SAMPLE(min_all, "[n,m]"),
    SAMPLE(max_dim, "[n,19]"),
    SAMPLE(min_dim, "[n,m]"),
    SAMPLE(min_dim, "[]"),
    SAMPLE(argmax, "[n,m]"),
    SAMPLE(argmax, "int64[n,m]"),
    SAMPLE(argmin, "[n,9]"),
    SAMPLE(any_rows, "[n,2]"),
    SAMPLE(all_columns, "int64[n,m]"),
    SAMPLE(var_rows, "[n,7]"),
    SAMPLE(std_all, "[n,m,2]"),
    SAMPLE(norm_0, "[n,m]"),
    SAMPLE(norm_1, "[n,m]"),
    SAMPLE(norm_2, "[n,19]"),
    SAMPLE(norm_fractional, "[n,m]"),
    SAMPLE(norm_negative, "[n,3]:0.5..2"),
    SAMPLE(norm_infinite, "[n,m]:0.1..2"),
    SAMPLE(logsumexp, "[n,m]"),
    {0},
};
