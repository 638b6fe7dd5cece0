#ifndef LIBTENSOR_OPS_POOL_H
#define LIBTENSOR_OPS_POOL_H

#include <wick/pool.h>

#include "libtensor/ops/spatial.h"

/* Each list has one number for each axis. Adaptive pooling has `output_size` and no kernel. */
typedef struct pool_attrs {
    wk_dims kernel, stride, padding, padding_end, dilation;
    extents output_size;
    extents input_size; /* for the backward ops, which are not given the input */
    bool ceil_mode, count_include_pad;
    bool with_positions;
    int64_t divisor_override;
    padding_rule padding_rule;
} pool_attrs;

/* (x) gives the maxima, and with_positions also where they lie, as int32. */
extern const op_def max_pool_op;

/* (grad, positions) gives the gradient of x. */
extern const op_def max_pool_backward_op;

/* Two linear maps, each the transpose of the other. */
extern const op_def avg_pool_op, avg_pool_backward_op;

/* Applies max_pool_op or avg_pool_op. `x` may lack its batch dimension. */
wk_values_indices apply_pool(const op_def *op, wk_tensor *x, int axes, pool_attrs *attrs,
                             bool with_indices);

static inline bool is_adaptive(const pool_attrs *attrs)
{
    return attrs->output_size.count > 0;
}

/* The distance between the elements of a window. */
static inline int64_t pool_step(const pool_attrs *attrs, int axis)
{
    return is_adaptive(attrs) ? 1 : attrs->dilation.items[axis];
}

/* From the first element of a window to its last, both included. */
static inline int64_t pool_reach(const pool_attrs *attrs, int axis)
{
    return attrs->dilation.items[axis] * (attrs->kernel.items[axis] - 1) + 1;
}

/* The window of result `place` along an axis of `size` elements, without its padding. */
axis_window pool_window(const pool_attrs *attrs, int axis, int64_t size, int64_t place);

/* The padding at the end that gives the same windows at every size with no ceil mode. */
int64_t floor_padding_end(const pool_attrs *attrs, int axis);

/* The number of windows along an axis of `size` elements, given that the op takes that size. */
extent pooled_extent(const pool_attrs *attrs, int axis, extent size);

/* The number of windows along each axis of `x`. It fails if there is none, or an empty one. */
bool pooled_sizes(const pool_attrs *attrs, const wk_tensor *x, wk_dims *sizes);

#endif
