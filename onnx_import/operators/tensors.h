/* What the operators on plain tensors share. */
#ifndef ONNX_IMPORT_OPERATORS_TENSORS_H
#define ONNX_IMPORT_OPERATORS_TENSORS_H

#include "onnx_import/run/operator.h"

/* The `run` of a row that is its `binary` function of two inputs of one dtype. */
void import_binary(import_call *call);

/* Whether the values of `x` can be read on the host, which a trace may forbid. It records no error.
 */
bool is_host_readable(const wk_tensor *x);

/* The same for its sizes, which a trace forbids if they depend on the values of its inputs. */
bool are_sizes_readable(const wk_tensor *x);

/* An integer tensor as int64. */
wk_tensor *widened_integers(wk_tensor *x, const char *role);

/* The size of a dimension, as an int64 tensor with no dimensions. */
wk_tensor *size_as_tensor(wk_tensor *x, int dim);

/* The int64 vector 0, 1, ... that stops before the one element of `end`. */
wk_tensor *count_up_to(wk_tensor *end);

/* A vector as dimension `dim` of `rank`, of which the others have size 1. */
wk_tensor *laid_along(wk_tensor *vector, int dim, int rank);

/* `x` with dimensions of size 1 added at the places of the result that the bits of `axes` name. */
wk_tensor *unsqueeze_axes(wk_tensor *x, unsigned axes);

/* `x` with dimensions of size 1 added at the end, until it has `rank`. */
wk_tensor *extended_to_rank(wk_tensor *x, int rank);

/* All the elements, as a vector. */
wk_tensor *elements_in_a_row(wk_tensor *x);

/* Axes as a set of bits. One may come twice. */
unsigned checked_axis_set(int_list axes, int rank);

/* Axes as indices from 0, none of which may come twice. An empty list means the first `count`. */
wk_dims checked_axis_list(int_list axes, int64_t count, int rank);

/* The same for any number of axes. An empty list means all. */
wk_dims axes_or_all(int_list axes, int rank);

#endif
