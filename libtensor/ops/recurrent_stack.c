/* The public recurrent functions: stacks of layers, and single steps. */
#include <math.h>
#include <wick/random.h>
#include <wick/shape.h>

#include "libtensor/base/options.h"
#include "libtensor/base/scope.h"
#include "libtensor/dispatch/apply.h"
#include "libtensor/dispatch/on_demand.h"
#include "libtensor/ops/copy.h"
#include "libtensor/ops/random.h"
#include "libtensor/ops/recurrent.h"
#include "libtensor/ops/size_check.h"
#include "libtensor/ops/view.h"

typedef struct layer_stack {
    cell_kind cell;
    wk_tensor *input, *h, *c, *lengths;
    const wk_recurrent_weights *weights;
    wk_recurrent_opts options;
} layer_stack;

void wk_recurrent_opts_init(wk_recurrent_opts *opts, size_t size)
{
    const wk_activation unset = {WK_ACTIVATION_DEFAULT, NAN, NAN};
    DEFAULT_OPTS(wk_recurrent_opts, opts, size, .num_layers = 1, .linear_before_reset = true,
                 .clip = INFINITY, .gate_activation = unset, .activation = unset,
                 .output_activation = unset, .reverse_gate_activation = unset,
                 .reverse_activation = unset, .reverse_output_activation = unset,
                 .input_bias = true, .hidden_bias = true);
}

static const wk_activation *given_activation(const wk_recurrent_opts *o, int direction, int role)
{
    const wk_activation *all[2][ROLE_COUNT] = {
        {&o->gate_activation, &o->activation, &o->output_activation},
        {&o->reverse_gate_activation, &o->reverse_activation, &o->reverse_output_activation}};
    return all[direction][role];
}

bool check_recurrent_opts(const wk_recurrent_opts *opts, bool single_step)
{
    if (single_step && (opts->num_layers != 1 || opts->direction != WK_FORWARD))
        return fail(WK_ERROR_ARGUMENT, "a cell is one layer that runs forward");
    if (!check_layer_count(opts->num_layers))
        return false;
    if ((unsigned)opts->direction > WK_BIDIRECTIONAL)
        return fail(WK_ERROR_ARGUMENT, "%d is no direction", (int)opts->direction);
    if (!check_probability(opts->dropout))
        return false;
    if (!(opts->clip > 0))
        return fail(WK_ERROR_ARGUMENT, "clip is %g, and must be positive", opts->clip);
    for (int i = 0; i < 2 * ROLE_COUNT; i++) {
        wk_activation_kind kind = given_activation(opts, i / ROLE_COUNT, i % ROLE_COUNT)->kind;
        if ((unsigned)kind > WK_ACTIVATION_SOFTPLUS)
            return fail(WK_ERROR_ARGUMENT, "%d is no kind of activation", (int)kind);
    }
    return true;
}

static wk_activation resolve_activation(wk_activation given, wk_activation fallback)
{
    static const struct {
        double alpha, beta;
    } defaults[WK_ACTIVATION_SOFTPLUS + 1] = {
        [WK_ACTIVATION_AFFINE] = {1, 0},           [WK_ACTIVATION_LEAKY_RELU] = {0.01, 0},
        [WK_ACTIVATION_THRESHOLDED_RELU] = {1, 0}, [WK_ACTIVATION_SCALED_TANH] = {1, 1},
        [WK_ACTIVATION_HARD_SIGMOID] = {0.2, 0.5}, [WK_ACTIVATION_ELU] = {1, 0},
    };
    if (given.kind == WK_ACTIVATION_DEFAULT)
        return fallback;
    return (wk_activation){given.kind,
                           isnan(given.alpha) ? defaults[given.kind].alpha : given.alpha,
                           isnan(given.beta) ? defaults[given.kind].beta : given.beta};
}

static recurrent_attrs attrs_of(cell_kind cell, const wk_recurrent_opts *o)
{
    recurrent_attrs attrs = {.cell = cell,
                             .direction = o->direction,
                             .resets_first = cell == CELL_GRU && !o->linear_before_reset,
                             .coupled = cell == CELL_LSTM && o->coupled_gates,
                             .clip = o->clip};
    for (int role = 0; role < ROLE_COUNT; role++) {
        wk_activation usual = {.kind = usual_activation(role)};
        wk_activation first = resolve_activation(*given_activation(o, 0, role), usual);
        attrs.activations[0][role] = first;
        attrs.activations[1][role] = resolve_activation(*given_activation(o, 1, role), first);
    }
    return attrs;
}

