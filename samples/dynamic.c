#include "samples/samples.h"

static wk_tensor *dynamic_slice_written(wk_tensor *const *x)
{
    wk_tensor *base = wk_clone(x[0]);
    wk_mul_(wk_slice_dynamic(base, 1, wk_scalar_int(1), wk_shape_tensor(x[2]), wk_scalar_int(2)),
            x[1]);
    return base;
}

static wk_tensor *half_of(wk_tensor *x, int dim)
{
    return wk_floor_divide(wk_size_of(x, dim), wk_scalar_int(2));
}

static wk_tensor *dynamic_split(wk_tensor *const *x)
{
    wk_tensor *first = half_of(x[0], 1), *rest = wk_sub(wk_size_of(x[0], 1), first);
    wk_tensors parts = wk_split_with_sizes_dynamic(x[0], WK_SIZES(first, rest), 1);
    return parts.count == 2 ? wk_cat(WK_TENSORS(parts.items[1], parts.items[0]), 1) : NULL;
}

/* With fewer than two items there is one chunk, and no result. */
static wk_tensor *dynamic_chunk(wk_tensor *const *x)
{
    wk_tensors parts = wk_chunk(x[0], 2, 1);
    return wk_cat(WK_TENSORS(parts.count == 2 ? parts.items[1] : NULL,
                             parts.count == 2 ? parts.items[0] : NULL),
                  1);
}

/* A size from data, so that even a trace with no dynamic axes checks the number of chunks. */
static wk_tensor *dynamic_chunk_by_mask(wk_tensor *const *x)
{
    return dynamic_chunk((wk_tensor *[]){wk_unsqueeze(wk_masked_select(x[0], x[1]), 0)});
}

SAMPLE_CALL(dynamic_size_of, wk_div(x[0], wk_size_of(x[0], -1)))
SAMPLE_CALL(dynamic_numel_of, wk_add(x[0], wk_numel_of(x[0])))
SAMPLE_CALL(dynamic_sizes, WK_SIZES(wk_size_of(x[0], 1), 5, half_of(x[0], 0)))
SAMPLE_CALL(dynamic_reshape,
            wk_reshape_dynamic(x[0], WK_SIZES(wk_size_of(x[0], 1), 2, wk_size_of(x[0], 0), 2)))
SAMPLE_CALL(dynamic_view, wk_view_dynamic(wk_contiguous(x[0]), WK_SIZES(wk_size_of(x[0], 1), -1)))
SAMPLE_CALL(dynamic_narrow, wk_narrow_dynamic(x[0], 1, half_of(x[0], 1), half_of(x[0], 1)))
SAMPLE_CALL(dynamic_select, wk_select_dynamic(x[0], 1, half_of(x[0], 1)))
SAMPLE_CALL(dynamic_unfold, wk_unfold_dynamic(x[0], 1, half_of(x[0], 1), wk_size_of(x[0], 0)))
SAMPLE_CALL(dynamic_slice_scatter,
            wk_slice_scatter_dynamic(wk_cat(WK_TENSORS(x[0], x[0]), 1), x[1], 1,
                                     wk_size_of(x[0], 1), wk_scalar_int(WK_END), wk_scalar_int(1)))
