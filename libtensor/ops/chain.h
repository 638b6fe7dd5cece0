/* Several elementwise ops as one, for plans. */
#ifndef LIBTENSOR_OPS_CHAIN_H
#define LIBTENSOR_OPS_CHAIN_H

#include "libtensor/ops/bound_row.h"

/* A step names each operand by a slot: an input, a number, or the result of an earlier step. */
enum {
    CHAIN_INPUTS = 5,
    CHAIN_NUMBERS = 8,
    CHAIN_STEPS = 14,
    CHAIN_ARITY = 3,
    FIRST_NUMBER_SLOT = CHAIN_INPUTS,
    FIRST_STEP_SLOT = FIRST_NUMBER_SLOT + CHAIN_NUMBERS,
    CHAIN_SLOTS = FIRST_STEP_SLOT + CHAIN_STEPS
};

typedef struct chain_step {
    bound_row function;
    uint8_t operands[CHAIN_ARITY];
} chain_step;

typedef struct chain_attrs {
    int step_count, number_count;
    chain_step steps[CHAIN_STEPS];
    double numbers[CHAIN_NUMBERS];
} chain_attrs;

/* The inputs broadcast to each other. The first is float32 or float64, and each other has that
 * dtype or is a mask of bools. The last step gives the result, which has the first's dtype. */
extern const op_def chain_op;

#endif
