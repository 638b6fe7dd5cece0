/* Softmax along any dimension of a floating tensor. For PyTorch's `dtype=`, pass wk_to(x, dtype).
 */
#ifndef WICK_SOFTMAX_H
#define WICK_SOFTMAX_H

#include <wick/tensor.h>

WK_BEGIN_API

/* exp(x), divided by its sum along `dim`. Large values do not overflow. A line that holds NaN or
 * +inf, or nothing but -inf, is all NaN. */
wk_tensor *wk_softmax(wk_tensor *x, int dim);

/* The logarithm of wk_softmax, which stays accurate where that rounds to 0. */
wk_tensor *wk_log_softmax(wk_tensor *x, int dim);

WK_END_API

#endif
