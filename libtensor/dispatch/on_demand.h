/* Large families of kernels, which a static program links only if it can reach their function here.
 * Each returns its argument, and from then on every thread finds the kernels of the whole family:
 *
 *     apply(with_resize_kernels(&resize_op), INPUTS(x), &attrs)
 *
 * An op's definition cannot lead to these kernels, since the tables of rules and symbolics link
 * every definition. For the same reason, a rule or a pass that makes one op of a family from
 * another names it bare. tests/project/test_on_demand.py allows that nowhere else. */
#ifndef LIBTENSOR_DISPATCH_ON_DEMAND_H
#define LIBTENSOR_DISPATCH_ON_DEMAND_H

#include "libtensor/dispatch/op.h"

/* The ops of cpu/integer/. */
const op_def *with_integer_kernels(const op_def *op);

/* The families of cpu/vector/on_demand.def. */
const op_def *with_attention_kernels(const op_def *op);
const op_def *with_conv_kernels(const op_def *op);
const op_def *with_grid_kernels(const op_def *op);
const op_def *with_recurrent_kernels(const op_def *op);
const op_def *with_resize_kernels(const op_def *op);

#endif
