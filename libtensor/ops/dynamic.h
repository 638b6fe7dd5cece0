#ifndef LIBTENSOR_OPS_DYNAMIC_H
#define LIBTENSOR_OPS_DYNAMIC_H

#include <wick/dynamic.h>

#include "libtensor/dispatch/op.h"

/* (x, shape): a view. The shape is int64. */
extern const op_def expand_dynamic_op;

typedef struct slice_dynamic_attrs {
    int dim;
} slice_dynamic_attrs;

/* (x, start, end, step): a view. The last three are int64 of the shape [1]. */
extern const op_def slice_dynamic_op;

/* (start, end, step), of one dtype and with no dimensions */
extern const op_def arange_dynamic_op;

/* A copy of `x` in which the slice with these three `bounds` holds `value`. */
wk_tensor *scatter_dynamic_slice(wk_tensor *x, int dim, wk_tensor *const *bounds, wk_tensor *value);

#endif
