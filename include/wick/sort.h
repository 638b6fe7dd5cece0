/* Sorting. Every sort is stable: equal elements keep their order, also when descending. NaN counts
 * as larger than infinity. */
#ifndef WICK_SORT_H
#define WICK_SORT_H

#include <wick/reduce.h>

WK_BEGIN_API

/* The elements in order along `dim`, and the position that each came from. */
wk_values_indices wk_sort(wk_tensor *x, int dim, bool descending);

/* The indices of wk_sort. */
wk_tensor *wk_argsort(wk_tensor *x, int dim, bool descending);

/* The first `k` of wk_sort, descending if `largest`, without sorting the rest. A `k` outside 0 to
 * the size of `dim` gives WK_ERROR_INDEX. */
wk_values_indices wk_topk(wk_tensor *x, int64_t k, int dim, bool largest);

/* wk_topk with a `k` that may be dynamic: see wick/dynamic.h. */
wk_values_indices wk_topk_dynamic(wk_tensor *x, wk_tensor *k, int dim, bool largest);

/* All three are NULL on failure. None has a gradient. */
typedef struct wk_unique_result {
    wk_tensor *values;  /* the distinct items, ascending; each NaN is distinct */
    wk_tensor *inverse; /* int64: for each item of the input, its position in `values` */
    wk_tensor *counts;  /* int64: how often each of `values` occurs */
} wk_unique_result;

/* The distinct elements, as a vector whose size depends on the data. The inverse has x's shape. */
wk_unique_result wk_unique(wk_tensor *x);

/* PyTorch's unique(x, dim=dim): the distinct slices along `dim`, in the order of their elements.
 * The inverse is a vector. */
wk_unique_result wk_unique_dim(wk_tensor *x, int dim);

WK_END_API

#endif
