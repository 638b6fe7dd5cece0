/* What a training step does to stored gradients. With gradients off and no trace, these run the
 * kernels directly on dense tensors, and so allocate nothing. Else they are the ordinary ops. */
#ifndef AUTOGRAD_IN_PLACE_H
#define AUTOGRAD_IN_PLACE_H

#include "libtensor/tensor/tensor.h"

bool gradient_add(wk_tensor *sum, wk_tensor *grad);
bool gradient_scale(wk_tensor *grad, double factor);

/* To the range from -`bound` to `bound`. */
bool gradient_clamp(wk_tensor *grad, double bound);

/* In at least float32, since the norm of halves can be too large for them. */
wk_tensor *gradient_norm_tensor(wk_tensor *grad, double order);

/* Its value, or NaN on failure. Orders other than 2 take the ordinary op. */
double gradient_norm(wk_tensor *grad, double order);

#endif
