#ifndef LIBTENSOR_OPS_MATMUL_H
#define LIBTENSOR_OPS_MATMUL_H

#include <wick/matmul.h>

#include "libtensor/ops/bound_row.h"

/* (a, b): each has at least two dimensions, and the leading ones broadcast. */
extern const op_def matmul_op;

/* The shape that it gives. */
extents product_extents(extents a, extents b);

/* (x [..., in], weight [out, in], bias [out] or [1] or NULL), all floating. */
extern const op_def linear_op;

typedef struct fused_linear_attrs {
    bool clamps;
    double lowest, highest;
    fused_activation activation; /* not for halves */
} fused_linear_attrs;

/* For a plan: (x, weight, bias [out] or NULL, residual or NULL). The residual has the result's
 * shape. It is added before the clamp, or is what an activation's gradient has kept. */
extern const op_def fused_linear_op;

typedef struct linear_backward_attrs {
    bool wants_x, wants_weight, wants_bias;
} linear_backward_attrs;

/* (grad [rows, out], x [rows, in], weight [out, in]) gives the wanted gradients of x, weight and
 * bias. x may be NULL unless the weight's is wanted, and the weight unless x's is. */
extern const op_def linear_backward_op;

/* Whether the matrices in the last two dimensions are stored column by column. */
static inline bool is_column_major(const wk_tensor *x)
{
    return x->strides[x->rank - 2] == 1 && x->strides[x->rank - 1] > 1;
}

#endif
