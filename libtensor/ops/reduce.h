#ifndef LIBTENSOR_OPS_REDUCE_H
#define LIBTENSOR_OPS_REDUCE_H

#include <wick/reduce.h>

#include "libtensor/dispatch/op.h"

typedef struct reduce_attrs {
    unsigned dims; /* a bit for each dimension to reduce */
    bool keepdim;
} reduce_attrs;

/* (x): the result has x's dtype, but a sum or product of bools or integers is int64. */
extern const op_def sum_op, mean_op, prod_op, amax_op, amin_op;

/* (x): x is bool. */
extern const op_def any_op, all_op;

/* (x) gives (values, indices). At most one dimension is reduced. */
extern const op_def max_dim_op, min_dim_op;

typedef struct p_norm_attrs {
    reduce_attrs reduce;
    double p; /* finite, and not 0 */
} p_norm_attrs;

/* (x) */
extern const op_def norm_op;

typedef struct mean_square_attrs {
    reduce_attrs reduce;
    bool root;
} mean_square_attrs;

/* (x, divisor): the sum of the squares over a scalar of x's dtype, or the root of that. As one op,
 * it has no square or sum that could leave the dtype's range. */
extern const op_def mean_square_op;

/* Checks the arguments of a public function, and starts with READY(x). */
bool read_reduce_attrs(const wk_tensor *x, wk_dims dims, bool keepdim, reduce_attrs *attrs);

/* `x` for a composition whose intermediate values would overflow or lose their digits in a half
 * type. */
wk_tensor *at_least_float32(wk_tensor *x);

/* The shape that a reduction of `shape` has. */
wk_dims reduced_shape(wk_dims shape, unsigned dims, bool keepdim);
extents reduced_extents(extents shape, unsigned dims, bool keepdim);

/* How many elements go into each result. */
int64_t reduced_count(wk_dims shape, unsigned dims);
extent reduced_extent(extents shape, unsigned dims);

/* wk_sum_to_size with extents. */
wk_tensor *sum_to(wk_tensor *x, extents shape);

/* The reduced dimensions, in rising order. */
wk_dims reduced_dims(unsigned dims);

/* The dimensions from `first` to before `end`. */
static inline wk_dims dims_between(int first, int end)
{
    unsigned dims = 0;
    for (int d = first; d < end && d < WK_MAX_DIMS; d++)
        dims |= 1U << d;
    return reduced_dims(dims);
}

/* The dimension of an op that reduces one, which is 0 for a tensor that has none. */
static inline int only_reduced_dim(const reduce_attrs *attrs)
{
    return attrs->dims ? __builtin_ctz(attrs->dims) : 0;
}

#endif
