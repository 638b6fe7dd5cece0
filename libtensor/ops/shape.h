#ifndef LIBTENSOR_OPS_SHAPE_H
#define LIBTENSOR_OPS_SHAPE_H

#include <wick/shape.h>

#include "libtensor/dispatch/op.h"

/* How a split tensor lay in memory, as from tensor_memory_order. Its gradient is joined in the same
 * order, so that the views before the split can be undone with no copy. Traces ignore it. */
typedef struct joined_order {
    bool known;
    int dims[WK_MAX_DIMS];
} joined_order;

typedef struct cat_attrs {
    int dim;
    joined_order order;
} cat_attrs;

/* (parts...), of one dtype and rank */
extern const op_def cat_op;

typedef struct split_attrs {
    int dim;
    wk_dims sizes; /* of the first outputs; the others repeat the last, as far as x goes */
    joined_order order;
} split_attrs;

/* (x): a contiguous copy of each part. A trace gets it only where `dim` has a fixed size. */
extern const op_def split_op;

typedef struct repeat_attrs {
    extents counts; /* one for each dimension, or none for a plain copy */
} repeat_attrs;

/* (x): the result is contiguous. */
extern const op_def repeat_op;

/* (counts): an int64 vector in which each position i comes counts[i] times */
extern const op_def repeat_positions_op;

typedef struct flip_attrs {
    wk_dims dims; /* none is negative */
} flip_attrs;

typedef struct roll_attrs {
    int dim;
    extent shift; /* as the caller gave it */
} roll_attrs;

typedef struct triangle_attrs {
    extent diagonal;
    bool upper;
} triangle_attrs;

typedef struct diagonal_attrs {
    int64_t offset;
    int dim1, dim2;
} diagonal_attrs;

typedef struct unfold_attrs {
    int dim;
    extent size, step;
} unfold_attrs;

/* (x): the last two are views. */
extern const op_def flip_op, roll_op, triangle_op, diagonal_op, unfold_op;

/* How far a roll moves the items of a dimension of `size`: from 0 to size - 1. */
static inline int64_t roll_distance(int64_t shift, int64_t size)
{
    return size > 0 ? (shift % size + size) % size : 0;
}

/* The order that moves the two dimensions of a diagonal to the end. */
wk_dims diagonal_order(const diagonal_attrs *attrs, int rank);

/* Where a diagonal lies in a matrix that is flattened. */
wk_tensor *diagonal_positions_in(extent rows, extent columns, int64_t offset);

/* The length of that diagonal, and the number of windows in a dimension of `size`. */
extent diagonal_length(extent rows, extent columns, int64_t offset);
extent window_count(const unfold_attrs *attrs, extent size);

/* Where the items of the windows lie in such a dimension. */
wk_tensor *window_positions_in(extent size, const unfold_attrs *attrs);

/* wk_repeat with a count for each dimension of `x`. */
wk_tensor *repeat_by(wk_tensor *x, extents counts);

/* wk_triu, or else wk_tril. */
wk_tensor *triangle_of(wk_tensor *x, extent diagonal, bool upper);

/* A copy of `x` whose diagonal holds `value`. */
wk_tensor *scatter_diagonal(wk_tensor *x, const diagonal_attrs *attrs, wk_tensor *value);

/* A copy of `x` whose windows hold `value`, or have it added. */
wk_tensor *scatter_windows(wk_tensor *x, const unfold_attrs *attrs, wk_tensor *value,
                           bool accumulate);

#endif
