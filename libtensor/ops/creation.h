#ifndef LIBTENSOR_OPS_CREATION_H
#define LIBTENSOR_OPS_CREATION_H

#include <wick/creation.h>

#include "libtensor/op.h"

/* Makes a new tensor a leaf that requires a gradient, if `opts` asks for that, and returns it. */
wk_tensor *finish_creation(wk_tensor *x, const wk_tensor_opts *opts);

/* The dtype that `opts` gives, or else `inferred`. */
static inline wk_dtype dtype_or(const wk_tensor_opts *opts, wk_dtype inferred)
{
    return opts->dtype == WK_INFER_DTYPE ? inferred : opts->dtype;
}

/* A tensor whose every element is `value`, with no options to read. */
wk_tensor *full_of(wk_dims shape, wk_dtype dtype, double value);

#endif
