/* Reading and writing elements at positions that a tensor gives.
 *
 * An index is int64 or int32. One out of range is WK_ERROR_INDEX, and an in-place function then
 * writes nothing. Only wk_index and wk_index_put take negative indices. Where a position is written
 * twice without adding, which value it keeps is not specified. */
#ifndef WICK_INDEX_H
#define WICK_INDEX_H

#include <wick/tensor.h>

WK_BEGIN_API

/* The items of `x` along `dim` that the vector `index` names, in its order. */
wk_tensor *wk_index_select(wk_tensor *x, int dim, wk_tensor *index);

/* A copy of `x` in which item index[i] along `dim` is item i of `source`. */
wk_tensor *wk_index_copy(wk_tensor *x, int dim, wk_tensor *index, wk_tensor *source);

/* wk_index_copy in place. It returns x. */
wk_tensor *wk_index_copy_(wk_tensor *x, int dim, wk_tensor *index, wk_tensor *source);

/* A copy of `x` in which item i of `source` along `dim` is added to item index[i]. */
wk_tensor *wk_index_add(wk_tensor *x, int dim, wk_tensor *index, wk_tensor *source);

/* wk_index_add in place. It returns x. */
wk_tensor *wk_index_add_(wk_tensor *x, int dim, wk_tensor *index, wk_tensor *source);

/* For `dim` 1, result[i][j][k] = x[i][index[i][j][k]][k]. The result has the shape of `index`,
 * which has as many dimensions as `x`, and is no larger in any but `dim`. */
wk_tensor *wk_gather(wk_tensor *x, int dim, wk_tensor *index);

/* The reverse: a copy of `x` in which, for `dim` 1, result[i][index[i][j][k]][k] = source[i][j][k].
 * `source` has x's dtype and is nowhere smaller than `index`, or is a wk_scalar. */
wk_tensor *wk_scatter(wk_tensor *x, int dim, wk_tensor *index, wk_tensor *source);

/* wk_scatter in place. It returns x. */
wk_tensor *wk_scatter_(wk_tensor *x, int dim, wk_tensor *index, wk_tensor *source);

/* wk_scatter that adds each value to the element it lands on. */
wk_tensor *wk_scatter_add(wk_tensor *x, int dim, wk_tensor *index, wk_tensor *source);

/* wk_scatter_add in place. It returns x. */
wk_tensor *wk_scatter_add_(wk_tensor *x, int dim, wk_tensor *index, wk_tensor *source);

/* A copy of x[a, b, ...] for a list of indices. NULL stands for ":", and a bool tensor for the
 * positions where it is true, in as many dimensions as it has. The indices broadcast, and their
 * shape replaces the indexed dimensions; it comes first if those are not adjacent. */
wk_tensor *wk_index(wk_tensor *x, wk_tensors indices);

/* A copy of `x` in which those elements are set to `values`, or with `accumulate` have them added.
 * `values` has x's dtype and broadcasts to the shape of wk_index(x, indices), or is a wk_scalar. */
wk_tensor *wk_index_put(wk_tensor *x, wk_tensors indices, wk_tensor *values, bool accumulate);

/* wk_index_put in place. It returns x. */
wk_tensor *wk_index_put_(wk_tensor *x, wk_tensors indices, wk_tensor *values, bool accumulate);

/* A vector of the elements of `x` where the bool `mask` is true. The two broadcast. */
wk_tensor *wk_masked_select(wk_tensor *x, wk_tensor *mask);

/* The positions of the elements that are not 0, in row-major order, as int64 [count, wk_dim(x)]. */
wk_tensor *wk_nonzero(wk_tensor *x);

/* As `padding_idx`: no row is padding. */
#define WK_NO_PADDING_IDX INT64_MIN

typedef struct wk_embedding_opts {
    size_t struct_size;
    int64_t padding_idx;     /* WK_NO_PADDING_IDX: a row that gets no gradient; may be negative */
    bool scale_grad_by_freq; /* false: divide a row's gradient by how often the input names it */
} wk_embedding_opts;

/* Fills `size` bytes of `opts` with the defaults. */
void wk_embedding_opts_init(wk_embedding_opts *opts, size_t size);

/* The rows of `weight` [count, features] that the indices in `input` name: [...input, features]. */
wk_tensor *wk_embedding(wk_tensor *input, wk_tensor *weight, const wk_embedding_opts *opts);

WK_END_API

#endif
