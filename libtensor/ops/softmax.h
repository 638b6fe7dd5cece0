#ifndef LIBTENSOR_OPS_SOFTMAX_H
#define LIBTENSOR_OPS_SOFTMAX_H

#include <wick/softmax.h>

#include "libtensor/dispatch/op.h"

typedef struct softmax_attrs {
    int dim;
} softmax_attrs;

/* (x) */
extern const op_def softmax_op, log_softmax_op;

/* (output, grad): the gradient of the input. */
extern const op_def softmax_backward_op, log_softmax_backward_op;

#endif
