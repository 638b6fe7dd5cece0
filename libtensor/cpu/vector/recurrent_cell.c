/* The backward pass computes the gates again from their sums, which costs little beside the
 * products, and serves every activation alike. */
#include "libtensor/cpu/vector/recurrent_cell.h"

#include "libtensor/cpu/simd/vec_math.h"

recurrent_cell describe_cell(const recurrent_attrs *attrs, int direction, int64_t hidden,
                             const real *peephole)
{
    recurrent_cell cell = {.kind = attrs->cell,
                           .resets_first = attrs->resets_first,
                           .coupled = attrs->coupled,
                           .clip = (real)attrs->clip,
                           .activations = attrs->activations[direction],
                           .peephole = peephole,
                           .hidden = hidden};
    for (int role = 0; role < ROLE_COUNT; role++)
        cell.is_usual[role] = cell.activations[role].kind == usual_activation(role) && isinf(attrs->clip);
    return cell;
}

typedef struct activated {
    vec value, slope;
} activated;

ALWAYS_INLINE activated sigmoid_of(vec x)
{
    vec y = vec_sigmoid(x);
    return (activated){y, y * (1 - y)};
}

ALWAYS_INLINE activated tanh_of(vec x)
{
    vec y = vec_tanh(x);
    return (activated){y, 1 - y * y};
}

ALWAYS_INLINE activated apply_activation(const wk_activation *activation, vec x)
{
    real alpha = (real)activation->alpha, beta = (real)activation->beta;
    vec zero = vec_splat(0), one = vec_splat(1), y;
    switch (activation->kind) {
    case WK_ACTIVATION_SIGMOID:
        return sigmoid_of(x);
    case WK_ACTIVATION_RELU:
        return (activated){vec_max(zero, x), VEC_IF(x <= 0, zero, one)};
    case WK_ACTIVATION_AFFINE:
        return (activated){alpha * x + beta, vec_splat(alpha)};
    case WK_ACTIVATION_LEAKY_RELU:
        y = VEC_IF(x > 0, one, vec_splat(alpha));
        return (activated){x * y, y};
    case WK_ACTIVATION_THRESHOLDED_RELU:
        return (activated){VEC_IF(x <= alpha, zero, x), VEC_IF(x <= alpha, zero, one)};
    case WK_ACTIVATION_SCALED_TANH:
        y = vec_tanh(beta * x);
        return (activated){alpha * y, alpha * beta * (1 - y * y)};
    case WK_ACTIVATION_HARD_SIGMOID:
        y = alpha * x + beta;
        return (activated){vec_clamp(y, 0, 1), VEC_IF((y >= 0) & (y <= 1), vec_splat(alpha), zero)};
    case WK_ACTIVATION_ELU:
        y = alpha * vec_expm1(x);
        return (activated){VEC_IF(x > 0, x, y), VEC_IF(x > 0, one, y + alpha)};
    case WK_ACTIVATION_SOFTSIGN:
        y = 1 / (1 + vec_abs(x));
        return (activated){x * y, y * y};
    case WK_ACTIVATION_SOFTPLUS:
        return (activated){vec_max(zero, x) + vec_log1p(vec_exp(-vec_abs(x))), vec_sigmoid(x)};
    default:
        return tanh_of(x);
    }
}

static __attribute__((noinline)) activated activate_any(const recurrent_cell *cell,
                                                        activation_role role, vec x)
{
    real clip = role == ROLE_OUTPUT ? (real)INFINITY : cell->clip;
    activated result = apply_activation(&cell->activations[role], vec_clamp(x, -clip, clip));
    result.slope = VEC_IF(vec_abs(x) > clip, vec_splat(0), result.slope);
    return result;
}

ALWAYS_INLINE activated activate(const recurrent_cell *cell, activation_role role, vec x)
{
    if (__builtin_expect(cell->is_usual[role], true))
        return role == ROLE_GATE ? sigmoid_of(x) : tanh_of(x);
    return activate_any(cell, role, x);
}

/* The hidden units that one vector holds. An array has a block of `hidden` numbers for each gate. */
typedef struct units {
    int64_t first, hidden;
} units;

#define FOR_UNITS(u, cell) \
    for (units u = {0, (cell)->hidden}; (u).first < (u).hidden; (u).first += VEC_WIDTH)

