#ifndef LIBTENSOR_OPS_RECURRENT_H
#define LIBTENSOR_OPS_RECURRENT_H

#include <wick/recurrent.h>

#include "libtensor/dispatch/op.h"

typedef enum cell_kind {
    CELL_RNN,
    CELL_GRU,
    CELL_LSTM
} cell_kind;

/* What wick/recurrent.h calls f, g and k. */
typedef enum activation_role {
    ROLE_GATE,
    ROLE_CANDIDATE,
    ROLE_OUTPUT,
    ROLE_COUNT
} activation_role;

typedef struct recurrent_attrs {
    cell_kind cell;
    wk_direction direction;
    bool resets_first; /* a GRU whose reset gate comes before the linear map */
    bool coupled;
    double clip;
    wk_activation activations[2][ROLE_COUNT]; /* by direction, with no default left open */
    unsigned wanted_grads;                    /* of the backward op: a bit for each input */
} recurrent_attrs;

/* The weights of a direction, as in wk_recurrent_weights. */
typedef enum recurrent_weight {
    WEIGHT_IH,
    WEIGHT_HH,
    BIAS_IH,
    BIAS_HH,
    WEIGHT_HR,
    PEEPHOLE,
    WEIGHTS_IN_DIRECTION
} recurrent_weight;

/* The inputs. Sequences are [time, batch, ...], and states [directions, batch, ...]. */
enum {
    RECURRENT_X,
    RECURRENT_H0,
    RECURRENT_C0,
    RECURRENT_LENGTHS,
    RECURRENT_WEIGHTS, /* the first of those of two directions */
    RECURRENT_INPUT_COUNT = RECURRENT_WEIGHTS + 2 * WEIGHTS_IN_DIRECTION,
    RECURRENT_WEIGHT_BITS = (1 << RECURRENT_INPUT_COUNT) - (1 << RECURRENT_WEIGHTS)
};

/* The outputs. A call that is not recorded leaves out the last. */
enum {
    RECURRENT_Y,
    RECURRENT_H,
    RECURRENT_C,
    RECURRENT_RECORDS, /* [directions, steps, batch, record], in the kernels' own order */
    RECURRENT_OUTPUT_COUNT
};

/* One layer, in all its directions. */
extern const op_def recurrent_op;

/* It takes the inputs above, and then the gradients of the first three outputs, each of which may
 * be NULL, and the records. Output i is the gradient of input i, if that is wanted. */
extern const op_def recurrent_backward_op;

typedef struct recurrent_sizes {
    int directions;
    int64_t steps, batch, features;
    int64_t hidden, state, sums; /* H, P and G * H */
    bool projects;

    /* What a step of one sequence leaves for the backward pass. First come the gates' sums, and
     * then, at these offsets: the h that it started from; an LSTM's old c, or the term of a GRU
     * that joins the reset gate to the linear map; and what is projected. */
    int64_t old_h, memory, unprojected, record;
} recurrent_sizes;

/* For infer and the kernels alone, from inputs of the right ranks. */
recurrent_sizes recurrent_sizes_of(wk_tensor *const *inputs, const recurrent_attrs *attrs);

/* H, the width of a gate. */
extent hidden_extent(wk_tensor *const *inputs);

/* The first three outputs of recurrent_op in ordinary ops, so that its gradient has one too. */
void recurrent_in_steps(wk_tensor *const *inputs, const recurrent_attrs *attrs,
                        wk_tensor **outputs);

/* Checks the options that do not depend on any tensor. */
bool check_recurrent_opts(const wk_recurrent_opts *opts, bool single_step);

static inline int weight_input(int direction, recurrent_weight weight)
{
    return RECURRENT_WEIGHTS + direction * WEIGHTS_IN_DIRECTION + (int)weight;
}

static inline wk_activation_kind usual_activation(activation_role role)
{
    return role == ROLE_GATE ? WK_ACTIVATION_SIGMOID : WK_ACTIVATION_TANH;
}

static inline int64_t gate_count(cell_kind cell)
{
    return cell == CELL_LSTM ? 4 : cell == CELL_GRU ? 3 : 1;
}

static inline int direction_count(wk_direction direction)
{
    return direction == WK_BIDIRECTIONAL ? 2 : 1;
}

static inline bool runs_in_reverse(const recurrent_attrs *attrs, int direction)
{
    return direction == 1 || attrs->direction == WK_REVERSE;
}

#endif
