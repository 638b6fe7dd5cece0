/* The three convolution ops, for one to three spatial dimensions. Each is linear in both of its
 * first two inputs, and its derivatives for them are the other two ops. */
#ifndef LIBTENSOR_OPS_CONV_H
#define LIBTENSOR_OPS_CONV_H

#include <wick/conv.h>

#include "libtensor/ops/bound_row.h"
#include "libtensor/ops/spatial.h"

/* The lists have one item for each spatial dimension. A rule can make padding_end negative. */
typedef struct conv_attrs {
    wk_dims stride, padding, padding_end, dilation;
    int64_t groups;
    padding_rule padding_rule;
    wk_dims output_padding; /* of conv_transpose_op alone */

    /* The spatial sizes of a gradient, which a stride leaves open. conv_weight_grad_op always has
     * them, and conv_transpose_op can have them in place of output_padding. */
    extents result_sizes;

    /* A plan can fuse a clamp, and then an activation, into conv_op or conv_transpose_op. */
    bool clamps;
    double lowest, highest;
    fused_activation activation;
} conv_attrs;

enum {
    CONV_INPUT,
    CONV_WEIGHT,
    CONV_BIAS,

    /* A plan may pass a fourth input with the shape of the result, which does not overlap it. That
     * is added before the clamp, or is what an activation's gradient has kept. None of these has a
     * derivative or a symbolic. */
    CONV_RESIDUAL
};

extern const op_def conv_op, conv_transpose_op; /* (x, weight, bias or NULL) */
extern const op_def conv_weight_grad_op;        /* (x, the gradient of conv_op's result) */

/* For an infer whose attributes start with conv_attrs: checks the first two inputs' shapes, and
 * gives the result's. */
bool infer_conv_shape(const op_call *call, wk_dims *shape);

/* From the first element of a window of `kernel` elements to its last, both included. */
extent conv_reach(const conv_attrs *attrs, int axis, extent kernel);

/* What one of the ops makes of an input's `size` along an axis. */
extent conv_result_size(const op_def *op, const conv_attrs *attrs, int axis, extent size,
                        extent kernel);

/* Checks the options of the first two ops, for a window of the sizes `kernel`. */
bool read_conv_opts(const op_def *op, wk_dims kernel, const wk_conv_opts *opts, conv_attrs *attrs);

#endif
