/* The optimizers' fused updates. Each takes (parameter, gradient, state, state, state) of one shape
 * and any strides, changes all but the gradient, and has no outputs. A state that is NULL turns its
 * feature off. They allocate nothing. */
#ifndef LIBTENSOR_OPS_UPDATE_H
#define LIBTENSOR_OPS_UPDATE_H

#include "libtensor/dispatch/op.h"

enum {
    UPDATE_STATE_COUNT = 3,
    UPDATE_INPUT_COUNT = 2 + UPDATE_STATE_COUNT
};

/* Each op reads those that its optimizer has. */
typedef struct update_attrs {
    double lr;           /* with any correction for the step's number */
    double weight_decay; /* the share of the parameter that is added to the gradient */
    double shrink;       /* the share that it loses directly */
    double momentum, dampening;
    double square_decay;  /* of the average of squares */
    double root_scale;    /* multiplies the root of that average */
    double square_offset; /* is added to the sum of squares */
    double eps;
    bool nesterov, maximize;
} update_attrs;

/* The state is (momentum_buffer). */
extern const op_def sgd_update_op;

/* (exp_avg, exp_avg_sq, max_exp_avg_sq) */
extern const op_def adam_update_op;

/* (square_avg, momentum_buffer, grad_avg) */
extern const op_def rmsprop_update_op;

/* (sum) */
extern const op_def adagrad_update_op;

#endif
