/* What the forward and backward kernels of a recurrent layer share.
 *
 * Both go through a sequence in windows of steps, so that their scratch memory is bounded and stays
 * in the cache. Each thread takes some directions and sequences through a window, waiting for
 * nobody and keeping to memory of its own. Whatever does not depend on the step before is one
 * product for the whole window, whose rows go sequence by sequence. Steps are counted in the order
 * in which their direction takes them. */
#ifndef LIBTENSOR_CPU_VECTOR_RECURRENT_PROBLEM_H
#define LIBTENSOR_CPU_VECTOR_RECURRENT_PROBLEM_H

#include "libtensor/cpu/vector/gemm.h"
#include "libtensor/cpu/vector/recurrent_cell.h"
#include "libtensor/dispatch/kernel.h"

#define describe_recurrence PER_VARIANT(describe_recurrence)
#define pack_recurrence PER_VARIANT(pack_recurrence)
#define halves_of_recurrence PER_VARIANT(halves_of_recurrence)
#define start_recurrence PER_VARIANT(start_recurrence)
#define clear_empty_sequences PER_VARIANT(clear_empty_sequences)
#define enter_window PER_VARIANT(enter_window)
#define sequence_group_threads PER_VARIANT(sequence_group_threads)
#define store_states PER_VARIANT(store_states)
#define multiply_in_parallel PER_VARIANT(multiply_in_parallel)
#define gather_inputs PER_VARIANT(gather_inputs)
#define for_each_sequence_group PER_VARIANT(for_each_sequence_group)

/* A weight as the right operand of a product. */
typedef struct packed_weight {
    gemm_right panels;
    int64_t depth, columns;
} packed_weight;

typedef struct recurrent_direction {
    recurrent_cell cell;
    packed_weight input, hidden, projection;
    packed_weight candidate; /* the rows of weight_hh that meet r * h, which `hidden` then lacks */
    const real *bias_ih, *bias_hh;
} recurrent_direction;

typedef struct recurrence {
    const op_call *call;
    const recurrent_attrs *attrs;
    recurrent_sizes n;
    recurrent_direction directions[2];
    size_t packed_size;
    bool by_dots; /* the weights are not packed, and their `panels` have a row for each column */

    int64_t window;            /* the most steps in one */
    int64_t first_step, steps; /* of the present window */

    int64_t *lengths;
    real *h, *c;   /* [directions, batch, ...]: the states, or their gradients */
    real *product; /* [directions, batch, sums]: what a step's products give */
    real *inputs;  /* [directions, rows of a window, features] */
} recurrence;

/* Lays out the packed memory, and the shared part of the scratch memory. */
recurrence describe_recurrence(const op_call *call, workspace *scratch);

void pack_recurrence(const op_call *call);

/* The inputs that are copied anyway, and widened on the way. */
operand_set halves_of_recurrence(const op_call *call);

/* Checks the lengths and loads the states, from tensors that are NULL for zeros. */
bool start_recurrence(const recurrence *r, const wk_tensor *h, const wk_tensor *c);

/* Makes the window that starts at `first_step` the present one. */
void enter_window(recurrence *r, int64_t first_step);

/* Zeroes the states of the sequences whose length is 0. */
void clear_empty_sequences(const recurrence *r);

/* Into dense tensors, which may be NULL. */
void store_states(const recurrence *r, const wk_tensor *h, const wk_tensor *c);

/* Fills the rows of `inputs` for `count` sequences, with zeros past each length, and returns them.
 */
const real *gather_inputs(const recurrence *r, int direction, int64_t first, int64_t count);

/* gemm_parallel for a weight_product. */
void multiply_in_parallel(const recurrence *r, const gemm_problem *product);

/* Sequences that one thread takes through a window together. */
typedef struct sequence_group {
    int direction;
    int64_t first, count;
    real *h, *c, *product;                  /* their rows */
    void (*multiply)(const gemm_problem *); /* threaded where the groups are not */
} sequence_group;

typedef void group_task(const recurrence *r, const sequence_group *group);
void for_each_sequence_group(const recurrence *r, group_task *task);

/* How many threads that uses. */
int sequence_group_threads(const recurrence *r);

/* The first row of a sequence in scratch memory that holds the present window. */
static inline int64_t window_row(const recurrence *r, int direction, int64_t sequence)
{
    return direction * r->window * r->n.batch + sequence * r->steps;
}

/* The same among the records that are kept, where the windows follow each other. */
static inline int64_t record_row(const recurrence *r, int direction, int64_t sequence)
{
    return (direction * r->n.steps + r->first_step) * r->n.batch + sequence * r->steps;
}

static inline int64_t time_of(const recurrence *r, int direction, int64_t step)
{
    return runs_in_reverse(r->attrs, direction) ? r->n.steps - 1 - step : step;
}

/* The numbers of a tensor [time, batch, ...] for one time and sequence. */
static inline real *sequence_row(const wk_tensor *x, int64_t time, int64_t sequence)
{
    return (real *)x->data + time * x->strides[0] + sequence * x->strides[1];
}

/* The product of `rows` rows of `a` with a weight. */
static inline gemm_problem weight_product(int64_t rows, const real *a, int64_t a_stride,
                                          const packed_weight *weight, real *c, int64_t c_stride)
{
    return (gemm_problem){rows,
                          weight->columns,
                          weight->depth,
                          .a = {.data = a, .row_stride = a_stride, .step = 1},
                          .b = weight->panels,
                          .c = c,
                          .c_stride = c_stride};
}

static inline void clear_reals(real *to, int64_t count)
{
    for (int64_t i = 0; i < count; i += VEC_WIDTH)
        vec_store_up_to(to + i, vec_splat(0), count - i);
}

static inline void copy_reals(real *to, const real *from, int64_t count)
{
    for (int64_t i = 0; i < count; i += VEC_WIDTH)
        vec_store_up_to(to + i, vec_load_up_to(from + i, count - i), count - i);
}

/* Adds numbers that lie `stride` apart. */
static inline void add_reals(real *to, const real *from, int64_t stride, int64_t count)
{
    for (int64_t i = 0; stride != 1 && i < count; i++)
        to[i] += from[i * stride];
    for (int64_t i = 0; stride == 1 && i < count; i += VEC_WIDTH)
        vec_store_up_to(to + i,
                        vec_load_up_to(to + i, count - i) + vec_load_up_to(from + i, count - i),
                        count - i);
}

#endif