SAMPLE_CALL(dynamic_select_scatter, wk_select_scatter_dynamic(x[0], x[1], 1, half_of(x[0], 1)))
SAMPLE_CALL(dynamic_repeat, wk_repeat_dynamic(x[0], WK_SIZES(2, wk_size_of(x[1], 0))))
SAMPLE_CALL(dynamic_roll, wk_roll_dynamic(x[0], WK_SIZES(wk_size_of(x[0], 0)), WK_DIMS(1)))
SAMPLE_CALL(dynamic_tril, wk_tril_dynamic(x[0], wk_sub(wk_size_of(x[0], 1), wk_size_of(x[0], 0))))
SAMPLE_CALL(dynamic_triu, wk_triu_dynamic(x[0], half_of(x[0], 1)))
SAMPLE_CALL(dynamic_sum_to_size, wk_sum_to_size_dynamic(x[0], WK_SIZES(1, wk_size_of(x[0], 2))))
SAMPLE_CALL(dynamic_zeros, wk_zeros_dynamic(WK_SIZES(wk_size_of(x[0], 1), 2), ON_SAMPLE_DEVICE))
SAMPLE_CALL(dynamic_ones, wk_ones_dynamic(WK_SIZES(2, wk_numel_of(x[0])), ON_SAMPLE_DEVICE))
SAMPLE_CALL(dynamic_linspace, wk_linspace_dynamic(-1, 2, wk_size_of(x[0], 0), ON_SAMPLE_DEVICE))
SAMPLE_CALL(dynamic_eye, wk_eye_dynamic(wk_size_of(x[0], 0), wk_size_of(x[0], 1), ON_SAMPLE_DEVICE))
SAMPLE_CALL(dynamic_one_hot, wk_one_hot_dynamic(x[0], wk_size_of(x[1], 0)))
SAMPLE_CALL(dynamic_expand, wk_expand_dynamic(x[0], wk_shape_tensor(x[1])))
SAMPLE_CALL(dynamic_full,
            wk_add(x[0], wk_full_dynamic(wk_shape_tensor(x[0]), 1.5, ON_SAMPLE_DEVICE)))
SAMPLE_CALL(dynamic_slice,
            wk_slice_dynamic(x[0], 1, wk_scalar_int(1), wk_shape_tensor(x[1]), wk_scalar_int(2)))
SAMPLE_CALL(dynamic_slice_by_data,
            wk_slice_dynamic(x[0], 1, x[1], wk_scalar_int(WK_END), wk_scalar_int(1)))
SAMPLE_CALL(dynamic_arange,
            wk_arange_dynamic(wk_scalar_int(-1), wk_shape_tensor(x[0]), wk_scalar_int(2)))
SAMPLE_CALL(dynamic_arange_down,
            wk_arange_dynamic(wk_size_of(x[0], 0), wk_size_of(x[0], 1), wk_scalar_int(-2)))
SAMPLE_CALL(dynamic_arange_real,
            wk_arange_dynamic(wk_scalar(0.25), wk_shape_tensor(x[0]), wk_scalar(0.5)))

const sample dynamic_samples[] = {
    SAMPLE(dynamic_size_of, "[n,m]"),
    SAMPLE(dynamic_numel_of, "[n,m]"),
    SAMPLE(dynamic_sizes, "[n,m]"),
    SAMPLE(dynamic_reshape, "[n,m,4]"),
    SAMPLE(dynamic_view, "[n,m,2]"),
    SAMPLE(dynamic_narrow, "[n,m]"),
    SAMPLE(dynamic_select, "[n,m]"),
    SAMPLE(dynamic_split, "[n,m]"),
    SAMPLE(dynamic_chunk, "[n,m]"),
    SAMPLE(dynamic_chunk_by_mask, "[n,m] bool[n,m]"),
    SAMPLE(dynamic_unfold, "[n,m]"),
    SAMPLE(dynamic_slice_scatter, "[n,m] [n,m]"),
    SAMPLE(dynamic_select_scatter, "[n,m] [n]"),
    SAMPLE(dynamic_repeat, "[m,2] [n]"),
    SAMPLE(dynamic_roll, "[n,m]"),
    SAMPLE(dynamic_tril, "[n,m]"),
    SAMPLE(dynamic_triu, "[n,m]"),
    SAMPLE(dynamic_sum_to_size, "[2,n,m]"),
    SAMPLE(dynamic_zeros, "[n,m]"),
    SAMPLE(dynamic_ones, "[n,m]"),
    SAMPLE(dynamic_linspace, "[m]"),
    SAMPLE(dynamic_eye, "[n,m]"),
    SAMPLE(dynamic_one_hot, "int64[n] [m]"),
    SAMPLE(dynamic_expand, "[n,1] [2,1,m]"),
    SAMPLE(dynamic_full, "[n,m]"),
    SAMPLE(dynamic_slice, "[3,7] [m]"),
    SAMPLE(dynamic_slice_by_data, "[n,7] int64[]:1..3"),
    SAMPLE(dynamic_arange, "[m]"),
    SAMPLE(dynamic_arange_down, "[m,n]"),
    SAMPLE(dynamic_arange_real, "[m]"),
    SAMPLE(dynamic_slice_written, "[n,7] [n,1] [4]"),
    {0},
};
