#ifndef LIBTENSOR_OPS_COPY_H
#define LIBTENSOR_OPS_COPY_H

#include <wick/copy.h>

#include "libtensor/dispatch/op.h"

typedef struct convert_attrs {
    wk_dtype dtype;
} convert_attrs;

/* (x): a copy in attrs.dtype, which may be x's own. */
extern const op_def convert_op;

/* (x): a view if x is contiguous, and else a contiguous copy. */
extern const op_def contiguous_op;

/* (target, source): the source with the target's shape and dtype. It is what wk_copy_ writes. */
extern const op_def copy_op;

/* The infer step of an op whose output has its first input's dtype, shape and order in memory. */
bool infer_like_input(op_call *call);

/* In an op_def: that, with its size rule. */
#define LIKE_INPUT .infer = infer_like_input, .size_rule = sizes_like_input

/* For an index or lengths, which may come from the CPU: `positions` on the device of `x`. */
wk_tensor *beside(const wk_tensor *x, wk_tensor *positions);

#endif