ALWAYS_INLINE vec load(units u, const real *array, int64_t gate)
{
    return vec_load_up_to(array + gate * u.hidden + u.first, u.hidden - u.first);
}

ALWAYS_INLINE void store(units u, real *array, int64_t gate, vec value)
{
    vec_store_up_to(array + gate * u.hidden + u.first, value, u.hidden - u.first);
}

ALWAYS_INLINE vec sum_of(units u, cell_step step, int64_t gate)
{
    return load(u, step.sums, gate) + load(u, step.product, gate);
}

/* Records a gate's sum, and gives the gate's value. */
ALWAYS_INLINE vec open_gate(const recurrent_cell *cell, activation_role role, units u, cell_step step,
                            int64_t gate, vec sum)
{
    store(u, step.sums, gate, sum);
    return activate(cell, role, sum).value;
}

enum { GRU_RESET, GRU_UPDATE, GRU_NEW };
enum { LSTM_INPUT, LSTM_FORGET, LSTM_CELL, LSTM_OUTPUT };
enum { PEEP_INPUT, PEEP_FORGET, PEEP_OUTPUT };

static void rnn_forward(const recurrent_cell *cell, cell_step step)
{
    FOR_UNITS(u, cell)
        store(u, step.h, 0, open_gate(cell, ROLE_CANDIDATE, u, step, 0, sum_of(u, step, 0)));
}

static void rnn_backward(const recurrent_cell *cell, const cell_grads *g)
{
    FOR_UNITS(u, cell) {
        vec slope = activate(cell, ROLE_CANDIDATE, load(u, g->sums, 0)).slope;
        store(u, g->input_sums, 0, load(u, g->h, 0) * slope);
        store(u, g->h, 0, vec_splat(0));
    }
}

void cell_reset(const recurrent_cell *cell, cell_step step)
{
    FOR_UNITS(u, cell) {
        vec r = open_gate(cell, ROLE_GATE, u, step, GRU_RESET, sum_of(u, step, GRU_RESET));
        store(u, step.memory, 0, r * load(u, step.h, 0));
    }
}

void cell_reset_backward(const recurrent_cell *cell, const cell_grads *grads, const real *reset_h)
{
    FOR_UNITS(u, cell) {
        activated r = activate(cell, ROLE_GATE, load(u, grads->sums, GRU_RESET));
        vec grad = load(u, reset_h, 0);
        store(u, grads->input_sums, GRU_RESET, grad * load(u, grads->old_h, 0) * r.slope);
        store(u, grads->h, 0, load(u, grads->h, 0) + grad * r.value);
    }
}

static void gru_forward(const recurrent_cell *cell, cell_step step)
{
    FOR_UNITS(u, cell) {
        vec from_h = load(u, step.product, GRU_NEW);
        if (!cell->resets_first) {
            store(u, step.memory, 0, from_h);
            from_h *= open_gate(cell, ROLE_GATE, u, step, GRU_RESET, sum_of(u, step, GRU_RESET));
        }
        vec z = open_gate(cell, ROLE_GATE, u, step, GRU_UPDATE, sum_of(u, step, GRU_UPDATE));
        vec n = open_gate(cell, ROLE_CANDIDATE, u, step, GRU_NEW, load(u, step.sums, GRU_NEW) + from_h);
        store(u, step.h, 0, vec_fma(z, load(u, step.h, 0) - n, n));
    }
}

static void gru_backward(const recurrent_cell *cell, const cell_grads *g)
{
    FOR_UNITS(u, cell) {
        activated z = activate(cell, ROLE_GATE, load(u, g->sums, GRU_UPDATE));
        activated n = activate(cell, ROLE_CANDIDATE, load(u, g->sums, GRU_NEW));
        vec dh = load(u, g->h, 0);
        vec dz = dh * (load(u, g->old_h, 0) - n.value) * z.slope;
        vec dn = dh * (1 - z.value) * n.slope;
        store(u, g->h, 0, dh * z.value);
        store(u, g->input_sums, GRU_UPDATE, dz);
        store(u, g->input_sums, GRU_NEW, dn);
        if (cell->resets_first)
            continue;
        activated r = activate(cell, ROLE_GATE, load(u, g->sums, GRU_RESET));
        vec dr = dn * load(u, g->memory, 0) * r.slope;
        store(u, g->input_sums, GRU_RESET, dr);
        store(u, g->product, GRU_RESET, dr);
        store(u, g->product, GRU_UPDATE, dz);
        store(u, g->product, GRU_NEW, dn * r.value);
    }
}

