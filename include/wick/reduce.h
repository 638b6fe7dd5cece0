/* Reductions. `dims` names the dimensions to reduce, and WK_NO_DIMS means all of them. With
 * `keepdim` they stay in the result, with size 1. For PyTorch's `dtype=`, pass wk_to(x, dtype).
 *
 * Floating sums are carried in double precision between short runs of terms, so their error does
 * not grow with the number of terms. A sum, mean, variance or norm that fits its dtype is right,
 * even where a square or a partial sum would not fit. */
#ifndef WICK_REDUCE_H
#define WICK_REDUCE_H

#include <wick/tensor.h>

WK_BEGIN_API

/* Chosen elements, and their int64 positions along a dimension. Both are NULL on failure. */
typedef struct wk_values_indices {
    wk_tensor *values;
    wk_tensor *indices;
} wk_values_indices;

/* The sum. Bools and integers are summed as int64. */
wk_tensor *wk_sum(wk_tensor *x, wk_dims dims, bool keepdim);

/* Sums `x` down to `shape`, which must broadcast to x's shape: the reverse of wk_expand. */
wk_tensor *wk_sum_to_size(wk_tensor *x, wk_dims shape);

/* The mean of a floating tensor. That of no elements is NaN. */
wk_tensor *wk_mean(wk_tensor *x, wk_dims dims, bool keepdim);

/* The product. Bools and integers are multiplied as int64. */
wk_tensor *wk_prod(wk_tensor *x, wk_dims dims, bool keepdim);

/* The largest element, or NaN if there is one. Equal elements share the gradient evenly. Reducing a
 * dimension of size 0 is an error. */
wk_tensor *wk_amax(wk_tensor *x, wk_dims dims, bool keepdim);

/* The same for the smallest element. */
wk_tensor *wk_amin(wk_tensor *x, wk_dims dims, bool keepdim);

/* wk_amax of all the elements. */
wk_tensor *wk_max(wk_tensor *x);

/* wk_amin of all the elements. */
wk_tensor *wk_min(wk_tensor *x);

/* PyTorch's max(x, dim): the first largest element along `dim`, or the first NaN, and its position.
 * That element alone gets the gradient. A dimension of size 0 is an error. */
wk_values_indices wk_max_dim(wk_tensor *x, int dim, bool keepdim);

/* The same for the smallest element. */
wk_values_indices wk_min_dim(wk_tensor *x, int dim, bool keepdim);

/* The indices of wk_max_dim. For a position among all the elements, flatten `x` first. */
wk_tensor *wk_argmax(wk_tensor *x, int dim, bool keepdim);

/* The indices of wk_min_dim. */
wk_tensor *wk_argmin(wk_tensor *x, int dim, bool keepdim);

/* The variance of a floating tensor: the summed squares of the deviations from the mean, over
 * their number less `correction`, or over 0 if that is negative. PyTorch's default correction is 1.
 */
wk_tensor *wk_var(wk_tensor *x, wk_dims dims, double correction, bool keepdim);

/* The square root of wk_var. Where it is 0, so is its gradient. */
wk_tensor *wk_std(wk_tensor *x, wk_dims dims, double correction, bool keepdim);

/* The vector norm sum(|x|^p)^(1/p) of a floating tensor. For p of INFINITY or -INFINITY it is the
 * largest or smallest |x|, and for 0 the number of elements that are not zero. An element that is 0
 * gets no gradient. With a negative or infinite p, reducing a dimension of size 0 is an error. */
wk_tensor *wk_norm(wk_tensor *x, double p, wk_dims dims, bool keepdim);

/* log(sum(exp(x))), without overflow. Bools and integers give float32. */
wk_tensor *wk_logsumexp(wk_tensor *x, wk_dims dims, bool keepdim);

/* Whether any element is not zero. The result is bool, but uint8 for uint8. */
wk_tensor *wk_any(wk_tensor *x, wk_dims dims, bool keepdim);

/* Whether no element is zero, with the same dtypes. */
wk_tensor *wk_all(wk_tensor *x, wk_dims dims, bool keepdim);

WK_END_API

#endif
