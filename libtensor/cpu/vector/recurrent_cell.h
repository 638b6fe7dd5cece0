/* The gate arithmetic of one step of one sequence. The products around it are the caller's. */
#ifndef LIBTENSOR_CPU_VECTOR_RECURRENT_CELL_H
#define LIBTENSOR_CPU_VECTOR_RECURRENT_CELL_H

#include "libtensor/cpu/simd/vec.h"
#include "libtensor/ops/recurrent.h"

#define describe_cell PER_VARIANT(describe_cell)
#define cell_reset PER_VARIANT(cell_reset)
#define cell_forward PER_VARIANT(cell_forward)
#define cell_backward PER_VARIANT(cell_backward)
#define cell_reset_backward PER_VARIANT(cell_reset_backward)

typedef struct recurrent_cell {
    cell_kind kind;
    bool resets_first, coupled;
    real clip;
    const wk_activation *activations;
    const real *peephole;
    int64_t hidden;
    int64_t next_record; /* how far ahead the record lies that is used after this one */

    /* Those in whole vectors if the cell has the default options, and else 0. */
    int64_t plain_units;
} recurrent_cell;

recurrent_cell describe_cell(const recurrent_attrs *attrs, const recurrent_sizes *n, int direction,
                             const real *peephole);

typedef struct cell_step {
    real *sums;          /* the input's part of each gate's sum, which becomes the whole */
    const real *product; /* the part that comes from h */
    real *memory;        /* receives that part of the record */
    real *h, *c;         /* updated in place. Only a GRU reads h */
} cell_step;

/* For a GRU that resets first, before the candidate's product: stores r * h in `memory`. */
void cell_reset(const recurrent_cell *cell, const cell_step *step);

void cell_forward(const recurrent_cell *cell, const cell_step *step);

typedef struct cell_grads {
    const real *sums, *old_h, *memory; /* the step's record */

    /* The gradients of the new states. They become those of the old ones, less what reaches h
     * through the products. */
    real *h, *c;

    /* These receive the gradients of the two parts of the sums. They are the same array, except for
     * a GRU that resets last. */
    real *input_sums, *product;
    real *peephole; /* receives this step's share of its gradient, if the cell has one */
} cell_grads;

/* For a GRU that resets first it leaves out the reset gate. */
void cell_backward(const recurrent_cell *cell, const cell_grads *grads);

/* That gate, given the gradient of r * h. */
void cell_reset_backward(const recurrent_cell *cell, const cell_grads *grads, const real *reset_h);

#endif
