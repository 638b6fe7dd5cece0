#ifndef LIBTENSOR_OPS_ACTIVATION_H
#define LIBTENSOR_OPS_ACTIVATION_H

#include <wick/activation.h>

#include "libtensor/op.h"

extern const op_def relu_op, sigmoid_op, tanh_op;

/* (output, grad): zero where the output is at most zero, and else the gradient. */
extern const op_def relu_backward_op;

#endif
