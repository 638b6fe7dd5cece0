/* Sizes and positions as int64 terms, for symbolics that compute where elements come from. */
#ifndef ONNX_EXPORT_POSITIONS_H
#define ONNX_EXPORT_POSITIONS_H

#include "onnx_export/term.h"

term term_integer(export_call *call, int64_t value);

/* A tensor of positions that a symbolic computed with wick's ops. */
term term_table(export_call *call, wk_tensor *positions);

/* A size, and that of an input, with no dimensions. */
term term_extent(export_call *call, extent size);
term term_size(export_call *call, onnx_value *x, int dim);

/* The vector 0, 1, ... count - 1. */
term term_range(term count);

/* The same for an extent. */
term term_counting(export_call *call, extent count);

/* That vector for a dimension of an input. */
term term_positions(export_call *call, onnx_value *x, int dim);

/* A vector with `count` further dimensions of size 1 after its own. */
term term_followed_by_ones(term vector, int count);

/* The remainder from 0 to divisor - 1, for a divisor that is positive. */
term term_modulo(term x, term divisor);

/* The items of `x` along `dim` at these positions. */
term term_gather(term x, int dim, term positions);

#endif
