#include "tests/support/samples.h"

static wk_tensor *dynamic_slice_written(wk_tensor *const *x)
{
    wk_tensor *base = wk_clone(x[0]);
    wk_mul_(wk_slice_dynamic(base, 1, wk_scalar_int(1), wk_shape_tensor(x[2]), wk_scalar_int(2)),
            x[1]);
    return base;
}

SAMPLE_CALL(dynamic_expand, wk_expand_dynamic(x[0], wk_shape_tensor(x[1])))
SAMPLE_CALL(dynamic_full, wk_add(x[0], wk_full_dynamic(wk_shape_tensor(x[0]), 1.5, NULL)))
SAMPLE_CALL(dynamic_slice,
            wk_slice_dynamic(x[0], 1, wk_scalar_int(1), wk_shape_tensor(x[1]), wk_scalar_int(2)))
SAMPLE_CALL(dynamic_slice_by_data,
            wk_slice_dynamic(x[0], 1, x[1], wk_scalar_int(WK_END), wk_scalar_int(1)))
SAMPLE_CALL(dynamic_arange,
            wk_arange_dynamic(wk_scalar_int(-1), wk_shape_tensor(x[0]), wk_scalar_int(2)))
SAMPLE_CALL(dynamic_arange_real,
            wk_arange_dynamic(wk_scalar(0.25), wk_shape_tensor(x[0]), wk_scalar(0.5)))

const sample dynamic_samples[] = {
    SAMPLE(dynamic_expand, "[n,1] [2,1,m]"),
    SAMPLE(dynamic_full, "[n,m]"),
    SAMPLE(dynamic_slice, "[3,7] [m]"),
    SAMPLE(dynamic_slice_by_data, "[n,7] int64[]:1..3"),
    SAMPLE(dynamic_arange, "[m]"),
    SAMPLE(dynamic_arange_real, "[m]"),
    SAMPLE(dynamic_slice_written, "[n,7] [n,1] [4]"),
    {0},
};
