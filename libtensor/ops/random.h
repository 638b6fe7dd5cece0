#ifndef LIBTENSOR_OPS_RANDOM_H
#define LIBTENSOR_OPS_RANDOM_H

#include <wick/random.h>

#include "libtensor/dispatch/op.h"
#include "libtensor/tensor/generator.h"

/* The values are offset + scale * r, where r is in [0, 1), or is standard normal. */
typedef struct noise_attrs {
    extents shape;
    wk_dtype dtype;
    double offset, scale;
} noise_attrs;

/* (), like randint and randperm */
extern const op_def uniform_op, normal_op;

/* Rounding to the dtype could reach the end of the range, so values stop at this one before it. */
double largest_uniform(const noise_attrs *attrs);

/* wk_randn with extents. */
wk_tensor *standard_normal(extents shape, const wk_tensor_opts *opts);

typedef struct randint_attrs {
    extents shape;
    extent low, high;
} randint_attrs;

/* Their results are int64. A permutation of n has the shape [n]. */
extern const op_def randint_op, randperm_op;

/* (probabilities) */
extern const op_def bernoulli_op;

typedef struct multinomial_attrs {
    extent count;
    bool replacement;
} multinomial_attrs;

/* (weights), which is a matrix */
extern const op_def multinomial_op;

typedef struct dropout_attrs {
    double p;
} dropout_attrs;

/* (x) gives the result, and the factors that x was multiplied by. */
extern const op_def dropout_op;

/* The factor of the elements that are kept. */
static inline double dropout_scale(double p)
{
    return p < 1 ? 1 / (1 - p) : 0;
}

/* An error unless `p` lies from 0 to 1. */
bool check_probability(double p);

#endif
