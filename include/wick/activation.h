/* Activation functions. They take floating tensors unless they say otherwise, and NaN stays NaN.
 * The forms that end in an underscore work in place (see wk_copy_). */
#ifndef WICK_ACTIVATION_H
#define WICK_ACTIVATION_H

#include <wick/tensor.h>

WK_BEGIN_API

/* max(x, 0). It takes integers too. */
wk_tensor *wk_relu(wk_tensor *x);
wk_tensor *wk_relu_(wk_tensor *x);

/* min(max(x, 0), 6). It takes integers too. */
wk_tensor *wk_relu6(wk_tensor *x);
wk_tensor *wk_relu6_(wk_tensor *x);

/* min(max(x, low), high), where `low` may not exceed `high`. PyTorch's defaults are -1 and 1.
 * Unlike with wk_clamp, the gradient at a bound is 0. It takes integers too, and then truncates the
 * bounds, which must be in the dtype's range. */
wk_tensor *wk_hardtanh(wk_tensor *x, double low, double high);
wk_tensor *wk_hardtanh_(wk_tensor *x, double low, double high);

/* `value` where x <= threshold, and else x. It takes integers as wk_hardtanh does. */
wk_tensor *wk_threshold(wk_tensor *x, double threshold, double value);
wk_tensor *wk_threshold_(wk_tensor *x, double threshold, double value);

/* x where x > 0, and else slope * x. PyTorch's default slope is 0.01. */
wk_tensor *wk_leaky_relu(wk_tensor *x, double slope);
wk_tensor *wk_leaky_relu_(wk_tensor *x, double slope);

/* The same with slopes that can be learned. `weight` has x's dtype and at most one dimension, and
 * holds one slope, or one for each item of x's dimension 1. */
wk_tensor *wk_prelu(wk_tensor *x, wk_tensor *weight);

/* x where x > 0, and else alpha * (exp(x) - 1). PyTorch's default alpha is 1. */
wk_tensor *wk_elu(wk_tensor *x, double alpha);
wk_tensor *wk_elu_(wk_tensor *x, double alpha);

/* 1.0507 * wk_elu(x, 1.6733), with the constants that make a network normalise itself. */
wk_tensor *wk_selu(wk_tensor *x);
wk_tensor *wk_selu_(wk_tensor *x);

/* x where x > 0, and else alpha * (exp(x / alpha) - 1). `alpha` may not be 0; PyTorch's default
 * is 1. */
wk_tensor *wk_celu(wk_tensor *x, double alpha);
wk_tensor *wk_celu_(wk_tensor *x, double alpha);

/* x times the standard normal distribution function of x. */
wk_tensor *wk_gelu(wk_tensor *x);

/* PyTorch's gelu with approximate="tanh": x / 2 * (1 + tanh(sqrt(2 / pi) * (x + 0.044715 x^3))). */
wk_tensor *wk_gelu_tanh(wk_tensor *x);

/* x * sigmoid(x) */
wk_tensor *wk_silu(wk_tensor *x);
wk_tensor *wk_silu_(wk_tensor *x);

/* x * tanh(log(1 + exp(x))) */
wk_tensor *wk_mish(wk_tensor *x);
wk_tensor *wk_mish_(wk_tensor *x);

/* 1 / (1 + exp(-x)). Integers and bools give float32. */
wk_tensor *wk_sigmoid(wk_tensor *x);
wk_tensor *wk_sigmoid_(wk_tensor *x);

/* log(sigmoid(x)), which stays finite for large negative x. */
wk_tensor *wk_log_sigmoid(wk_tensor *x);

/* The hyperbolic tangent. Integers and bools give float32. */
wk_tensor *wk_tanh(wk_tensor *x);
wk_tensor *wk_tanh_(wk_tensor *x);

/* relu6(x + 3) / 6 */
wk_tensor *wk_hardsigmoid(wk_tensor *x);
wk_tensor *wk_hardsigmoid_(wk_tensor *x);

/* x * hardsigmoid(x) */
wk_tensor *wk_hardswish(wk_tensor *x);
wk_tensor *wk_hardswish_(wk_tensor *x);

/* log(1 + exp(beta * x)) / beta, or x where beta * x > threshold. PyTorch's defaults are 1 and 20.
 */
wk_tensor *wk_softplus(wk_tensor *x, double beta, double threshold);

/* x / (1 + |x|). Integers and bools give float32. */
wk_tensor *wk_softsign(wk_tensor *x);

/* a * sigmoid(b), where a and b are the two halves of `x` along `dim`, whose size must be even. */
wk_tensor *wk_glu(wk_tensor *x, int dim);

WK_END_API

#endif
