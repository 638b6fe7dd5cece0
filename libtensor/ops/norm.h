#ifndef LIBTENSOR_OPS_NORM_H
#define LIBTENSOR_OPS_NORM_H

#include <wick/norm.h>

#include "libtensor/ops/bound_row.h"

typedef struct norm_attrs {
    double eps;
    double momentum; /* of the running statistics that batch_norm_training_op carries */
    extent groups;   /* of channels in each sample; 0 where the whole batch is normalized */
    int dims;        /* layer and RMS norm: how many of the last dimensions are normalized */
    bool centered;   /* the mean is subtracted, as in all but RMS norm */
    bool fixed;      /* the statistics are inputs, and do not depend on x */

    /* For a plan. A forward op clamps its result, if it is a norm of channels, and then activates
     * it. A backward op first takes its gradient through `activation`, which is then the gradient
     * of one, whose input it computes again. If that is a clamp's, it may instead drop the gradient
     * where the input reaches a bound, and a bound that is NaN is never reached. Halves take no
     * row. */
    bool clamps;
    double lowest, highest;
    bound_row activation;
} norm_attrs;

static inline bool has_groups(const norm_attrs *attrs)
{
    return !is_fixed_at(attrs->groups, 0);
}

/* The inputs of every forward op. The weight and bias are optional, and only batch norms have the
 * last two. In training those are optional too, and the op neither reads nor updates them. */
enum {
    NORM_X,
    NORM_WEIGHT,
    NORM_BIAS,
    NORM_GIVEN_MEAN,
    NORM_GIVEN_VARIANCE,
    NORM_RESIDUAL /* from a plan, to a norm of channels: it is added before the clamp */
};

static inline wk_tensor *optional_input(const op_call *call, int index)
{
    return index < call->input_count ? call->inputs[index] : NULL;
}

/* The outputs of all but batch_norm_op. The statistics are at least float32, and no gradient flows
 * through them. Layer and RMS norm have no variance. */
enum {
    NORM_Y,
    NORM_MEAN,
    NORM_INVERSE_STD,
    NORM_UNBIASED_VARIANCE,
    NORM_OUTPUT_COUNT
};

/* Batch norm with given statistics. */
extern const op_def batch_norm_op;

/* The statistics are [channels] for the first, and [batch, groups] for the second. */
extern const op_def batch_norm_training_op, group_norm_op;

/* The statistics have x's shape, with 1 for each normalized size. */
extern const op_def layer_norm_op, rms_norm_op;

/* The inputs of the two backward ops, whose outputs are the gradients of x, weight and bias. With
 * fixed statistics, the variance stands in place of the inverse deviation. */
enum {
    NORM_GRAD = NORM_BIAS,
    NORM_SAVED_MEAN,
    NORM_SAVED_INVERSE_STD,
    NORM_SAVED_BIAS /* only with an activation, and optional */
};

/* The first is for batch and group norm, and the second for layer and RMS norm. */
extern const op_def channel_norm_backward_op, layer_norm_backward_op;

#endif
