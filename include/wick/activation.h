/* Activation functions. The forms that end in an underscore work in place (see wk_copy_). */
#ifndef WICK_ACTIVATION_H
#define WICK_ACTIVATION_H

#include <wick/tensor.h>

WK_BEGIN_API

/* max(x, 0). NaN stays NaN. */
wk_tensor *wk_relu(wk_tensor *x);
wk_tensor *wk_relu_(wk_tensor *x);

/* 1 / (1 + exp(-x)). Integers and bools give float32. */
wk_tensor *wk_sigmoid(wk_tensor *x);
wk_tensor *wk_sigmoid_(wk_tensor *x);

/* The hyperbolic tangent. Integers and bools give float32. */
wk_tensor *wk_tanh(wk_tensor *x);
wk_tensor *wk_tanh_(wk_tensor *x);

WK_END_API

#endif
