#ifndef LIBTENSOR_OPS_REDUCE_H
#define LIBTENSOR_OPS_REDUCE_H

#include <wick/reduce.h>

#include "libtensor/op.h"

typedef struct reduce_attrs {
    unsigned dims; /* a bit for each dimension to reduce */
    bool keepdim;
} reduce_attrs;

/* (x): the result has x's dtype. */
extern const op_def sum_op;

/* The shape that a reduction of `shape` has. */
wk_dims reduced_shape(wk_dims shape, unsigned dims, bool keepdim);

#endif
