#include "samples/samples.h"

SAMPLE_CALL(creation_full_like, wk_add(x[0], wk_full_like(x[0], 2.5, NULL)))
SAMPLE_CALL(creation_ones_like_bool, wk_ones_like(x[0], WK_OPTS(wk_tensor_opts, .dtype = WK_BOOL)))
SAMPLE_CALL(creation_arange, wk_arange(0, (double)wk_size(x[0], 0), 1, ON_SAMPLE_DEVICE))
SAMPLE_CALL(creation_arange_with_step,
            wk_arange(3, 3 - 2 * (double)wk_size(x[0], 0), -2,
                      WK_OPTS(wk_tensor_opts, .device = sample_device, .dtype = WK_INT32)))
SAMPLE_CALL(creation_arange_real,
            wk_mul(x[0], wk_arange(0.25, 0.5 * (double)wk_size(x[0], 0), 0.5, ON_SAMPLE_DEVICE)))
SAMPLE_CALL(creation_linspace, wk_mul(x[0], wk_linspace(-1, 2, wk_size(x[0], 0), ON_SAMPLE_DEVICE)))
SAMPLE_CALL(creation_eye,
            wk_mul(x[0], wk_eye(wk_size(x[0], 0), wk_size(x[0], 1), ON_SAMPLE_DEVICE)))
SAMPLE_CALL(creation_one_hot, wk_one_hot(x[0], 5))

const sample creation_samples[] = {
    SAMPLE(creation_full_like, "[n,m]"),
    SAMPLE(creation_ones_like_bool, "[n,m]"),
    SAMPLE(creation_arange, "[3]"),
    SAMPLE(creation_arange_with_step, "[3]"),
    SAMPLE(creation_arange_real, "[3]"),
    SAMPLE(creation_linspace, "[3]"),
    SAMPLE(creation_eye, "[3,6]"),
    SAMPLE(creation_one_hot, "int64[n,m]"),
    {0},
};
