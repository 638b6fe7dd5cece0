/* Sizes as values. A size that wk_size gives is a plain integer, and a trace cannot see what C does
 * with it. One that wk_size_of gives is a tensor, so an exported file computes it too, and is right
 * at every size. Eagerly both give the same results:
 *
 *     wk_tensor *batch = wk_size_of(x, 0), *time = wk_size_of(x, 1);
 *     wk_tensor *heads = wk_reshape_dynamic(x, WK_SIZES(batch, time, 8, -1));
 *
 * Each op that takes a size has a form that ends in _dynamic. That takes one size as an integer
 * tensor of one element, such as a wk_scalar_int, and several as an integer vector, such as
 * WK_SIZES gives. Another dtype is WK_ERROR_DTYPE, and another shape WK_ERROR_SHAPE. No gradient
 * flows to a size. The forms of the ops of networks, of padding, sorting and random numbers are in
 * those ops' headers. */
#ifndef WICK_DYNAMIC_H
#define WICK_DYNAMIC_H

#include <wick/creation.h>
#include <wick/scope.h>

WK_BEGIN_API

/* The size of dimension `dim` as a number, which promotes as a wk_scalar_int does. So wk_add,
 * wk_mul, wk_minimum, wk_floor_divide and wk_remainder of sizes are sizes, and wk_div(x, size) has
 * the dtype of a floating `x`. */
wk_tensor *wk_size_of(wk_tensor *x, int dim);

/* The number of elements, likewise. */
wk_tensor *wk_numel_of(wk_tensor *x);

/* All the sizes of `x`, as an int64 vector. */
wk_tensor *wk_shape_tensor(wk_tensor *x);

/* An int64 vector of up to WK_MAX_DIMS sizes. See also WK_SIZES. */
wk_tensor *wk_sizes(wk_tensors sizes);

/* Views ------------------------------------------------------------------------------------- */

/* wk_reshape and wk_view. One size may be -1. */
wk_tensor *wk_reshape_dynamic(wk_tensor *x, wk_tensor *shape);
wk_tensor *wk_view_dynamic(wk_tensor *x, wk_tensor *shape);

/* A view of `x` broadcast with `shape`. So a size of 1 keeps x's, as -1 does, and the shape may
 * have fewer dimensions than `x`. */
wk_tensor *wk_expand_dynamic(wk_tensor *x, wk_tensor *shape);

/* wk_slice, wk_narrow and wk_select. */
wk_tensor *wk_slice_dynamic(wk_tensor *x, int dim, wk_tensor *start, wk_tensor *end,
                            wk_tensor *step);
wk_tensor *wk_narrow_dynamic(wk_tensor *x, int dim, wk_tensor *start, wk_tensor *length);
wk_tensor *wk_select_dynamic(wk_tensor *x, int dim, wk_tensor *index);

/* wk_split_with_sizes. For a number of equal parts, wk_chunk needs no size. */
wk_tensors wk_split_with_sizes_dynamic(wk_tensor *x, wk_tensor *sizes, int dim);

/* wk_unfold. */
wk_tensor *wk_unfold_dynamic(wk_tensor *x, int dim, wk_tensor *size, wk_tensor *step);

/* Copies ------------------------------------------------------------------------------------ */

/* wk_slice_scatter and wk_select_scatter. */
wk_tensor *wk_slice_scatter_dynamic(wk_tensor *x, wk_tensor *source, int dim, wk_tensor *start,
                                    wk_tensor *end, wk_tensor *step);
wk_tensor *wk_select_scatter_dynamic(wk_tensor *x, wk_tensor *source, int dim, wk_tensor *index);

/* wk_repeat and wk_roll. wk_repeat_interleave takes a size as it is. */
wk_tensor *wk_repeat_dynamic(wk_tensor *x, wk_tensor *repeats);
wk_tensor *wk_roll_dynamic(wk_tensor *x, wk_tensor *shifts, wk_dims dims);

/* wk_tril and wk_triu. */
wk_tensor *wk_tril_dynamic(wk_tensor *x, wk_tensor *diagonal);
wk_tensor *wk_triu_dynamic(wk_tensor *x, wk_tensor *diagonal);

/* wk_sum_to_size. Bools and integers give int64, even where nothing is summed. */
wk_tensor *wk_sum_to_size_dynamic(wk_tensor *x, wk_tensor *shape);

/* New tensors ------------------------------------------------------------------------------- */

/* wk_full, wk_zeros and wk_ones. */
wk_tensor *wk_full_dynamic(wk_tensor *shape, double value, const wk_tensor_opts *opts);
wk_tensor *wk_zeros_dynamic(wk_tensor *shape, const wk_tensor_opts *opts);
wk_tensor *wk_ones_dynamic(wk_tensor *shape, const wk_tensor_opts *opts);

/* wk_arange with tensors of one element each, which may be floating. The result has their common
 * dtype, and no gradient. It is empty if `step` leads away from `end`. */
wk_tensor *wk_arange_dynamic(wk_tensor *start, wk_tensor *end, wk_tensor *step);

/* wk_linspace, wk_eye and wk_one_hot. */
wk_tensor *wk_linspace_dynamic(double start, double end, wk_tensor *steps,
                               const wk_tensor_opts *opts);
wk_tensor *wk_eye_dynamic(wk_tensor *rows, wk_tensor *columns, const wk_tensor_opts *opts);
wk_tensor *wk_one_hot_dynamic(wk_tensor *labels, wk_tensor *num_classes);

WK_END_API

/* WK_SIZES(wk_size_of(x, 0), heads, -1) is an int64 vector of one to eight sizes, each of which is
 * an integer or a tensor. */
#define WK_SIZES(...) \
    wk_sizes(WK_TENSORS(WK_PICK_SIZES(__VA_ARGS__, 8, 7, 6, 5, 4, 3, 2, 1, 0)(__VA_ARGS__)))

#ifdef __cplusplus
inline wk_tensor *wk_as_size(wk_tensor *size)
{
    return size;
}

template <typename Integer> inline wk_tensor *wk_as_size(Integer size)
{
    return wk_scalar_int(static_cast<int64_t>(size));
}

#define WK_SIZES_1(size) wk_as_size(size)
#else
#define WK_SIZES_1(size) _Generic((size), wk_tensor * : wk_share, default : wk_scalar_int)(size)
#endif
#define WK_PICK_SIZES(a1, a2, a3, a4, a5, a6, a7, a8, count, ...) WK_SIZES_##count
#define WK_SIZES_2(size, ...) WK_SIZES_1(size), WK_SIZES_1(__VA_ARGS__)
#define WK_SIZES_3(size, ...) WK_SIZES_1(size), WK_SIZES_2(__VA_ARGS__)
#define WK_SIZES_4(size, ...) WK_SIZES_1(size), WK_SIZES_3(__VA_ARGS__)
#define WK_SIZES_5(size, ...) WK_SIZES_1(size), WK_SIZES_4(__VA_ARGS__)
#define WK_SIZES_6(size, ...) WK_SIZES_1(size), WK_SIZES_5(__VA_ARGS__)
#define WK_SIZES_7(size, ...) WK_SIZES_1(size), WK_SIZES_6(__VA_ARGS__)
#define WK_SIZES_8(size, ...) WK_SIZES_1(size), WK_SIZES_7(__VA_ARGS__)

#endif
