#ifndef LIBTENSOR_OPS_ARITHMETIC_H
#define LIBTENSOR_OPS_ARITHMETIC_H

#include <wick/arithmetic.h>

#include "libtensor/dispatch/op.h"

extern const op_def add_op, sub_op, mul_op, div_op, pow_op, lerp_op;
extern const op_def floor_divide_op, trunc_divide_op, remainder_op, fmod_op;
extern const op_def neg_op, abs_op, sign_op, reciprocal_op;

/* The clamps with one bound differ from these two in their gradients alone. */
extern const op_def maximum_op, minimum_op;
extern const op_def clamp_op, clamp_min_op, clamp_max_op;

typedef struct add_alpha_attrs {
    double alpha;
} add_alpha_attrs;

/* (a, b): a + alpha * b. */
extern const op_def add_alpha_op;

#endif
