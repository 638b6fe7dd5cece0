/* What the operators on plain tensors share. */
#ifndef ONNX_IMPORT_OPERATORS_TENSORS_H
#define ONNX_IMPORT_OPERATORS_TENSORS_H

#include "libtensor/ops/creation.h"
#include "libtensor/ops/dynamic.h"
#include "libtensor/ops/view.h"
#include "onnx_import/run/operator.h"

/* The `run` of a row that is its `binary` function of two inputs of one dtype. */
void import_binary(import_call *call);

/* Whether `x` has values that no trace follows, so that an operator may look at them. */
bool has_untraced_values(const wk_tensor *x);

/* Whether a gradient needs its guard against the places that `find` marks in `x`. A training plan
 * cannot look, and a device would have to wait, so those always have it. An export leaves it out.
 */
bool needs_guard(wk_tensor *x, int dim, wk_tensor *(*find)(wk_tensor *x, int dim));

/* An integer tensor as int64. */
wk_tensor *widened_integers(wk_tensor *x, const char *role);

/* extent_of for a dimension that may be negative or missing. After an error it is 1. */
extent extent_along(const wk_tensor *x, int dim);

/* The int64 vector 0, 1, ... with an item for each of that dimension's. */
wk_tensor *positions_along(const wk_tensor *x, int dim);

/* Whether `x` has one element at every size. */
bool is_single(const wk_tensor *x);

/* That `size` is a multiple of `count`, which must be positive. `name` is that of the count. */
bool check_multiple_of(int64_t count, extent size, const char *name);

/* A vector as dimension `dim` of `rank`, of which the others have size 1. */
wk_tensor *laid_along(wk_tensor *vector, int dim, int rank);

/* `x` with dimensions of size 1 added at the places of the result that the bits of `axes` name. */
wk_tensor *unsqueeze_axes(wk_tensor *x, unsigned axes);

/* `x` with dimensions of size 1 added at the end, until it has `rank`. */
wk_tensor *extended_to_rank(wk_tensor *x, int rank);

/* `x` with `value` at the end of dimension `dim`, to a size of at least `size`. */
wk_tensor *lengthened(wk_tensor *x, int dim, extent size, double value);

/* All the elements, as a vector. */
wk_tensor *elements_in_a_row(wk_tensor *x);

/* Axes as a set of bits. One may come twice. */
unsigned checked_axis_set(int_list axes, int rank);

/* Axes as indices from 0, none of which may come twice. An empty list means the first `count`. */
wk_dims checked_axis_list(int_list axes, int64_t count, int rank);

/* The same for any number of axes. An empty list means all. */
wk_dims axes_or_all(int_list axes, int rank);

#endif
