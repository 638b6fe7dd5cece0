/* Elementary functions of each element. Integers and bools give float32, except in rounding, and an
 * argument outside a function's domain gives NaN. The forms that end in an underscore work in place
 * (see wk_copy_). */
#ifndef WICK_MATH_H
#define WICK_MATH_H

#include <wick/tensor.h>

WK_BEGIN_API

/* The square root. */
wk_tensor *wk_sqrt(wk_tensor *x);
wk_tensor *wk_sqrt_(wk_tensor *x);

/* 1 / sqrt(x) */
wk_tensor *wk_rsqrt(wk_tensor *x);
wk_tensor *wk_rsqrt_(wk_tensor *x);

/* e to the power of x. */
wk_tensor *wk_exp(wk_tensor *x);
wk_tensor *wk_exp_(wk_tensor *x);

/* exp(x) - 1, accurate near 0. */
wk_tensor *wk_expm1(wk_tensor *x);
wk_tensor *wk_expm1_(wk_tensor *x);

/* The natural logarithm. */
wk_tensor *wk_log(wk_tensor *x);
wk_tensor *wk_log_(wk_tensor *x);

/* log(1 + x), accurate near 0. */
wk_tensor *wk_log1p(wk_tensor *x);
wk_tensor *wk_log1p_(wk_tensor *x);

/* The logarithm to base 2. */
wk_tensor *wk_log2(wk_tensor *x);
wk_tensor *wk_log2_(wk_tensor *x);

/* The logarithm to base 10. */
wk_tensor *wk_log10(wk_tensor *x);
wk_tensor *wk_log10_(wk_tensor *x);

/* The error function. */
wk_tensor *wk_erf(wk_tensor *x);
wk_tensor *wk_erf_(wk_tensor *x);

/* The sine of an angle in radians. */
wk_tensor *wk_sin(wk_tensor *x);
wk_tensor *wk_sin_(wk_tensor *x);

/* The cosine. */
wk_tensor *wk_cos(wk_tensor *x);
wk_tensor *wk_cos_(wk_tensor *x);

/* The tangent. */
wk_tensor *wk_tan(wk_tensor *x);
wk_tensor *wk_tan_(wk_tensor *x);

/* The inverse sine, from -pi/2 to pi/2. */
wk_tensor *wk_asin(wk_tensor *x);
wk_tensor *wk_asin_(wk_tensor *x);

/* The inverse cosine, from 0 to pi. */
wk_tensor *wk_acos(wk_tensor *x);
wk_tensor *wk_acos_(wk_tensor *x);

/* The inverse tangent, from -pi/2 to pi/2. */
wk_tensor *wk_atan(wk_tensor *x);
wk_tensor *wk_atan_(wk_tensor *x);

/* The hyperbolic sine. The hyperbolic tangent, wk_tanh, is in activation.h. */
wk_tensor *wk_sinh(wk_tensor *x);
wk_tensor *wk_sinh_(wk_tensor *x);

/* The hyperbolic cosine. */
wk_tensor *wk_cosh(wk_tensor *x);
wk_tensor *wk_cosh_(wk_tensor *x);

/* The inverse hyperbolic sine. */
wk_tensor *wk_asinh(wk_tensor *x);
wk_tensor *wk_asinh_(wk_tensor *x);

/* The inverse hyperbolic cosine. */
wk_tensor *wk_acosh(wk_tensor *x);
wk_tensor *wk_acosh_(wk_tensor *x);

/* The inverse hyperbolic tangent. */
wk_tensor *wk_atanh(wk_tensor *x);
wk_tensor *wk_atanh_(wk_tensor *x);

/* The angle of the point (x, y), from -pi to pi. The operands broadcast and promote. */
wk_tensor *wk_atan2(wk_tensor *y, wk_tensor *x);
wk_tensor *wk_atan2_(wk_tensor *y, wk_tensor *x);

/* The nearest whole number at or below x. Like the next three functions, it keeps the dtype,
 * refuses bools, and has a gradient of zero. */
wk_tensor *wk_floor(wk_tensor *x);
wk_tensor *wk_floor_(wk_tensor *x);

/* The nearest whole number at or above x. */
wk_tensor *wk_ceil(wk_tensor *x);
wk_tensor *wk_ceil_(wk_tensor *x);

/* The nearest whole number. A half goes to the even one. */
wk_tensor *wk_round(wk_tensor *x);
wk_tensor *wk_round_(wk_tensor *x);

/* The nearest whole number towards zero. */
wk_tensor *wk_trunc(wk_tensor *x);
wk_tensor *wk_trunc_(wk_tensor *x);

WK_END_API

#endif
