/* The loop around every reduction kernel. It tiles and threads the work, and the kernel folds
 * two-dimensional blocks of terms into wide accumulators. */
#ifndef LIBTENSOR_CPU_REDUCE_LOOP_H
#define LIBTENSOR_CPU_REDUCE_LOOP_H

#include "libtensor/dispatch/kernel.h"

/* The most results that are worked on at once. */
enum {
    REDUCTION_TILE = 1024
};

/* A double if the result is floating, and else an integer. */
typedef union accumulator {
    double real;
    int64_t integer;
} accumulator;

/* Term i of line j is at data + i * step + j * stride. */
typedef struct term_block {
    const op_call *call;
    const char *data;
    int64_t length, step;
    int64_t lines, stride;
    wk_dtype dtype;
} term_block;

typedef struct reducer {
    accumulator identity;

    /* Folds the terms of each line into that line's total. */
    void (*fold)(accumulator *totals, const term_block *block);

    /* Combines the totals of two threads. */
    accumulator (*merge)(accumulator a, accumulator b);

    /* Optional. Turns totals into results. */
    void (*finish)(accumulator *totals, int64_t count, const op_call *call);

    /* Optional, for a floating total of the terms' magnitudes to a positive `power`, or with 1 of
     * the terms. A result that is not finite or is below `smallest` may have left the range on the
     * way, so it is computed again in units of the largest term. */
    double power, smallest;
    bool is_quadratic; /* the result grows with the square of the terms, and not as they do */
} reducer;

/* The two steps of the kernel of an op whose attributes start with reduce_attrs. */
void prepare_reduction(op_call *call);
void run_reduction(const op_call *call, const reducer *method);

/* The `run` of max_dim_op and min_dim_op for any dtype and length. */
void run_extreme_with_index(const op_call *call);

/* An output of such an op as a tensor for iterating, with the reduced dimensions kept. */
wk_tensor output_with_kept_dims(const op_call *call, int index);

#endif
