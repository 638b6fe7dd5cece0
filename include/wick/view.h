/* Views: tensors that share their base's elements, so that a write to one shows in the other. */
#ifndef WICK_VIEW_H
#define WICK_VIEW_H

#include <wick/dynamic.h>
#include <wick/tensor.h>

WK_BEGIN_API

/* As the end of a slice: as far as the dimension goes. */
#define WK_END INT64_MAX

/* The same elements in another shape, in which one size may be -1 to be inferred. It is a view
 * where the strides allow that, and else a copy. */
wk_tensor *wk_reshape(wk_tensor *x, wk_dims shape);

/* wk_reshape that never copies, and fails where it would have to. */
wk_tensor *wk_view(wk_tensor *x, wk_dims shape);

/* Merges the dimensions from `start_dim` to `end_dim`, both included, as wk_reshape would. */
wk_tensor *wk_flatten(wk_tensor *x, int start_dim, int end_dim);

/* Inserts a dimension of size 1, which is dimension `dim` of the result. */
wk_tensor *wk_unsqueeze(wk_tensor *x, int dim);

/* Removes those of `dims` that have size 1; with WK_NO_DIMS, all dimensions of size 1. */
wk_tensor *wk_squeeze(wk_tensor *x, wk_dims dims);

/* Reorders the dimensions: dimension i of the result is dimension order[i] of `x`. */
wk_tensor *wk_permute(wk_tensor *x, wk_dims order);

/* Swaps two dimensions. */
wk_tensor *wk_transpose(wk_tensor *x, int dim0, int dim1);

/* The transpose of a matrix; a view of `x` as it is if it has fewer dimensions. */
wk_tensor *wk_t(wk_tensor *x);

/* Repeats dimensions of size 1, and adds leading ones, with no copy. A size of -1 keeps x's. */
wk_tensor *wk_expand(wk_tensor *x, wk_dims shape);

/* x[index] along `dim`, which the result lacks. A negative index counts from the end. */
wk_tensor *wk_select(wk_tensor *x, int dim, int64_t index);

/* x[start:end:step] along `dim`, with Python's rules for the ends. `step` is positive. */
wk_tensor *wk_slice(wk_tensor *x, int dim, int64_t start, int64_t end, int64_t step);

/* A copy of `x` in which that slice holds `source`, which has the slice's shape. */
wk_tensor *wk_slice_scatter(wk_tensor *x, wk_tensor *source, int dim, int64_t start, int64_t end,
                            int64_t step);

/* A copy of `x` in which wk_select(x, dim, index) holds `source`, which has that shape. */
wk_tensor *wk_select_scatter(wk_tensor *x, wk_tensor *source, int dim, int64_t index);

/* A tensor that shares the elements of `x`, and none of its gradient history. */
wk_tensor *wk_detach(wk_tensor *x);

WK_END_API

#endif
