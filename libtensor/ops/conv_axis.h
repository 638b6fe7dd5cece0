/* The geometry of a convolution along one axis, which the kernels of all devices share. */
#ifndef LIBTENSOR_OPS_CONV_AXIS_H
#define LIBTENSOR_OPS_CONV_AXIS_H

#include "libtensor/dispatch/op.h"

enum {
    CONV_AXES = 3 /* depth, height and width; those that a tensor lacks come first, with size 1 */
};

typedef struct conv_axis {
    int64_t inputs, outputs, window, stride, dilation, padding;
} conv_axis;

/* For a call of one of the three ops. The weight's gradient has the axes of conv_op. */
conv_axis conv_axis_of(const op_call *call, int axis);

/* Along an axis of `size` pixels, tap t of window i lies at first + i * step + t * tap_step. */
typedef struct window_axis {
    int64_t size, count, first, step, taps, tap_step;
} window_axis;

/* The outputs of a transpose that lie a stride apart meet the same few taps, so they make up a
 * plain convolution that multiplies no inserted zeros: a phase. A plain convolution is one phase.
 */
typedef struct axis_phase {
    window_axis inputs, outputs;       /* a window of outputs has one tap */
    int64_t first_weight, weight_step; /* its taps' places in the window */
} axis_phase;

static inline int64_t axis_phase_count(conv_axis axis, bool transposed)
{
    return transposed ? min_int64(axis.stride, axis.outputs) : 1;
}

/* All phases that have several taps have the same steps. */
axis_phase axis_phase_at(conv_axis axis, bool transposed, int64_t index);

#endif
