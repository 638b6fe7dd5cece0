/* What the ops on [batch, channels, sizes...] tensors share. An axis counts the spatial dimensions
 * alone, so axis 0 is dimension 2. */
#ifndef LIBTENSOR_OPS_SPATIAL_H
#define LIBTENSOR_OPS_SPATIAL_H

#include "libtensor/dispatch/op.h"

enum {
    MAX_SPATIAL_AXES = 3
};

/* Whether an op's padding was chosen, from its input's sizes, to give one window for each stride,
 * and which end then got an odd element. Only a trace needs to know, for dynamic sizes. */
typedef enum padding_rule {
    PADDING_AS_GIVEN,
    PADDING_SAME_UPPER,
    PADDING_SAME_LOWER
} padding_rule;

/* The elements along one axis that one element of a result is made from. */
typedef struct axis_window {
    int64_t first, count;
    double divisor; /* of their sum */
} axis_window;

static inline wk_dims spatial_sizes(wk_dims shape)
{
    return dims_from(shape.items + 2, shape.count - 2);
}

static inline extents spatial_extents(extents shape)
{
    return extents_part(shape, 2, shape.count);
}

/* The batch and the channels of `shape`, and then `sizes`. */
extents with_spatial_extents(extents shape, extents sizes);

/* Makes `list` one number for each of `axes`, from a single one, or from `fallback` if it is empty.
 * A number below `lowest`, or too large for any tensor, is an error. */
bool spread_over_axes(wk_dims *list, int axes, int64_t fallback, int64_t lowest, const char *name);

/* The same for sizes, of which there must be one or `axes`. */
bool spread_extents_over_axes(extents *list, int axes, int64_t lowest, const char *name);

/* Checks that no dimension of `x` but the batch is empty. */
bool check_samples_not_empty(const wk_tensor *x);

/* Output `index` is channels-last, with the batch and channels of the first input. */
bool describe_spatial_output(op_call *call, int index, wk_dtype dtype, wk_dims sizes);

#endif
