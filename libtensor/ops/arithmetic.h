#ifndef LIBTENSOR_OPS_ARITHMETIC_H
#define LIBTENSOR_OPS_ARITHMETIC_H

#include <wick/arithmetic.h>

#include "libtensor/op.h"

extern const op_def add_op, sub_op, mul_op, neg_op;

#endif
