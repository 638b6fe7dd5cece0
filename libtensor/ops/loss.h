#ifndef LIBTENSOR_OPS_LOSS_H
#define LIBTENSOR_OPS_LOSS_H

#include <wick/loss.h>

#include "libtensor/dispatch/op.h"

typedef struct label_loss_attrs {
    wk_reduction reduction;
    int64_t ignore_index;
    double label_smoothing; /* 0 for nll_loss_op */
} label_loss_attrs;

/* (x, labels, weight or NULL) */
extern const op_def cross_entropy_op, nll_loss_op;

/* (x, labels, weight or NULL, grad): the gradient of x. */
extern const op_def cross_entropy_backward_op, nll_loss_backward_op;

/* (x, target): the loss of each element. */
extern const op_def binary_cross_entropy_op;

/* The least that a logarithm counts for in that loss. */
enum {
    BCE_LOG_FLOOR = -100
};

typedef struct huber_attrs {
    double bound;
} huber_attrs;

/* (difference): half its square within the bound, and linear beyond it. */
extern const op_def huber_op;

typedef struct ctc_attrs {
    int64_t blank;
} ctc_attrs;

/* (log_probs [T, N, C], targets, input_lengths [N], target_lengths [N]): each sequence's loss. */
extern const op_def ctc_loss_op;

/* The same inputs and then the gradient: the gradient of log_probs. */
extern const op_def ctc_loss_backward_op;

/* It stands in for the logarithm of 0, whose differences and gradients would be NaN. */
#define CTC_IMPOSSIBLE (-1e30)

/* The labels, with blanks around them. */
static inline extent ctc_state_count(extent labels)
{
    return extent_plus(extent_times(labels, 2), 1);
}

/* ctc_loss_op in ordinary ops, for inputs that it accepts, so that its gradient has one too. */
wk_tensor *ctc_loss_in_steps(wk_tensor *const *inputs, const ctc_attrs *attrs);

/* The dimension of the classes in an input of this rank. */
static inline int class_dim(int rank)
{
    return rank > 1 ? 1 : 0;
}

/* Whether `reduction` is one of none, mean and sum; an error if not. */
bool check_reduction(wk_reduction reduction);

/* Applies one of those three. */
wk_tensor *reduce_losses(wk_tensor *losses, wk_reduction reduction);

/* A view of a vector over the classes that broadcasts against an input of this rank. */
wk_tensor *along_classes(wk_tensor *vector, int rank);

/* As a number: what label smoothing gives to each class. */
wk_tensor *smoothing_share(double smoothing, extent classes);

#endif
