#ifndef LIBTENSOR_OPS_COMPARE_H
#define LIBTENSOR_OPS_COMPARE_H

#include <wick/compare.h>

#include "libtensor/dispatch/op.h"

extern const op_def eq_op, ne_op, lt_op, le_op, gt_op, ge_op;
extern const op_def isnan_op, isinf_op, isfinite_op;

/* For integers and bools. The logical functions apply these to bools. */
extern const op_def and_op, or_op, xor_op, not_op;
extern const op_def left_shift_op, right_shift_op;

/* (a, b, condition) */
extern const op_def where_op;

#endif
