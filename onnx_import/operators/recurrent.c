#include <math.h>
#include <strings.h>

#include "libtensor/ops/size_check.h"
#include "onnx_import/run/operator.h"

enum {
    SEQUENCE,
    INPUT_WEIGHTS,
    HIDDEN_WEIGHTS,
    BIASES,
    LENGTHS,
    INITIAL_H,
    INITIAL_C,
    PEEPHOLES
};

typedef struct recurrent_kind {
    int gates, activations;
    int64_t gate_order[4]; /* where ONNX has each of wick's gates */
} recurrent_kind;

static const recurrent_kind rnn_kind = {1, 1, {0}};
static const recurrent_kind gru_kind = {3, 2, {1, 0, 2}};
static const recurrent_kind lstm_kind = {4, 3, {0, 2, 3, 1}};
static const int64_t peephole_order[] = {0, 2, 1};

static const struct {
    const char *name;
    wk_activation_kind kind;
    int parameters; /* 1 for alpha, 2 for alpha and beta */
} activation_names[] = {
    {"Sigmoid", WK_ACTIVATION_SIGMOID, 0},
    {"Tanh", WK_ACTIVATION_TANH, 0},
    {"Relu", WK_ACTIVATION_RELU, 0},
    {"Affine", WK_ACTIVATION_AFFINE, 2},
    {"LeakyRelu", WK_ACTIVATION_LEAKY_RELU, 1},
    {"ThresholdedRelu", WK_ACTIVATION_THRESHOLDED_RELU, 1},
    {"ScaledTanh", WK_ACTIVATION_SCALED_TANH, 2},
    {"HardSigmoid", WK_ACTIVATION_HARD_SIGMOID, 2},
    {"Elu", WK_ACTIVATION_ELU, 1},
    {"Softsign", WK_ACTIVATION_SOFTSIGN, 0},
    {"Softplus", WK_ACTIVATION_SOFTPLUS, 0},
};

static double take_first(real_list *list)
{
    if (list->count == 0)
        return NAN;
    list->count--;
    return *list->items++;
}

/* Only an activation that has an alpha or a beta uses up one from the list. */
static void read_activation(const import_call *call, const char *name, real_list *alphas,
                            real_list *betas, wk_activation *activation)
{
    for (int i = 0; i < COUNT_OF(activation_names); i++) {
        if (strcasecmp(name, activation_names[i].name) != 0)
            continue;
        activation->kind = activation_names[i].kind;
        activation->alpha = activation_names[i].parameters >= 1 ? take_first(alphas) : NAN;
        activation->beta = activation_names[i].parameters >= 2 ? take_first(betas) : NAN;
        return;
    }
    refuse_node(call, "the activation \"%s\" is not known", name);
}

static void read_activations(const import_call *call, int directions, wk_recurrent_opts *options)
{
    const recurrent_kind *kind = call->row->details;
    string_list names = strings_attribute(call, "activations");
    real_list alphas = reals_attribute(call, "activation_alpha");
    real_list betas = reals_attribute(call, "activation_beta");
    int needed = directions * kind->activations;
    if (names.count == 0)
        return;
    /* An RNN's default names two, also for one direction. */
    if (names.count != needed && !(kind == &rnn_kind && names.count == 2)) {
        record_error(WK_ERROR_ARGUMENT, "activations has %" PRId64 " items, and %d are needed",
                     names.count, needed);
        return;
    }
    wk_activation *slots[2][3] = {
        {&options->gate_activation, &options->activation, &options->output_activation},
        {&options->reverse_gate_activation, &options->reverse_activation,
         &options->reverse_output_activation}};
    for (int i = 0; i < needed; i++) {
        int role = kind == &rnn_kind ? 1 : i % kind->activations;
        read_activation(call, names.items[i], &alphas, &betas, slots[i / kind->activations][role]);
    }
}

static wk_recurrent_opts recurrent_options(const import_call *call)
{
    return *WK_OPTS(wk_recurrent_opts,
                    .direction = (wk_direction)choice_attribute(
                        call, "direction", CHOICES("forward", "reverse", "bidirectional")),
                    .batch_first = int_attribute(call, "layout", 0) != 0,
                    .linear_before_reset = int_attribute(call, "linear_before_reset", 0) != 0,
                    .coupled_gates = int_attribute(call, "input_forget", 0) != 0,
                    .clip = real_attribute(call, "clip", INFINITY));
}