/* Adds a peephole's weight times `x`, if the cell has peepholes. */
ALWAYS_INLINE vec peep(const recurrent_cell *cell, units u, int64_t which, vec x, vec sum)
{
    return cell->peephole ? vec_fma(load(u, cell->peephole, which), x, sum) : sum;
}

/* Two short loops overlap better in the CPU than one whose every result waits for the last. */
static void lstm_forward(const recurrent_cell *cell, cell_step step)
{
    FOR_UNITS(u, cell) {
        vec c = load(u, step.c, 0);
        vec i_sum = peep(cell, u, PEEP_INPUT, c, sum_of(u, step, LSTM_INPUT));
        vec f_sum = peep(cell, u, PEEP_FORGET, c, sum_of(u, step, LSTM_FORGET));
        vec g = open_gate(cell, ROLE_CANDIDATE, u, step, LSTM_CELL, sum_of(u, step, LSTM_CELL));
        vec i = open_gate(cell, ROLE_GATE, u, step, LSTM_INPUT, i_sum);
        vec f = cell->coupled ? 1 - i : open_gate(cell, ROLE_GATE, u, step, LSTM_FORGET, f_sum);
        store(u, step.memory, 0, c);
        store(u, step.c, 0, vec_fma(f, c, i * g));
    }
    FOR_UNITS(u, cell) {
        vec c = load(u, step.c, 0);
        vec o_sum = peep(cell, u, PEEP_OUTPUT, c, sum_of(u, step, LSTM_OUTPUT));
        vec o = open_gate(cell, ROLE_GATE, u, step, LSTM_OUTPUT, o_sum);
        store(u, step.h, 0, o * activate(cell, ROLE_OUTPUT, c).value);
    }
}

static void lstm_backward(const recurrent_cell *cell, const cell_grads *grads)
{
    FOR_UNITS(u, cell) {
        activated g = activate(cell, ROLE_CANDIDATE, load(u, grads->sums, LSTM_CELL));
        activated i = activate(cell, ROLE_GATE, load(u, grads->sums, LSTM_INPUT));
        activated f = cell->coupled ? (activated){1 - i.value, vec_splat(0)}
                                    : activate(cell, ROLE_GATE, load(u, grads->sums, LSTM_FORGET));
        activated o = activate(cell, ROLE_GATE, load(u, grads->sums, LSTM_OUTPUT));
        vec old_c = load(u, grads->memory, 0), c = vec_fma(f.value, old_c, i.value * g.value);
        activated k = activate(cell, ROLE_OUTPUT, c);

        vec dh = load(u, grads->h, 0), d_o = dh * k.value * o.slope;
        vec dc = peep(cell, u, PEEP_OUTPUT, d_o, load(u, grads->c, 0) + dh * o.value * k.slope);
        vec di = dc * (cell->coupled ? g.value - old_c : g.value) * i.slope;
        vec df = dc * old_c * f.slope;
        store(u, grads->input_sums, LSTM_INPUT, di);
        store(u, grads->input_sums, LSTM_FORGET, df);
        store(u, grads->input_sums, LSTM_CELL, dc * i.value * g.slope);
        store(u, grads->input_sums, LSTM_OUTPUT, d_o);
        store(u, grads->h, 0, vec_splat(0));
        store(u, grads->c, 0, peep(cell, u, PEEP_INPUT, di, peep(cell, u, PEEP_FORGET, df, dc * f.value)));
        if (cell->peephole) {
            store(u, grads->peephole, PEEP_INPUT, di * old_c);
            store(u, grads->peephole, PEEP_FORGET, df * old_c);
            store(u, grads->peephole, PEEP_OUTPUT, d_o * c);
        }
    }
}

void cell_forward(const recurrent_cell *cell, cell_step step)
{
    if (cell->kind == CELL_LSTM)
        lstm_forward(cell, step);
    else if (cell->kind == CELL_GRU)
        gru_forward(cell, step);
    else
        rnn_forward(cell, step);
}

void cell_backward(const recurrent_cell *cell, const cell_grads *grads)
{
    if (cell->kind == CELL_LSTM)
        lstm_backward(cell, grads);
    else if (cell->kind == CELL_GRU)
        gru_backward(cell, grads);
    else
        rnn_backward(cell, grads);
}
