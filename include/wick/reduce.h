/* Reductions. `dims` names the dimensions to reduce, and WK_NO_DIMS means all of them. With
 * `keepdim` they stay in the result, with size 1. */
#ifndef WICK_REDUCE_H
#define WICK_REDUCE_H

#include <wick/tensor.h>

WK_BEGIN_API

/* The sum. Bools and integers are summed as int64. */
wk_tensor *wk_sum(wk_tensor *x, wk_dims dims, bool keepdim);

/* Sums `x` down to `shape`, which must broadcast to x's shape: the reverse of wk_expand. */
wk_tensor *wk_sum_to_size(wk_tensor *x, wk_dims shape);

WK_END_API

#endif