static bool check_weight_shapes(const import_call *call, int directions)
{
    const recurrent_kind *kind = call->row->details;
    wk_tensor *const *in = call->inputs;
    if (failed() || !check_rank(in[SEQUENCE], 3, 3, "X") ||
        !check_rank(in[HIDDEN_WEIGHTS], 3, 3, "R"))
        return false;
    int64_t hidden = int_attribute(call, "hidden_size", in[HIDDEN_WEIGHTS]->sizes[2]);
    if (hidden < 1 || hidden > INT32_MAX)
        return fail(WK_ERROR_SHAPE, "hidden_size is %" PRId64 ", and must be from 1 to %d", hidden,
                    INT32_MAX);
    int64_t rows = kind->gates * hidden;
    extents input_weights =
        EXTENTS(fixed_extent(directions), fixed_extent(rows), extent_of(in[SEQUENCE], 2));
    return check_extents(in[INPUT_WEIGHTS], input_weights, "W") &&
           check_extents(in[HIDDEN_WEIGHTS], fixed_extents(WK_DIMS(directions, rows, hidden)),
                         "R") &&
           check_extents(in[BIASES], fixed_extents(WK_DIMS(directions, 2 * rows)), "B") &&
           check_extents(in[PEEPHOLES], fixed_extents(WK_DIMS(directions, 3 * hidden)), "P");
}

/* One direction's block of rows for each gate, in wick's order, from block `first` on. */
static wk_tensor *gate_rows(const import_call *call, int input, int direction, int first)
{
    const recurrent_kind *kind = call->row->details;
    if (!call->inputs[input])
        return NULL;
    const int64_t *order = input == PEEPHOLES ? peephole_order : kind->gate_order;
    int count = input == PEEPHOLES ? COUNT_OF(peephole_order) : kind->gates;
    int64_t hidden = has_attribute(call, "hidden_size") ? int_attribute(call, "hidden_size", 0)
                                                        : wk_size(call->inputs[HIDDEN_WEIGHTS], 2);
    wk_tensor *rows = wk_select(call->inputs[input], 0, direction), *blocks[4];
    for (int gate = 0; gate < count; gate++)
        blocks[gate] = wk_narrow(rows, 0, (first + order[gate]) * hidden, hidden);
    return wk_cat((wk_tensors){blocks, count}, 0);
}

static wk_recurrent_weights weights_of(const import_call *call, int direction)
{
    const recurrent_kind *kind = call->row->details;
    return (wk_recurrent_weights){.weight_ih = gate_rows(call, INPUT_WEIGHTS, direction, 0),
                                  .weight_hh = gate_rows(call, HIDDEN_WEIGHTS, direction, 0),
                                  .bias_ih = gate_rows(call, BIASES, direction, 0),
                                  .bias_hh = gate_rows(call, BIASES, direction, kind->gates),
                                  .peephole = gate_rows(call, PEEPHOLES, direction, 0)};
}

/* With the batch first, ONNX has it first in the states too. */
static wk_tensor *swapped_state(wk_tensor *state, const wk_recurrent_opts *options)
{
    return state && options->batch_first ? wk_transpose(state, 0, 1) : state;
}

static void import_recurrent(import_call *call)
{
    const recurrent_kind *kind = call->row->details;
    wk_recurrent_opts options = recurrent_options(call);
    int directions = options.direction == WK_BIDIRECTIONAL ? 2 : 1;
    read_activations(call, directions, &options);
    if (!check_weight_shapes(call, directions))
        return;
    wk_recurrent_weights weights[2];
    for (int direction = 0; direction < directions; direction++)
        weights[direction] = weights_of(call, direction);
    wk_tensor *x = call->inputs[SEQUENCE], *lengths = call->inputs[LENGTHS];
    wk_tensor *h = swapped_state(call->inputs[INITIAL_H], &options);
    wk_tensor *c = swapped_state(call->inputs[INITIAL_C], &options);
    wk_recurrent_result result = kind == &lstm_kind  ? wk_lstm(x, h, c, lengths, weights, &options)
                                 : kind == &gru_kind ? wk_gru(x, h, lengths, weights, &options)
                                                     : wk_rnn(x, h, lengths, weights, &options);
    wk_tensor *y = directions == 2 ? wk_stack(wk_chunk(result.output, 2, 2), 2)
                                   : wk_unsqueeze(result.output, 2);
    call->outputs[0] = options.batch_first ? y : wk_transpose(y, 1, 2);
    call->outputs[1] = swapped_state(result.h, &options);
    call->outputs[2] = swapped_state(result.c, &options);
}

enum {
    RECURRENT_WEIGHTS =
        INPUT(INPUT_WEIGHTS) | INPUT(HIDDEN_WEIGHTS) | INPUT(BIASES) | INPUT(PEEPHOLES)
};

const onnx_operator recurrent_operators[] = {
    {"RNN", 1, import_recurrent, 3, .weights = RECURRENT_WEIGHTS, .details = &rnn_kind},
    {"GRU", 1, import_recurrent, 3, .weights = RECURRENT_WEIGHTS, .details = &gru_kind},
    {"LSTM", 1, import_recurrent, 3, .weights = RECURRENT_WEIGHTS, .details = &lstm_kind},
    {0},
};
