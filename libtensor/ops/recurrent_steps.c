/* One recurrent layer in ordinary ops, one step at a time. */
#include <math.h>
#include <wick/activation.h>
#include <wick/arithmetic.h>
#include <wick/compare.h>
#include <wick/matmul.h>
#include <wick/shape.h>

#include "libtensor/base/scope.h"
#include "libtensor/ops/creation.h"
#include "libtensor/ops/recurrent.h"
#include "libtensor/ops/view.h"

/* One direction on its way through the sequence. */
typedef struct plain_cell {
    const recurrent_attrs *attrs;
    const wk_activation *activations;
    wk_tensor *const *weights;
    extent hidden;
    wk_tensor *h, *c;
} plain_cell;

static wk_tensor *affine(wk_tensor *x, const wk_activation *a)
{
    return wk_add(wk_mul(x, wk_scalar(a->alpha)), wk_scalar(a->beta));
}

static wk_tensor *activate(const plain_cell *cell, activation_role role, wk_tensor *x)
{
    const wk_activation *a = &cell->activations[role];
    if (role != ROLE_OUTPUT && !isinf(cell->attrs->clip))
        x = wk_hardtanh(x, -cell->attrs->clip, cell->attrs->clip);
    switch (a->kind) {
    case WK_ACTIVATION_SIGMOID:
        return wk_sigmoid(x);
    case WK_ACTIVATION_RELU:
        return wk_relu(x);
    case WK_ACTIVATION_AFFINE:
        return affine(x, a);
    case WK_ACTIVATION_LEAKY_RELU:
        return wk_leaky_relu(x, a->alpha);
    case WK_ACTIVATION_THRESHOLDED_RELU:
        return wk_threshold(x, a->alpha, 0);
    case WK_ACTIVATION_SCALED_TANH:
        return wk_mul(wk_tanh(wk_mul(x, wk_scalar(a->beta))), wk_scalar(a->alpha));
    case WK_ACTIVATION_HARD_SIGMOID:
        return wk_hardtanh(affine(x, a), 0, 1);
    case WK_ACTIVATION_ELU:
        return wk_elu(x, a->alpha);
    case WK_ACTIVATION_SOFTSIGN:
        return wk_softsign(x);
    case WK_ACTIVATION_SOFTPLUS:
        return wk_softplus(x, 1, 40);
    default:
        return wk_tanh(x);
    }
}

/* One gate's part of the last dimension. */
static wk_tensor *gate_of(const plain_cell *cell, wk_tensor *x, int64_t gate)
{
    return narrow_to(x, -1, extent_times(cell->hidden, gate), cell->hidden);
}

static wk_tensor *hidden_product(const plain_cell *cell, wk_tensor *h)
{
    return wk_linear(h, cell->weights[WEIGHT_HH], cell->weights[BIAS_HH]);
}

static void gru_step(plain_cell *cell, wk_tensor *from_x)
{
    wk_tensor *from_h = hidden_product(cell, cell->h);
    wk_tensor *gates = activate(cell, ROLE_GATE, wk_add(from_x, from_h));
    wk_tensor *r = gate_of(cell, gates, 0), *z = gate_of(cell, gates, 1);
    wk_tensor *reset = cell->attrs->resets_first
                           ? gate_of(cell, hidden_product(cell, wk_mul(r, cell->h)), 2)
                           : wk_mul(r, gate_of(cell, from_h, 2));
    wk_tensor *n = activate(cell, ROLE_CANDIDATE, wk_add(gate_of(cell, from_x, 2), reset));
    cell->h = wk_add(n, wk_mul(z, wk_sub(cell->h, n)));
}

static wk_tensor *peeping_gate(const plain_cell *cell, wk_tensor *sum, int64_t peephole)
{
    if (cell->weights[PEEPHOLE])
        sum = wk_add(sum, wk_mul(gate_of(cell, cell->weights[PEEPHOLE], peephole), cell->c));
    return activate(cell, ROLE_GATE, sum);
}

