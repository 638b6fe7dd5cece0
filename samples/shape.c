#include "samples/samples.h"

static wk_tensor *last_times_first(wk_tensors parts)
{
    return wk_mul(wk_tensor_at(parts, parts.count - 1), wk_tensor_at(parts, 0));
}

static wk_tensor *shape_write_to_split(wk_tensor *const *x)
{
    wk_tensor *base = wk_clone(x[0]);
    wk_tensors parts = wk_chunk(base, 3, 1);
    wk_add_(wk_tensor_at(parts, 0), wk_tensor_at(parts, 1));
    return wk_cat(WK_TENSORS(base, last_times_first(parts)), 1);
}

static wk_tensor *shape_write_to_diagonal(wk_tensor *const *x)
{
    wk_tensor *base = wk_clone(x[0]);
    wk_mul_(wk_diagonal(base, -1, 1, 2), x[1]);
    return base;
}

static wk_tensor *shape_write_to_windows(wk_tensor *const *x)
{
    wk_tensor *base = wk_clone(x[0]);
    wk_mul_(wk_unfold(base, 1, 2, 3), x[1]);
    return base;
}

SAMPLE_CALL(shape_cat, wk_cat(WK_TENSORS(x[0], x[1], x[0]), -1))
SAMPLE_CALL(shape_cat_promoting, wk_cat(WK_TENSORS(x[0], x[1]), 0))
SAMPLE_CALL(shape_stack, wk_stack(WK_TENSORS(x[0], x[1]), 1))
SAMPLE_CALL(shape_narrow, wk_narrow(x[0], 1, -3, 3))
SAMPLE_CALL(shape_split, last_times_first(wk_split(x[0], 3, 1)))
SAMPLE_CALL(shape_split_copy, last_times_first(wk_split_copy(x[0], 3, 1)))
SAMPLE_CALL(shape_split_with_sizes,
            last_times_first(wk_split_with_sizes(x[0], WK_DIMS(2, 3, 2), -1)))
SAMPLE_CALL(shape_split_with_sizes_copy,
            last_times_first(wk_split_with_sizes_copy(x[0], WK_DIMS(1, 0, 6), -1)))
SAMPLE_CALL(shape_chunk, last_times_first(wk_chunk(x[0], 3, 1)))
SAMPLE_CALL(shape_unbind, last_times_first(wk_unbind(x[0], 1)))
SAMPLE_CALL(shape_repeat, wk_repeat(x[0], WK_DIMS(2, 1, 3)))
SAMPLE_CALL(shape_repeat_by_size, wk_repeat_dynamic(x[0], WK_SIZES(wk_size_of(x[1], 0), 1)))
SAMPLE_CALL(shape_repeat_interleave, wk_repeat_interleave(x[0], wk_scalar_int(3), 1))
SAMPLE_CALL(shape_repeat_interleave_by_counts, wk_repeat_interleave(x[0], x[1], 1))
SAMPLE_CALL(shape_flip, wk_flip(x[0], WK_DIMS(0, -1)))
SAMPLE_CALL(shape_roll, wk_roll(x[0], WK_DIMS(2, -7), WK_DIMS(0, 1)))
SAMPLE_CALL(shape_roll_flat, wk_roll(x[0], WK_DIMS(4), WK_NO_DIMS))
SAMPLE_CALL(shape_tril, wk_tril(x[0], 1))
SAMPLE_CALL(shape_triu, wk_triu(x[0], -1))
SAMPLE_CALL(shape_triu_of_bools, wk_triu(x[0], 1))
SAMPLE_CALL(shape_diagonal, wk_diagonal(x[0], 1, 2, 0))
SAMPLE_CALL(shape_diagonal_of_dynamic_sizes, wk_diagonal(x[0], 0, 0, 1))
SAMPLE_CALL(shape_unfold, wk_unfold(x[0], 1, 3, 2))
SAMPLE_CALL(shape_unfold_of_dynamic_size, wk_unfold(wk_cat(WK_TENSORS(x[0], x[1]), 1), 1, 3, 2))
SAMPLE_CALL(shape_pixel_shuffle, wk_pixel_shuffle(x[0], 2))
SAMPLE_CALL(shape_pixel_unshuffle, wk_pixel_unshuffle(x[0], 2))
SAMPLE_CALL(shape_flip_empty, wk_flip(wk_narrow(x[0], 1, 0, 0), WK_DIMS(0, 1)))
SAMPLE_CALL(shape_tril_of_integers, wk_tril(x[0], -2))
SAMPLE_CALL(shape_cat_with_empty, wk_cat(WK_TENSORS(wk_narrow(x[0], 1, 0, 0), x[0]), 1))
SAMPLE_CALL(shape_diagonal_below, wk_diagonal(x[0], -2, 0, 2))
SAMPLE_CALL(shape_diagonal_outside, wk_diagonal(x[0], 5, 1, 2))

const sample shape_samples[] = {
    SAMPLE(shape_cat, "[n,m] [n,2]"),
    SAMPLE(shape_cat_promoting, "[n,3] int64[m,3]"),
    SAMPLE(shape_stack, "[n,m] [n,m]"),
    SAMPLE(shape_narrow, "[n,5]"),
    SAMPLE(shape_split, "[n,7]"),
    SAMPLE(shape_split_copy, "[n,7]"),
    SAMPLE(shape_split_with_sizes, "[n,7]"),
    SAMPLE(shape_split_with_sizes_copy, "[n,7]"),
    SAMPLE(shape_chunk, "[n,6,m]"),
    SAMPLE(shape_unbind, "[n,3,m]"),
    SAMPLE(shape_repeat, "[n,m]"),
    SAMPLE(shape_repeat_by_size, "[2,3] [n]"),
    SAMPLE(shape_repeat_interleave, "[n,m,2]"),
    SAMPLE(shape_repeat_interleave_by_counts, "[n,5] int64[5]:0..3"),
    SAMPLE(shape_flip, "[n,2,m]"),
    SAMPLE(shape_roll, "[n,5]"),
    SAMPLE(shape_roll_flat, "[n,m]"),
    SAMPLE(shape_tril, "[2,n,m]"),
    SAMPLE(shape_triu, "[n,m]"),
    SAMPLE(shape_triu_of_bools, "bool[n,m]"),
    SAMPLE(shape_diagonal, "[4,n,5]"),
    SAMPLE(shape_diagonal_of_dynamic_sizes, "[n,m]"),
    SAMPLE(shape_unfold, "[n,8,2]"),
    SAMPLE(shape_unfold_of_dynamic_size, "[n,m] [n,2]"),
    SAMPLE(shape_pixel_shuffle, "[n,8,m,3]"),
    SAMPLE(shape_pixel_unshuffle, "[n,2,4,6]"),
    SAMPLE(shape_write_to_split, "[n,6]"),
    SAMPLE(shape_write_to_diagonal, "[n,4,4] [3]"),
    SAMPLE(shape_write_to_windows, "[n,8] [2]"),
    SAMPLE(shape_flip_empty, "[n,3]"),
    SAMPLE(shape_tril_of_integers, "int8[n,m]"),
    SAMPLE(shape_cat_with_empty, "[n,3]"),
    SAMPLE(shape_diagonal_below, "[m,2,4]"),
    SAMPLE(shape_diagonal_outside, "[n,3,4]"),
    {0},
};