static bool place_weights(wk_tensor **inputs, int d, const wk_recurrent_weights *weights)
{
    inputs[weight_input(d, WEIGHT_IH)] = weights->weight_ih;
    inputs[weight_input(d, WEIGHT_HH)] = weights->weight_hh;
    inputs[weight_input(d, BIAS_IH)] = weights->bias_ih;
    inputs[weight_input(d, BIAS_HH)] = weights->bias_hh;
    inputs[weight_input(d, WEIGHT_HR)] = weights->weight_hr;
    inputs[weight_input(d, PEEPHOLE)] = weights->peephole;
    return READY(weights->weight_ih, weights->weight_hh) &&
           OPTIONAL(weights->bias_ih, weights->bias_hh, weights->weight_hr, weights->peephole);
}

static wk_tensor *state_of_layer(const layer_stack *stack, wk_tensor *state, int64_t layer)
{
    int64_t directions = direction_count(stack->options.direction);
    if (!state || stack->options.num_layers == 1)
        return state;
    return wk_slice(state, 0, layer * directions, (layer + 1) * directions, 1);
}

static wk_recurrent_result run_layer(const layer_stack *stack, int64_t layer, wk_tensor *x)
{
    recurrent_attrs attrs = attrs_of(stack->cell, &stack->options);
    wk_tensor *inputs[RECURRENT_INPUT_COUNT] = {x, state_of_layer(stack, stack->h, layer),
                                                state_of_layer(stack, stack->c, layer),
                                                stack->lengths};
    int directions = direction_count(attrs.direction);
    for (int d = 0; d < directions; d++) {
        if (!place_weights(inputs, d, &stack->weights[layer * directions + d]))
            return (wk_recurrent_result){0};
    }
    wk_tensor *outputs[RECURRENT_OUTPUT_COUNT];
    apply_multi(with_recurrent_kernels(&recurrent_op), inputs, COUNT_OF(inputs), &attrs, outputs,
                is_recorded(inputs, COUNT_OF(inputs)) ? RECURRENT_OUTPUT_COUNT : RECURRENT_RECORDS);
    return (wk_recurrent_result){outputs[RECURRENT_Y], outputs[RECURRENT_H], outputs[RECURRENT_C]};
}

static wk_tensor *join_states(wk_tensor **states, int64_t count)
{
    return count == 1 || !states[0] ? states[0] : wk_cat((wk_tensors){states, count}, 0);
}

/* For a stack whose tensors have a batch, after the time. */
static wk_recurrent_result run_layers(const layer_stack *stack)
{
    int64_t count = stack->options.num_layers;
    wk_tensor **h = scope_allocate(2 * (size_t)count, sizeof(wk_tensor *));
    if (!h)
        return (wk_recurrent_result){0};
    wk_tensor **c = h + count, *x = stack->input;
    for (int64_t layer = 0; layer < count && !failed(); layer++) {
        if (layer > 0 && stack->options.dropout > 0)
            x = wk_dropout(x, stack->options.dropout, true);
        wk_recurrent_result result = run_layer(stack, layer, x);
        x = result.output;
        h[layer] = result.h;
        c[layer] = result.c;
    }
    wk_tensor *all_h = join_states(h, count);
    return (wk_recurrent_result){x, all_h, join_states(c, count)};
}

static wk_tensor *with_dim(wk_tensor *x, int dim)
{
    return x ? wk_unsqueeze(x, dim) : NULL;
}

static wk_tensor *without_dim(wk_tensor *x, int dim)
{
    return x ? drop_dims(x, 1U << dim) : NULL;
}

static wk_recurrent_result run_in_any_layout(layer_stack stack)
{
    wk_recurrent_result result;
    if (stack.input->rank == 2) {
        stack.input = with_dim(stack.input, 1);
        stack.h = with_dim(stack.h, 1);
        stack.c = with_dim(stack.c, 1);
        result = run_layers(&stack);
        result.output = without_dim(result.output, 1);
        result.h = without_dim(result.h, 1);
        result.c = without_dim(result.c, 1);
    } else if (stack.options.batch_first) {
        stack.input = wk_transpose(stack.input, 0, 1);
        result = run_layers(&stack);
        result.output = wk_transpose(result.output, 0, 1);
    } else {
        result = run_layers(&stack);
    }
    return result;
}

static wk_recurrent_result close_scope_with(wk_scope *scope, wk_recurrent_result result)
{
    if (!failed())
        result = (wk_recurrent_result){wk_escape(result.output), wk_escape(result.h),
                                       wk_escape(result.c)};
    wk_scope_close(scope);
    return failed() ? (wk_recurrent_result){0} : result;
}

