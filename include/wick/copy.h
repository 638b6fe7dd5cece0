/* Copies and conversions. */
#ifndef WICK_COPY_H
#define WICK_COPY_H

#include <wick/tensor.h>

WK_BEGIN_API

/* `x` converted to `dtype`: x itself if it has that dtype, or else a copy. Floating values are
 * truncated towards zero when they become integers, and integers wrap around. */
wk_tensor *wk_to(wk_tensor *x, wk_dtype dtype);

/* wk_to with the dtype of `other`. */
wk_tensor *wk_type_as(wk_tensor *x, wk_tensor *other);

/* A copy with storage of its own, which keeps the order of x's strides. */
wk_tensor *wk_clone(wk_tensor *x);

/* A view of `x` if it is contiguous, or else a contiguous copy. */
wk_tensor *wk_contiguous(wk_tensor *x);

/* Overwrites `x` with `source`, broadcast and converted, and returns x. The two may overlap.
 *
 * Like every function whose name ends in an underscore, it works through views, with the right
 * gradients. It fails for a leaf that requires a gradient unless recording is off, and for a tensor
 * in which several elements share memory, such as a result of wk_expand. */
wk_tensor *wk_copy_(wk_tensor *x, wk_tensor *source);

/* PyTorch's out=, for any function: wk_write_into(out, wk_exp(x)). Unlike wk_copy_, it requires
 * that `result` has the shape of `out` and a dtype of no higher kind. It returns `out`. */
wk_tensor *wk_write_into(wk_tensor *out, wk_tensor *result);

/* Sets every element of `x` to `value`, and returns x. */
wk_tensor *wk_fill_(wk_tensor *x, double value);

/* Sets every element of `x` to zero, and returns x. */
wk_tensor *wk_zero_(wk_tensor *x);

WK_END_API

#endif
