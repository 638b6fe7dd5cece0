/* Elementwise arithmetic. Operands broadcast and promote; use wk_scalar for a number.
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

/* a - b. Neither may be bool. */
wk_tensor *wk_sub(wk_tensor *a, wk_tensor *b);
wk_tensor *wk_sub_(wk_tensor *a, wk_tensor *b);

/* a * b */
wk_tensor *wk_mul(wk_tensor *a, wk_tensor *b);
wk_tensor *wk_mul_(wk_tensor *a, wk_tensor *b);

/* -x. It may not be bool. */
wk_tensor *wk_neg(wk_tensor *x);
wk_tensor *wk_neg_(wk_tensor *x);

WK_END_API

#endif