static bool check_layers_of_state(wk_dims state, wk_dims count, const char *name)
{
    return state.items[0] == count.items[0] ||
           fail(WK_ERROR_SHAPE, "%s %s must start with %" PRId64 ", for the layers and directions",
                name, DIMS_TEXT(state), count.items[0]);
}

static bool check_state(const layer_stack *stack, const wk_tensor *state, const char *name)
{
    int64_t count = stack->options.num_layers * direction_count(stack->options.direction);
    return !state || (check_rank(state, stack->input->rank, stack->input->rank, name) &&
                      check_sizes_with(check_layers_of_state, extents_of(state),
                                       EXTENTS(fixed_extent(count)), name));
}

static wk_recurrent_result run_stack(cell_kind cell, wk_tensor *input, wk_tensor *h, wk_tensor *c,
                                     wk_tensor *lengths, const wk_recurrent_weights *weights,
                                     const wk_recurrent_opts *opts)
{
    layer_stack stack = {cell, input, h, c, lengths, weights, READ_OPTS(wk_recurrent_opts, opts)};
    if (!READY(input, weights) || !OPTIONAL(h, c, lengths) ||
        !check_recurrent_opts(&stack.options, false) || !check_rank(input, 2, 3, "the input") ||
        !check_state(&stack, h, "the state h") || !check_state(&stack, c, "the state c"))
        return (wk_recurrent_result){0};
    wk_scope *scope = wk_scope_open();
    stack.lengths = beside(input, lengths);
    return close_scope_with(scope, run_in_any_layout(stack));
}

static wk_recurrent_result run_cell(cell_kind cell, wk_tensor *input, wk_tensor *h, wk_tensor *c,
                                    const wk_recurrent_weights *weights,
                                    const wk_recurrent_opts *opts)
{
    layer_stack stack = {cell, .weights = weights, .options = READ_OPTS(wk_recurrent_opts, opts)};
    if (!READY(input, weights) || !OPTIONAL(h, c) || !check_recurrent_opts(&stack.options, true) ||
        !check_rank(input, 1, 2, "the input") ||
        !check_rank(h, input->rank, input->rank, "the state h") ||
        !check_rank(c, input->rank, input->rank, "the state c"))
        return (wk_recurrent_result){0};
    wk_scope *scope = wk_scope_open();
    stack.options.batch_first = false;
    stack.input = with_dim(input, 0);
    stack.h = with_dim(h, 0);
    stack.c = with_dim(c, 0);
    wk_recurrent_result result = failed() ? (wk_recurrent_result){0} : run_in_any_layout(stack);
    result.h = without_dim(result.h, 0);
    result.c = without_dim(result.c, 0);
    result.output = wk_share(result.h);
    return close_scope_with(scope, result);
}

wk_recurrent_result wk_lstm(wk_tensor *input, wk_tensor *h, wk_tensor *c, wk_tensor *lengths,
                            const wk_recurrent_weights *weights, const wk_recurrent_opts *opts)
{
    API_CALL;
    return run_stack(CELL_LSTM, input, h, c, lengths, weights, opts);
}

wk_recurrent_result wk_gru(wk_tensor *input, wk_tensor *h, wk_tensor *lengths,
                           const wk_recurrent_weights *weights, const wk_recurrent_opts *opts)
{
    API_CALL;
    return run_stack(CELL_GRU, input, h, NULL, lengths, weights, opts);
}

wk_recurrent_result wk_rnn(wk_tensor *input, wk_tensor *h, wk_tensor *lengths,
                           const wk_recurrent_weights *weights, const wk_recurrent_opts *opts)
{
    API_CALL;
    return run_stack(CELL_RNN, input, h, NULL, lengths, weights, opts);
}

wk_recurrent_result wk_lstm_cell(wk_tensor *input, wk_tensor *h, wk_tensor *c,
                                 const wk_recurrent_weights *weights, const wk_recurrent_opts *opts)
{
    API_CALL;
    return run_cell(CELL_LSTM, input, h, c, weights, opts);
}

wk_tensor *wk_gru_cell(wk_tensor *input, wk_tensor *h, const wk_recurrent_weights *weights,
                       const wk_recurrent_opts *opts)
{
    API_CALL;
    wk_scope *scope = wk_scope_open();
    return wk_scope_return(scope, run_cell(CELL_GRU, input, h, NULL, weights, opts).h);
}

wk_tensor *wk_rnn_cell(wk_tensor *input, wk_tensor *h, const wk_recurrent_weights *weights,
                       const wk_recurrent_opts *opts)
{
    API_CALL;
    wk_scope *scope = wk_scope_open();
    return wk_scope_return(scope, run_cell(CELL_RNN, input, h, NULL, weights, opts).h);
}
