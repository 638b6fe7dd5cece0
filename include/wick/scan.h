/* Running sums and products. Floating ones are carried in double precision. Bools and integers give
 * int64. For PyTorch's `dtype=`, pass wk_to(x, dtype). */
#ifndef WICK_SCAN_H
#define WICK_SCAN_H

#include <wick/tensor.h>

WK_BEGIN_API

/* Element i along `dim` is the sum of x's elements up to i, which is included. */
wk_tensor *wk_cumsum(wk_tensor *x, int dim);

/* The same for the product. Its gradient is right where `x` holds zeros too. */
wk_tensor *wk_cumprod(wk_tensor *x, int dim);

WK_END_API

#endif
