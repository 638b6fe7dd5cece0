#ifndef LIBTENSOR_OPS_PAD_H
#define LIBTENSOR_OPS_PAD_H

#include <wick/pad.h>

#include "libtensor/dispatch/op.h"

typedef struct pad_attrs {
    wk_pad_mode mode;
    double value;
} pad_attrs;

/* (x, amounts): an int64 vector in wk_pad's order. */
extern const op_def pad_op;

/* The amounts of each dimension of x. */
typedef struct pad_amounts {
    wk_dims before, after;
} pad_amounts;

/* Reads the op's second input, for an x of `rank` dimensions. */
pad_amounts read_pad_amounts(const wk_tensor *amounts, int rank);

/* `x` with zeros after the end of each dimension, up to `shape`. */
wk_tensor *pad_to_shape(wk_tensor *x, wk_dims shape);

#endif
