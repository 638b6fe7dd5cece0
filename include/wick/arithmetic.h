/* Elementwise arithmetic. Operands broadcast and promote; use wk_scalar for a number. Integers wrap
 * around on overflow.
 *
 * A form that ends in an underscore writes the result into its first argument and returns that.
 * The result must have that argument's shape, and a dtype of no higher kind (see also wk_copy_).
 */
#ifndef WICK_ARITHMETIC_H
#define WICK_ARITHMETIC_H

#include <wick/tensor.h>

WK_BEGIN_API

/* a + b */
wk_tensor *wk_add(wk_tensor *a, wk_tensor *b);
wk_tensor *wk_add_(wk_tensor *a, wk_tensor *b);

/* a - b. They may not both be bool. */
wk_tensor *wk_sub(wk_tensor *a, wk_tensor *b);
wk_tensor *wk_sub_(wk_tensor *a, wk_tensor *b);

/* a + alpha * b, in one pass. If the result is not floating, `alpha` must be a whole number. */
wk_tensor *wk_add_alpha(wk_tensor *a, wk_tensor *b, double alpha);
wk_tensor *wk_add_alpha_(wk_tensor *a, wk_tensor *b, double alpha);

/* a - alpha * b, likewise. */
wk_tensor *wk_sub_alpha(wk_tensor *a, wk_tensor *b, double alpha);
wk_tensor *wk_sub_alpha_(wk_tensor *a, wk_tensor *b, double alpha);

/* a * b */
wk_tensor *wk_mul(wk_tensor *a, wk_tensor *b);
wk_tensor *wk_mul_(wk_tensor *a, wk_tensor *b);

/* a / b. Integers and bools give float32. */
wk_tensor *wk_div(wk_tensor *a, wk_tensor *b);
wk_tensor *wk_div_(wk_tensor *a, wk_tensor *b);

/* a / b rounded down: PyTorch's div with rounding_mode="floor". Integers stay integers. Here and in
 * the next three functions, an integer division by zero is an error, and nothing is written. */
wk_tensor *wk_floor_divide(wk_tensor *a, wk_tensor *b);
wk_tensor *wk_floor_divide_(wk_tensor *a, wk_tensor *b);

/* a / b rounded towards zero: PyTorch's div with rounding_mode="trunc". */
wk_tensor *wk_trunc_divide(wk_tensor *a, wk_tensor *b);
wk_tensor *wk_trunc_divide_(wk_tensor *a, wk_tensor *b);

/* What wk_floor_divide leaves over. It has the sign of `b`, as with Python's %. */
wk_tensor *wk_remainder(wk_tensor *a, wk_tensor *b);
wk_tensor *wk_remainder_(wk_tensor *a, wk_tensor *b);

/* What wk_trunc_divide leaves over. It has the sign of `a`, as with C's fmod and %. */
wk_tensor *wk_fmod(wk_tensor *a, wk_tensor *b);
wk_tensor *wk_fmod_(wk_tensor *a, wk_tensor *b);

/* `base` to the power of `exponent`. An integer to a negative integer power is rounded towards
 * zero, or is an error if the exponent is a number. */
wk_tensor *wk_pow(wk_tensor *base, wk_tensor *exponent);
wk_tensor *wk_pow_(wk_tensor *base, wk_tensor *exponent);

/* x * x */
wk_tensor *wk_square(wk_tensor *x);
wk_tensor *wk_square_(wk_tensor *x);

/* -x. It may not be bool. */
wk_tensor *wk_neg(wk_tensor *x);
wk_tensor *wk_neg_(wk_tensor *x);

/* |x|. It may not be bool. The gradient at 0 is 0. */
wk_tensor *wk_abs(wk_tensor *x);
wk_tensor *wk_abs_(wk_tensor *x);

/* -1, 0 or 1, in the dtype of `x`. NaN gives 0. */
wk_tensor *wk_sign(wk_tensor *x);
wk_tensor *wk_sign_(wk_tensor *x);

/* 1 / x. Integers and bools give float32. */
wk_tensor *wk_reciprocal(wk_tensor *x);
wk_tensor *wk_reciprocal_(wk_tensor *x);

/* start + weight * (end - start), which is exactly `end` at a weight of 1. The common dtype must be
 * floating. */
wk_tensor *wk_lerp(wk_tensor *start, wk_tensor *end, wk_tensor *weight);
wk_tensor *wk_lerp_(wk_tensor *start, wk_tensor *end, wk_tensor *weight);

/* The larger of `a` and `b`, or NaN if either is. Equal operands get half of the gradient each. */
wk_tensor *wk_maximum(wk_tensor *a, wk_tensor *b);

/* The smaller, likewise. */
wk_tensor *wk_minimum(wk_tensor *a, wk_tensor *b);

/* min(max(x, low), high), or NaN if any is. One bound may be NULL. Where `x` equals a bound, x gets
 * the gradient. */
wk_tensor *wk_clamp(wk_tensor *x, wk_tensor *low, wk_tensor *high);
wk_tensor *wk_clamp_(wk_tensor *x, wk_tensor *low, wk_tensor *high);

WK_END_API

#endif
