/* Ops that compute on levels of 8 bits. They have no derivative and no symbolic: plans are
 * rewritten to them, and an imported model calls them unless it is being exported. */
#ifndef LIBTENSOR_OPS_INTEGER_H
#define LIBTENSOR_OPS_INTEGER_H

#include "libtensor/ops/conv.h"
#include "libtensor/ops/levels.h"
#include "libtensor/ops/pool.h"

/* A layer's inputs. All but the first two may be NULL. Those of a filter are vectors with a number
 * for each filter, or one number for all. */
enum {
    INTEGER_INPUT,
    INTEGER_WEIGHT,
    INTEGER_WEIGHT_ZERO, /* of a filter, in the weight's dtype */
    INTEGER_INPUT_ZERO,  /* one number, in the input's dtype */
    INTEGER_ADDEND,      /* of a filter, int32 */
    INTEGER_SCALE,       /* of a filter, float32 */
    INTEGER_BIAS,        /* likewise */
    INTEGER_RESIDUAL,    /* levels, with the result's shape */
    INTEGER_SUM_FACTORS, /* as for add_levels_op, whose first input is the layer's own levels */
    INTEGER_INPUT_COUNT
};

/* How far a layer goes depends on the dtype of its result:
 *
 *   int32     the exact sum of (input - its zero) * (weight - its zero), plus the addend
 *   float32   that times the scale, plus the bias, clamped to `range`
 *   bytes     that rounded, plus `zero_point`; and with a residual, the sum of both in levels
 */
typedef struct integer_layer_attrs {
    conv_attrs conv;
    wk_dtype dtype;
    level_range range;
    int zero_point;
} integer_layer_attrs;

enum {
    MOST_INTEGER_TERMS = 1 << 15 /* in a sum that cannot overflow */
};

/* The shapes are those of conv_op and linear_op. */
extern const op_def integer_conv_op, integer_linear_op;

/* The places in a contiguous float32 vector of factors. */
enum {
    SUM_FIRST_RATIO,
    SUM_SECOND_RATIO,
    SUM_OFFSET,
    SUM_LOWEST,
    SUM_HIGHEST,
    SUM_FACTOR_COUNT
};

/* (a, b, factors) gives a * first ratio + (b * second ratio + offset), clamped and rounded, with
 * one rounding for each step, as ONNX Runtime computes it. All have one shape and dtype. */
extern const op_def add_levels_op;

/* (x, table): element i of the contiguous table is the result for the byte whose bits are i. */
extern const op_def look_up_levels_op;

typedef struct pool_levels_attrs {
    pool_attrs pool;
    bool takes_maximum; /* and then the rest is not used */
    double ratio;       /* of the input's scale to the result's */
    int input_zero, zero_point;
} pool_levels_attrs;

/* (x) */
extern const op_def pool_levels_op;

#endif
