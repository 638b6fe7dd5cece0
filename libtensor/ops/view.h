#ifndef LIBTENSOR_OPS_VIEW_H
#define LIBTENSOR_OPS_VIEW_H

#include <wick/view.h>

#include "libtensor/dispatch/op.h"

typedef struct shape_attrs {
    wk_dims shape;
} shape_attrs;

/* (x): attrs.shape has no -1. A reshape is a view where it can be, and else a copy. */
extern const op_def reshape_op, expand_op;

/* (x) and (x, shape) */
extern const op_def shape_op, reshape_dynamic_op;

typedef struct permute_attrs {
    wk_dims order; /* none is negative */
} permute_attrs;

extern const op_def permute_op;

/* The ends are as the caller gave them, so that "from the end" holds at other sizes too. */
typedef struct slice_attrs {
    int dim;
    int64_t start, end, step;
} slice_attrs;

typedef struct select_attrs {
    int dim;
    int64_t index; /* may be negative */
} select_attrs;

/* (x), and for the scatters (x, source) */
extern const op_def slice_op, select_op, slice_scatter_op;

extern const op_def detach_op;

/* The first index and the length of a slice of a dimension of `size`. */
typedef struct slice_range {
    int64_t first, length;
} slice_range;

slice_range resolve_slice(const slice_attrs *attrs, int64_t size);

/* The order that undoes a permutation. */
wk_dims inverse_order(wk_dims order);

/* The write_back of a view that is all of its parent, as it is. */
wk_tensor *write_back_unchanged(const op_call *call, wk_tensor *value);

/* Fills in a size of -1, and checks that the shape has as many elements as `x`. */
bool complete_shape(const wk_tensor *x, wk_dims *shape);

/* wrap_dim for an op that needs its input to have a dimension. */
bool wrap_existing_dim(const wk_tensor *x, int *dim);

#endif
