#ifndef LIBTENSOR_OPS_ACTIVATION_H
#define LIBTENSOR_OPS_ACTIVATION_H

#include <wick/activation.h>

#include "libtensor/dispatch/op.h"

typedef struct hardtanh_attrs {
    double low, high;
} hardtanh_attrs;

typedef struct threshold_attrs {
    double threshold, value;
} threshold_attrs;

typedef struct leaky_relu_attrs {
    double slope;
} leaky_relu_attrs;

/* scale * (x > 0 ? x : alpha * expm1(rate * x)), which is ELU, SELU and CELU. */
typedef struct elu_attrs {
    double alpha, scale, rate;
} elu_attrs;

typedef struct softplus_attrs {
    double beta, threshold;
} softplus_attrs;

extern const op_def relu_op, hardtanh_op, threshold_op, leaky_relu_op, elu_op, softplus_op;
extern const op_def sigmoid_op, log_sigmoid_op, tanh_op, softsign_op, hardsigmoid_op, hardswish_op;
extern const op_def gelu_op, gelu_tanh_op, silu_op, mish_op;

/* gelu_tanh(x) = x * sigmoid(GELU_LINEAR * x + GELU_CUBIC * x^3) */
#define GELU_LINEAR 1.5957691216057307
#define GELU_CUBIC (0.044715 * GELU_LINEAR)

/* (x, slopes), where the slopes broadcast to x. */
extern const op_def prelu_op;

/* (output, grad): zero where the output is at most zero, and else the gradient. */
extern const op_def relu_backward_op;

/* Fused gradients, with the attributes of their forward ops. The first two take (output, grad), and
 * the others (input, grad). */
extern const op_def sigmoid_backward_op, tanh_backward_op;
extern const op_def hardtanh_backward_op, leaky_relu_backward_op, elu_backward_op;
extern const op_def hardswish_backward_op, gelu_backward_op, gelu_tanh_backward_op,
    silu_backward_op;
extern const op_def softplus_backward_op, hardsigmoid_backward_op;

#endif
