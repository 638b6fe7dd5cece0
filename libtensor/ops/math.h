#ifndef LIBTENSOR_OPS_MATH_H
#define LIBTENSOR_OPS_MATH_H

#include <wick/math.h>

#include "libtensor/dispatch/op.h"

extern const op_def sqrt_op, rsqrt_op, exp_op, expm1_op, log_op, log1p_op, log2_op, log10_op,
    erf_op;
extern const op_def sin_op, cos_op, tan_op, asin_op, acos_op, atan_op, atan2_op;
extern const op_def sinh_op, cosh_op, asinh_op, acosh_op, atanh_op;
extern const op_def floor_op, ceil_op, round_op, trunc_op;

#endif
