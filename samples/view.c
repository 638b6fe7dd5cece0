#include "samples/samples.h"

SAMPLE_CALL(reshape, wk_reshape(x[0], WK_DIMS(-1, 2, 3)))
SAMPLE_CALL(reshape_copying, wk_reshape(wk_t(x[0]), WK_DIMS(-1)))
SAMPLE_CALL(reshape_dynamic, wk_reshape_dynamic(x[0], wk_shape_tensor(x[1])))
SAMPLE_CALL(flatten, wk_flatten(x[0], 0, 1))
SAMPLE_CALL(unsqueeze, wk_unsqueeze(x[0], -2))
SAMPLE_CALL(squeeze, wk_squeeze(x[0], WK_DIMS(1)))
SAMPLE_CALL(permute, wk_permute(x[0], WK_DIMS(2, 0, 1)))
SAMPLE_CALL(expand, wk_expand(x[0], WK_DIMS(2, -1, 4)))
SAMPLE_CALL(select_last, wk_select(x[0], 1, -1))
SAMPLE_CALL(slice, wk_slice(x[0], 1, 1, -1, 1))
SAMPLE_CALL(slice_with_step, wk_slice(x[0], 1, 1, WK_END, 3))
SAMPLE_CALL(slice_scatter, wk_slice_scatter(x[0], x[1], 1, 1, 6, 2))
SAMPLE_CALL(detach, wk_mul(wk_detach(x[0]), x[0]))

static wk_tensor *add_through_select(wk_tensor *const *x)
{
    wk_tensor *base = wk_clone(x[0]);
    wk_add_(wk_select(base, 1, 1), x[1]);
    return base;
}

static wk_tensor *mul_through_chained_views(wk_tensor *const *x)
{
    wk_tensor *base = wk_clone(x[0]);
    wk_mul_(wk_select(wk_slice(wk_transpose(base, 0, 2), 0, 1, 4, 1), 1, 0), x[1]);
    return base;
}

static wk_tensor *read_view_after_write_to_base(wk_tensor *const *x)
{
    wk_tensor *base = wk_clone(x[0]);
    wk_tensor *view = wk_slice(base, 1, 2, 4, 1);
    wk_mul_(base, x[1]);
    return wk_mul(view, view);
}

static wk_tensor *copy_overlapping_slices(wk_tensor *const *x)
{
    wk_tensor *base = wk_clone(x[0]);
    wk_copy_(wk_slice(base, 1, 1, WK_END, 1), wk_slice(base, 1, 0, -1, 1));
    return base;
}

const sample view_samples[] = {
    SAMPLE(reshape, "[n,6]"),
    SAMPLE(reshape_copying, "[n,m]"),
    SAMPLE(reshape_dynamic, "[n,6] [2,n,3]"),
    SAMPLE(flatten, "[n,m,2]"),
    SAMPLE(unsqueeze, "[n,m]"),
    SAMPLE(squeeze, "[n,1,m]"),
    SAMPLE(permute, "[n,4,m]"),
    SAMPLE(expand, "[n,1]"),
    SAMPLE(select_last, "[n,m]"),
    SAMPLE(slice, "[n,7]"),
    SAMPLE(slice_with_step, "[n,9]"),
    SAMPLE(slice_scatter, "[n,7] [n,3]"),
    SAMPLE_WITH(detach, "[n,5]", SAMPLE_NO_GRADIENT),
    SAMPLE(add_through_select, "[n,4] [n]"),
    SAMPLE(mul_through_chained_views, "[n,2,5] [3,n]"),
    SAMPLE(read_view_after_write_to_base, "[n,5] [5]"),
    SAMPLE(copy_overlapping_slices, "[n,5]"),
    {0},
};
