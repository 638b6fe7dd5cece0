/* Levels are quantized values: integers, or whole floating values that carry a gradient straight
 * through the rounding. */
#ifndef LIBTENSOR_OPS_LEVELS_H
#define LIBTENSOR_OPS_LEVELS_H

#include <math.h>
#include <wick/levels.h>

#include "libtensor/dispatch/op.h"

typedef struct level_range {
    double lowest, highest;
} level_range;

typedef struct levels_attrs {
    int dim;           /* that a vector of factors lies along */
    wk_dtype dtype;    /* of the result */
    level_range range; /* of quantize_op */
} levels_attrs;

enum {
    LEVELS_INPUT,
    LEVELS_SCALE,
    LEVELS_ZERO
};

/* (x, scale, zero point). Each factor is one number, a vector, or else has x's shape. */
extern const op_def quantize_op, dequantize_op;

/* What the lowest `bits` of an integer dtype hold. */
level_range range_of_bits(wk_dtype dtype, int bits);

static inline level_range range_of_dtype(wk_dtype dtype)
{
    return range_of_bits(dtype, 8 * dtypes[dtype].size);
}

/* A clamp after a clamp is one clamp, to the first one's bounds after the second. */
static inline level_range clamped_to(level_range first, level_range second)
{
    return (level_range){fmin(fmax(first.lowest, second.lowest), second.highest),
                         fmin(fmax(first.highest, second.lowest), second.highest)};
}

static inline bool holds_bytes(wk_dtype dtype)
{
    return dtype == WK_INT8 || dtype == WK_UINT8;
}

/* How values and levels relate. The zero point may be NULL. */
typedef struct level_grid {
    wk_tensor *scale, *zero_point;
    int dim;
} level_grid;

/* The levels of `x` in the lowest `bits` of `dtype`. They are floating if a gradient is recorded.
 */
wk_tensor *levels_of(wk_tensor *x, level_grid grid, wk_dtype dtype, int bits);

wk_tensor *values_of_levels(wk_tensor *levels, level_grid grid, wk_dtype dtype);

#endif
