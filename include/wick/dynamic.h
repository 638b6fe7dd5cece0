/* Ops that take their sizes from tensors, such as those of wk_shape_tensor. A trace follows where
 * such sizes come from, so an exported file computes them too. See also wk_reshape_dynamic and
 * wk_pad_dynamic. */
#ifndef WICK_DYNAMIC_H
#define WICK_DYNAMIC_H

#include <wick/creation.h>

WK_BEGIN_API

/* A view of `x` broadcast with the shape in an integer vector. So a size of 1 keeps x's, as -1
 * does, and the shape may have fewer dimensions than `x`. */
wk_tensor *wk_expand_dynamic(wk_tensor *x, wk_tensor *shape);

/* wk_slice with integer tensors of one element each. */
wk_tensor *wk_slice_dynamic(wk_tensor *x, int dim, wk_tensor *start, wk_tensor *end,
                            wk_tensor *step);

/* wk_full with the shape in an integer vector. */
wk_tensor *wk_full_dynamic(wk_tensor *shape, double value, const wk_tensor_opts *opts);

/* wk_arange with tensors of one element each. The result has their common dtype, and no gradient.
 * It is empty if `step` leads away from `end`. */
wk_tensor *wk_arange_dynamic(wk_tensor *start, wk_tensor *end, wk_tensor *step);

WK_END_API

#endif
