/* The backward pass computes the gates again from their sums, which costs little beside the
 * products, and serves every activation alike. */
#include "libtensor/cpu/vector/recurrent_cell.h"

#include "libtensor/cpu/simd/vec_math.h"

recurrent_cell describe_cell(const recurrent_attrs *attrs, const recurrent_sizes *n, int direction,
                             const real *peephole)
{
    const wk_activation *activations = attrs->activations[direction];
    bool is_plain = isinf(attrs->clip) && !attrs->coupled && !peephole;
    for (int role = 0; role < ROLE_COUNT; role++)
        is_plain &= activations[role].kind == usual_activation(role);
    return (recurrent_cell){.kind = attrs->cell,
                            .resets_first = attrs->resets_first,
                            .coupled = attrs->coupled,
                            .clip = (real)attrs->clip,
                            .activations = activations,
                            .peephole = peephole,
                            .hidden = n->hidden,
                            .plain_units = is_plain ? n->hidden / VEC_WIDTH * VEC_WIDTH : 0};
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

/* The hidden units that one vector holds. An array has a block of `hidden` numbers for each gate.
 */
typedef struct units {
    const recurrent_cell *cell;
    int64_t first, hidden;
    bool plain; /* a constant, so that the plain units' code has no branch */
} units;

/* Calls `function` with each vector of units and the further arguments. */
#define FOR_UNITS(cell, function, ...)                                           \
    do {                                                                         \
        int64_t first = 0, hidden = (cell)->hidden;                              \
        for (int64_t end = (cell)->plain_units; first < end; first += VEC_WIDTH) \
            function((units){cell, first, hidden, true}, __VA_ARGS__);           \
        for (; first < hidden; first += VEC_WIDTH)                               \
            function((units){cell, first, hidden, false}, __VA_ARGS__);          \
    } while (0)

ALWAYS_INLINE activated activate(units u, activation_role role, vec x)
{
    if (u.plain)
        return role == ROLE_GATE ? sigmoid_of(x) : tanh_of(x);
    return activate_any(u.cell, role, x);
}

ALWAYS_INLINE vec load(units u, const real *array, int64_t gate)
{
    return vec_load_up_to(array + gate * u.hidden + u.first,
                          u.plain ? VEC_WIDTH : u.hidden - u.first);
}

ALWAYS_INLINE void store(units u, real *array, int64_t gate, vec value)
{
    vec_store_up_to(array + gate * u.hidden + u.first, value,
                    u.plain ? VEC_WIDTH : u.hidden - u.first);
}

/* The CPU does not foresee reads of so many short blocks, so this asks for the next record's. */
ALWAYS_INLINE vec load_recorded(units u, const real *part, int64_t gate)
{
    __builtin_prefetch(part + u.cell->next_record + gate * u.hidden + u.first);
    return load(u, part, gate);
}

ALWAYS_INLINE vec sum_of(units u, const cell_step *step, int64_t gate)
{
    return load_recorded(u, step->sums, gate) + load(u, step->product, gate);
}

/* Records a gate's sum, and gives the gate's value. */
ALWAYS_INLINE vec open_gate(units u, activation_role role, const cell_step *step, int64_t gate,
                            vec sum)
{
    store(u, step->sums, gate, sum);
    return activate(u, role, sum).value;
}

ALWAYS_INLINE activated recorded_gate(units u, activation_role role, const cell_grads *grads,
                                      int64_t gate)
{
    return activate(u, role, load_recorded(u, grads->sums, gate));
}

enum {
    GRU_RESET,
    GRU_UPDATE,
    GRU_NEW
};
enum {
    LSTM_INPUT,
    LSTM_FORGET,
    LSTM_CELL,
    LSTM_OUTPUT
};
enum {
    PEEP_INPUT,
    PEEP_FORGET,
    PEEP_OUTPUT
};

ALWAYS_INLINE void rnn_forward(units u, const cell_step *step)
{
    store(u, step->h, 0, open_gate(u, ROLE_CANDIDATE, step, 0, sum_of(u, step, 0)));
}

ALWAYS_INLINE void rnn_backward(units u, const cell_grads *grads)
{
    vec slope = recorded_gate(u, ROLE_CANDIDATE, grads, 0).slope;
    store(u, grads->input_sums, 0, load(u, grads->h, 0) * slope);
    store(u, grads->h, 0, vec_splat(0));
}

ALWAYS_INLINE void gru_reset(units u, const cell_step *step)
{
    vec r = open_gate(u, ROLE_GATE, step, GRU_RESET, sum_of(u, step, GRU_RESET));
    store(u, step->memory, 0, r * load(u, step->h, 0));
}

ALWAYS_INLINE void gru_reset_backward(units u, const cell_grads *grads, const real *reset_h)
{
    activated r = recorded_gate(u, ROLE_GATE, grads, GRU_RESET);
    vec grad = load(u, reset_h, 0);
    store(u, grads->input_sums, GRU_RESET, grad * load(u, grads->old_h, 0) * r.slope);
    store(u, grads->h, 0, load(u, grads->h, 0) + grad * r.value);
}

ALWAYS_INLINE void gru_forward(units u, const cell_step *step)
{
    vec from_h = load(u, step->product, GRU_NEW);
    if (!u.cell->resets_first) {
        store(u, step->memory, 0, from_h);
        from_h *= open_gate(u, ROLE_GATE, step, GRU_RESET, sum_of(u, step, GRU_RESET));
    }
    vec z = open_gate(u, ROLE_GATE, step, GRU_UPDATE, sum_of(u, step, GRU_UPDATE));
    vec n_sum = load_recorded(u, step->sums, GRU_NEW) + from_h;
    vec n = open_gate(u, ROLE_CANDIDATE, step, GRU_NEW, n_sum);
    store(u, step->h, 0, vec_fma(z, load(u, step->h, 0) - n, n));
}

ALWAYS_INLINE void gru_backward(units u, const cell_grads *grads)
{
    activated z = recorded_gate(u, ROLE_GATE, grads, GRU_UPDATE);
    activated n = recorded_gate(u, ROLE_CANDIDATE, grads, GRU_NEW);
    vec dh = load(u, grads->h, 0);
    vec dz = dh * (load_recorded(u, grads->old_h, 0) - n.value) * z.slope;
    vec dn = dh * (1 - z.value) * n.slope;
    store(u, grads->h, 0, dh * z.value);
    store(u, grads->input_sums, GRU_UPDATE, dz);
    store(u, grads->input_sums, GRU_NEW, dn);
    if (u.cell->resets_first)
        return;
    activated r = recorded_gate(u, ROLE_GATE, grads, GRU_RESET);
    vec dr = dn * load_recorded(u, grads->memory, 0) * r.slope;
    store(u, grads->input_sums, GRU_RESET, dr);
    store(u, grads->product, GRU_RESET, dr);
    store(u, grads->product, GRU_UPDATE, dz);
    store(u, grads->product, GRU_NEW, dn * r.value);
}

ALWAYS_INLINE bool peeps(units u)
{
    return !u.plain && u.cell->peephole;
}

ALWAYS_INLINE bool is_coupled(units u)
{
    return !u.plain && u.cell->coupled;
}

/* Adds a peephole's weight times `x`, if the cell has peepholes. */
ALWAYS_INLINE vec peep(units u, int64_t which, vec x, vec sum)
{
    return peeps(u) ? vec_fma(load(u, u.cell->peephole, which), x, sum) : sum;
}

ALWAYS_INLINE void lstm_update(units u, const cell_step *step)
{
    vec c = load(u, step->c, 0);
    vec i_sum = peep(u, PEEP_INPUT, c, sum_of(u, step, LSTM_INPUT));
    vec f_sum = peep(u, PEEP_FORGET, c, sum_of(u, step, LSTM_FORGET));
    vec g = open_gate(u, ROLE_CANDIDATE, step, LSTM_CELL, sum_of(u, step, LSTM_CELL));
    vec i = open_gate(u, ROLE_GATE, step, LSTM_INPUT, i_sum);
    vec f = is_coupled(u) ? 1 - i : open_gate(u, ROLE_GATE, step, LSTM_FORGET, f_sum);
    store(u, step->memory, 0, c);
    store(u, step->c, 0, vec_fma(f, c, i * g));
}

ALWAYS_INLINE void lstm_output(units u, const cell_step *step)
{
    vec c = load(u, step->c, 0);
    vec o_sum = peep(u, PEEP_OUTPUT, c, sum_of(u, step, LSTM_OUTPUT));
    vec o = open_gate(u, ROLE_GATE, step, LSTM_OUTPUT, o_sum);
    store(u, step->h, 0, o * activate(u, ROLE_OUTPUT, c).value);
}

ALWAYS_INLINE void lstm_backward(units u, const cell_grads *grads)
{
    activated g = recorded_gate(u, ROLE_CANDIDATE, grads, LSTM_CELL);
    activated i = recorded_gate(u, ROLE_GATE, grads, LSTM_INPUT);
    activated f = is_coupled(u) ? (activated){1 - i.value, vec_splat(0)}
                                : recorded_gate(u, ROLE_GATE, grads, LSTM_FORGET);
    activated o = recorded_gate(u, ROLE_GATE, grads, LSTM_OUTPUT);
    vec old_c = load_recorded(u, grads->memory, 0), c = vec_fma(f.value, old_c, i.value * g.value);
    activated k = activate(u, ROLE_OUTPUT, c);

    vec dh = load(u, grads->h, 0), d_o = dh * k.value * o.slope;
    vec dc = peep(u, PEEP_OUTPUT, d_o, load(u, grads->c, 0) + dh * o.value * k.slope);
    vec di = dc * (is_coupled(u) ? g.value - old_c : g.value) * i.slope;
    vec df = dc * old_c * f.slope;
    store(u, grads->input_sums, LSTM_INPUT, di);
    store(u, grads->input_sums, LSTM_FORGET, df);
    store(u, grads->input_sums, LSTM_CELL, dc * i.value * g.slope);
    store(u, grads->input_sums, LSTM_OUTPUT, d_o);
    store(u, grads->h, 0, vec_splat(0));
    store(u, grads->c, 0, peep(u, PEEP_INPUT, di, peep(u, PEEP_FORGET, df, dc * f.value)));
    if (peeps(u)) {
        store(u, grads->peephole, PEEP_INPUT, di * old_c);
        store(u, grads->peephole, PEEP_FORGET, df * old_c);
        store(u, grads->peephole, PEEP_OUTPUT, d_o * c);
    }
}

void cell_reset(const recurrent_cell *cell, const cell_step *step)
{
    FOR_UNITS(cell, gru_reset, step);
}

void cell_reset_backward(const recurrent_cell *cell, const cell_grads *grads, const real *reset_h)
{
    FOR_UNITS(cell, gru_reset_backward, grads, reset_h);
}

void cell_forward(const recurrent_cell *cell, const cell_step *step)
{
    if (cell->kind == CELL_LSTM) {
        /* The CPU overlaps the rounds of two short loops better than those of one long one. */
        FOR_UNITS(cell, lstm_update, step);
        FOR_UNITS(cell, lstm_output, step);
    } else if (cell->kind == CELL_GRU) {
        FOR_UNITS(cell, gru_forward, step);
    } else {
        FOR_UNITS(cell, rnn_forward, step);
    }
}

void cell_backward(const recurrent_cell *cell, const cell_grads *grads)
{
    if (cell->kind == CELL_LSTM)
        FOR_UNITS(cell, lstm_backward, grads);
    else if (cell->kind == CELL_GRU)
        FOR_UNITS(cell, gru_backward, grads);
    else
        FOR_UNITS(cell, rnn_backward, grads);
}
