/* Comparisons, logic, bits, and choosing by a mask. Operands broadcast and promote; use wk_scalar
 * for a number. The forms that end in an underscore write into their first argument, which keeps
 * its dtype (see wk_copy_). */
#ifndef WICK_COMPARE_H
#define WICK_COMPARE_H

#include <wick/tensor.h>

WK_BEGIN_API

/* a == b, as bools. Every comparison with NaN is false, except wk_ne. */
wk_tensor *wk_eq(wk_tensor *a, wk_tensor *b);
wk_tensor *wk_eq_(wk_tensor *a, wk_tensor *b);

/* a != b */
wk_tensor *wk_ne(wk_tensor *a, wk_tensor *b);
wk_tensor *wk_ne_(wk_tensor *a, wk_tensor *b);

/* a < b */
wk_tensor *wk_lt(wk_tensor *a, wk_tensor *b);
wk_tensor *wk_lt_(wk_tensor *a, wk_tensor *b);

/* a <= b */
wk_tensor *wk_le(wk_tensor *a, wk_tensor *b);
wk_tensor *wk_le_(wk_tensor *a, wk_tensor *b);

/* a > b */
wk_tensor *wk_gt(wk_tensor *a, wk_tensor *b);
wk_tensor *wk_gt_(wk_tensor *a, wk_tensor *b);

/* a >= b */
wk_tensor *wk_ge(wk_tensor *a, wk_tensor *b);
wk_tensor *wk_ge_(wk_tensor *a, wk_tensor *b);

/* Whether each element is NaN, as bools. */
wk_tensor *wk_isnan(wk_tensor *x);

/* Whether each element is an infinity of either sign. */
wk_tensor *wk_isinf(wk_tensor *x);

/* Whether each element is neither. */
wk_tensor *wk_isfinite(wk_tensor *x);

/* a && b, as bools. The logical functions take any dtype, and all but zero counts as true. */
wk_tensor *wk_logical_and(wk_tensor *a, wk_tensor *b);
wk_tensor *wk_logical_and_(wk_tensor *a, wk_tensor *b);

/* a || b */
wk_tensor *wk_logical_or(wk_tensor *a, wk_tensor *b);
wk_tensor *wk_logical_or_(wk_tensor *a, wk_tensor *b);

/* Whether exactly one of `a` and `b` is true. */
wk_tensor *wk_logical_xor(wk_tensor *a, wk_tensor *b);
wk_tensor *wk_logical_xor_(wk_tensor *a, wk_tensor *b);

/* !x */
wk_tensor *wk_logical_not(wk_tensor *x);
wk_tensor *wk_logical_not_(wk_tensor *x);

/* a & b. The bitwise functions take integers and bools. */
wk_tensor *wk_bitwise_and(wk_tensor *a, wk_tensor *b);
wk_tensor *wk_bitwise_and_(wk_tensor *a, wk_tensor *b);

/* a | b */
wk_tensor *wk_bitwise_or(wk_tensor *a, wk_tensor *b);
wk_tensor *wk_bitwise_or_(wk_tensor *a, wk_tensor *b);

/* a ^ b */
wk_tensor *wk_bitwise_xor(wk_tensor *a, wk_tensor *b);
wk_tensor *wk_bitwise_xor_(wk_tensor *a, wk_tensor *b);

/* ~x, or !x for bools. */
wk_tensor *wk_bitwise_not(wk_tensor *x);
wk_tensor *wk_bitwise_not_(wk_tensor *x);

/* a << b, for integers. A negative shift, or one by the whole width or more, gives 0. */
wk_tensor *wk_bitwise_left_shift(wk_tensor *a, wk_tensor *b);
wk_tensor *wk_bitwise_left_shift_(wk_tensor *a, wk_tensor *b);

/* a >> b, which keeps the sign. A shift out of range gives 0, or -1 if `a` is negative. */
wk_tensor *wk_bitwise_right_shift(wk_tensor *a, wk_tensor *b);
wk_tensor *wk_bitwise_right_shift_(wk_tensor *a, wk_tensor *b);

/* `a` where the bool `condition` is true, and else `b`. Two numbers give float32 or int64. */
wk_tensor *wk_where(wk_tensor *condition, wk_tensor *a, wk_tensor *b);

/* `x` with `value` where the bool `mask` is true. A value beyond the range of x's dtype is an
 * error; floating dtypes take infinities. */
wk_tensor *wk_masked_fill(wk_tensor *x, wk_tensor *mask, double value);
wk_tensor *wk_masked_fill_(wk_tensor *x, wk_tensor *mask, double value);

WK_END_API

#endif
