#ifndef LIBTENSOR_OPS_CREATION_H
#define LIBTENSOR_OPS_CREATION_H

#include <wick/creation.h>

#include "libtensor/dispatch/op.h"

typedef struct full_like_attrs {
    wk_dtype dtype;
    double value;
} full_like_attrs;

/* (x), whose values it does not read */
extern const op_def full_like_op;

/* Element i of an arange is start + i * step. A linspace has no step: it divides the way to `end`.
 */
typedef struct range_attrs {
    wk_dtype dtype;
    extent count;
    double start, end, step;
} range_attrs;

/* () */
extern const op_def arange_op, linspace_op;

/* Makes a new tensor a leaf that requires a gradient, if `opts` asks for that, and returns it. */
wk_tensor *finish_creation(wk_tensor *x, const wk_tensor_opts *opts);

/* The dtype that `opts` gives, or else `inferred`. */
static inline wk_dtype dtype_or(const wk_tensor_opts *opts, wk_dtype inferred)
{
    return opts->dtype == WK_INFER_DTYPE ? inferred : opts->dtype;
}

static inline wk_device device_or(const wk_tensor_opts *opts, wk_device inferred)
{
    return opts->device == WK_INFER_DEVICE ? inferred : opts->device;
}

/* Where a tensor goes that is made to meet `x`, for apply_on. */
static inline wk_device device_to_meet(const wk_tensor *x)
{
    return x->is_unplaced ? WK_INFER_DEVICE : x->device;
}

/* A tensor with no dimensions that, unlike a wk_scalar, has a dtype of its own. */
wk_tensor *typed_scalar(double value, wk_dtype dtype);

/* A tensor whose every element is `value`, with no options to read. */
wk_tensor *full_on(wk_device device, extents shape, wk_dtype dtype, double value);

/* The same, unplaced. */
static inline wk_tensor *full_of(extents shape, wk_dtype dtype, double value)
{
    return full_on(WK_INFER_DEVICE, shape, dtype, value);
}

/* The same as a view of one element, which takes no memory. */
wk_tensor *expanded_full(extents shape, wk_dtype dtype, double value);

/* The int64 vector 0, 1, ... count - 1. */
wk_tensor *positions_below(extent count);

#endif