static void lstm_step(plain_cell *cell, wk_tensor *from_x)
{
    wk_tensor *sums = wk_add(from_x, hidden_product(cell, cell->h));
    wk_tensor *i = peeping_gate(cell, gate_of(cell, sums, 0), 0);
    wk_tensor *f = cell->attrs->coupled ? wk_sub(wk_scalar(1), i)
                                        : peeping_gate(cell, gate_of(cell, sums, 1), 1);
    wk_tensor *added = wk_mul(i, activate(cell, ROLE_CANDIDATE, gate_of(cell, sums, 2)));
    cell->c = wk_add(wk_mul(f, cell->c), added);
    wk_tensor *o = peeping_gate(cell, gate_of(cell, sums, 3), 2);
    cell->h = wk_mul(o, activate(cell, ROLE_OUTPUT, cell->c));
    if (cell->weights[WEIGHT_HR])
        cell->h = wk_linear(cell->h, cell->weights[WEIGHT_HR], NULL);
}

/* `x` for the sequences that have a step at `time`, and else `otherwise`. */
static wk_tensor *where_running(wk_tensor *lengths, int64_t time, wk_tensor *x,
                                wk_tensor *otherwise)
{
    if (!lengths || !x)
        return x;
    return wk_where(wk_unsqueeze(wk_gt(lengths, wk_scalar_int(time)), 1), x, otherwise);
}

/* Returns the step's output. */
static wk_tensor *take_step(plain_cell *cell, wk_tensor *x, wk_tensor *lengths, int64_t time)
{
    wk_tensor *old_h = cell->h, *old_c = cell->c, *zero = wk_scalar(0);
    wk_tensor *from_x = wk_linear(where_running(lengths, time, x, zero), cell->weights[WEIGHT_IH],
                                  cell->weights[BIAS_IH]);
    if (cell->attrs->cell == CELL_LSTM)
        lstm_step(cell, from_x);
    else if (cell->attrs->cell == CELL_GRU)
        gru_step(cell, from_x);
    else
        cell->h = activate(cell, ROLE_CANDIDATE, wk_add(from_x, hidden_product(cell, cell->h)));
    cell->h = where_running(lengths, time, cell->h, old_h);
    cell->c = where_running(lengths, time, cell->c, old_c);
    return where_running(lengths, time, cell->h, zero);
}

static wk_tensor *initial_state(wk_tensor *const *inputs, int index, int direction, extent width)
{
    const wk_tensor *x = inputs[RECURRENT_X];
    return inputs[index] ? wk_select(inputs[index], 0, direction)
                         : full_of(EXTENTS(extent_of(x, 1), width), x->dtype, 0);
}

void recurrent_in_steps(wk_tensor *const *inputs, const recurrent_attrs *attrs, wk_tensor **outputs)
{
    int directions = direction_count(attrs->direction);
    extent hidden = hidden_extent(inputs), state = extent_of(inputs[weight_input(0, WEIGHT_HH)], 1);
    int64_t length = read_op_count(extent_of(inputs[RECURRENT_X], 0),
                                   "a recurrent layer's gradient has ops for each step, so pad the "
                                   "input to a fixed length and give lengths");
    wk_tensor *lengths = inputs[RECURRENT_LENGTHS], *y[2] = {0}, *h[2] = {0}, *c[2] = {0};
    wk_tensor **steps = scope_allocate((size_t)length, sizeof(wk_tensor *));
    wk_tensors x = wk_unbind(inputs[RECURRENT_X], 0);
    for (int d = 0; d < directions && steps && x.items; d++) {
        plain_cell cell = {attrs, attrs->activations[d], inputs + weight_input(d, WEIGHT_IH),
                           hidden, .h = initial_state(inputs, RECURRENT_H0, d, state)};
        if (attrs->cell == CELL_LSTM)
            cell.c = initial_state(inputs, RECURRENT_C0, d, hidden);
        for (int64_t step = 0; step < length && !failed(); step++) {
            int64_t time = runs_in_reverse(attrs, d) ? length - 1 - step : step;
            steps[time] = take_step(&cell, x.items[time], lengths, time);
        }
        y[d] = wk_stack((wk_tensors){steps, length}, 0);
        h[d] = where_running(lengths, 0, cell.h, wk_scalar(0));
        c[d] = where_running(lengths, 0, cell.c, wk_scalar(0));
    }
    outputs[RECURRENT_Y] = wk_cat((wk_tensors){y, directions}, 2);
    outputs[RECURRENT_H] = wk_stack((wk_tensors){h, directions}, 0);
    outputs[RECURRENT_C] =
        attrs->cell == CELL_LSTM ? wk_stack((wk_tensors){c, directions}, 0) : NULL;
}
