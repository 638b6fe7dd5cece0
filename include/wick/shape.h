/* Joining, splitting and rearranging tensors. A result is a copy unless it is called a view. */
#ifndef WICK_SHAPE_H
#define WICK_SHAPE_H

#include <wick/tensor.h>

WK_BEGIN_API

/* Joins tensors along `dim`, in their common dtype. Their other sizes must agree, but one of the
 * shape [0] is left out. */
wk_tensor *wk_cat(wk_tensors tensors, int dim);

/* Joins tensors of one shape along a new dimension, which is dimension `dim` of the result. */
wk_tensor *wk_stack(wk_tensors tensors, int dim);

/* A view of `length` items along `dim` from `start` on, which may be negative. All must exist. */
wk_tensor *wk_narrow(wk_tensor *x, int dim, int64_t start, int64_t length);

/* Views of `split_size` items each along `dim`. The last may be shorter. */
wk_tensors wk_split(wk_tensor *x, int64_t split_size, int dim);

/* Views of the given sizes along `dim`, which must add up to its size. For more parts than a
 * wk_dims holds, use wk_narrow. */
wk_tensors wk_split_with_sizes(wk_tensor *x, wk_dims sizes, int dim);

/* wk_split that gives contiguous copies. */
wk_tensors wk_split_copy(wk_tensor *x, int64_t split_size, int dim);

/* wk_split_with_sizes that gives contiguous copies. */
wk_tensors wk_split_with_sizes_copy(wk_tensor *x, wk_dims sizes, int dim);

/* wk_split by the size of `dim` divided by `chunks`, rounded up. So there may be fewer views. */
wk_tensors wk_chunk(wk_tensor *x, int64_t chunks, int dim);

/* The view wk_select(x, dim, i) for every i. */
wk_tensors wk_unbind(wk_tensor *x, int dim);

/* Tiles `x` by a count for each dimension. Further counts, which come first, add dimensions. */
wk_tensor *wk_repeat(wk_tensor *x, wk_dims repeats);

/* Repeats each item along `dim` in its place: [1 2] twice is [1 1 2 2]. `repeats` is a
 * wk_scalar_int, or an int64 or int32 tensor with one count for all items or a count for each. */
wk_tensor *wk_repeat_interleave(wk_tensor *x, wk_tensor *repeats, int dim);

/* Reverses the order along each of `dims`. */
wk_tensor *wk_flip(wk_tensor *x, wk_dims dims);

/* Moves the items of each of `dims` forward by its shift; those that pass the end come in at the
 * start. With WK_NO_DIMS, one shift moves all elements in row-major order. */
wk_tensor *wk_roll(wk_tensor *x, wk_dims shifts, wk_dims dims);

/* In the last two dimensions, zeroes the elements above a diagonal: 0 is the main one, and positive
 * ones lie above it. */
wk_tensor *wk_tril(wk_tensor *x, int64_t diagonal);

/* The same for the elements below that diagonal. */
wk_tensor *wk_triu(wk_tensor *x, int64_t diagonal);

/* A view of the elements whose position along `dim2` is `offset` more than that along `dim1`. It
 * lacks those two dimensions, and has the diagonal as its last. */
wk_tensor *wk_diagonal(wk_tensor *x, int64_t offset, int dim1, int dim2);

/* A view of the windows of `size` items along `dim` that start `step` apart. In it `dim` counts the
 * windows, and a new last dimension runs through each. Windows that overlap cannot be written to.
 */
wk_tensor *wk_unfold(wk_tensor *x, int dim, int64_t size, int64_t step);

/* Rearranges [..., C * r * r, H, W] into [..., C, H * r, W * r], where r is `upscale_factor`. */
wk_tensor *wk_pixel_shuffle(wk_tensor *x, int64_t upscale_factor);

/* The inverse of wk_pixel_shuffle. */
wk_tensor *wk_pixel_unshuffle(wk_tensor *x, int64_t downscale_factor);

WK_END_API

#endif
