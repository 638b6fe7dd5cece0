#include "libtensor/ops/recurrent.h"

#include <stdio.h>
#include <wick/autograd.h>
#include <wick/copy.h>
#include <wick/recurrent_layers.h>
#include <wick/shape.h>
#include <wick/view.h>

#include "libtensor/scope.h"
#include "nn/layer.h"

typedef struct recurrent_layer {
    cell_kind cell;
    bool single_step;
    int64_t hidden_size;
    wk_recurrent_opts options;
    wk_recurrent_weights weights[]; /* for each layer and direction */
} recurrent_layer;

static wk_tensors forward_step(const wk_module *self, const recurrent_layer *s, wk_tensors inputs)
{
    wk_tensor *in[3];
    if (!unpack_inputs(self, inputs, 1, in, s->cell == CELL_LSTM ? 3 : 2))
        return (wk_tensors){0};
    if (s->cell != CELL_LSTM)
        return WK_TENSORS((s->cell == CELL_GRU ? wk_gru_cell : wk_rnn_cell)(
            in[0], in[1], s->weights, &s->options));
    wk_recurrent_result result = wk_lstm_cell(in[0], in[1], in[2], s->weights, &s->options);
    return WK_TENSORS(result.h, result.c);
}

static wk_tensors recurrent_forward(wk_module *self, wk_tensors inputs)
{
    const recurrent_layer *s = layer_state(self);
    if (s->single_step)
        return forward_step(self, s, inputs);
    wk_tensor *in[4];
    if (!unpack_inputs(self, inputs, 1, in, s->cell == CELL_LSTM ? 4 : 3))
        return (wk_tensors){0};
    wk_recurrent_opts options = s->options;
    if (!wk_is_training(self))
        options.dropout = 0;
    if (s->cell == CELL_LSTM) {
        wk_recurrent_result result = wk_lstm(in[0], in[1], in[2], in[3], s->weights, &options);
        return WK_TENSORS(result.output, result.h, result.c);
    }
    wk_recurrent_result result =
        (s->cell == CELL_GRU ? wk_gru : wk_rnn)(in[0], in[1], in[2], s->weights, &options);
    return WK_TENSORS(result.output, result.h);
}

static void add_weight(wk_module *self, const char *name, const char *suffix, wk_tensor **field,
                       wk_dims shape)
{
    const recurrent_layer *s = layer_state(self);
    char whole_name[64];
    snprintf(whole_name, sizeof whole_name, "%s%s", name, suffix);
    add_uniform_parameter(self, whole_name, field, shape, (double)s->hidden_size);
}

static void add_direction(wk_module *self, int64_t layer, int direction, int64_t input_size)
{
    recurrent_layer *s = layer_state(self);
    const wk_recurrent_opts *o = &s->options;
    int directions = direction_count(o->direction);
    int64_t rows = gate_count(s->cell) * s->hidden_size;
    int64_t state = o->proj_size > 0 ? o->proj_size : s->hidden_size;
    char suffix[32] = "";
    if (!s->single_step)
        snprintf(suffix, sizeof suffix, "_l%" PRId64 "%s", layer, direction ? "_reverse" : "");

    wk_recurrent_weights *w = &s->weights[layer * directions + direction];
    add_weight(self, "weight_ih", suffix, &w->weight_ih,
               WK_DIMS(rows, layer == 0 ? input_size : directions * state));
    add_weight(self, "weight_hh", suffix, &w->weight_hh, WK_DIMS(rows, state));
    if (o->input_bias)
        add_weight(self, "bias_ih", suffix, &w->bias_ih, WK_DIMS(rows));
    if (o->hidden_bias)
        add_weight(self, "bias_hh", suffix, &w->bias_hh, WK_DIMS(rows));
    if (o->proj_size > 0)
        add_weight(self, "weight_hr", suffix, &w->weight_hr, WK_DIMS(state, s->hidden_size));
    if (o->peepholes)
        add_weight(self, "peephole", suffix, &w->peephole, WK_DIMS(3 * s->hidden_size));
}

static bool check_settings(const recurrent_layer *s, int64_t input_size)
{
    const wk_recurrent_opts *o = &s->options;
    if (failed() || !check_recurrent_opts(o, s->single_step) ||
        !check_at_least(input_size, 0, "input_size") ||
        !check_at_least(s->hidden_size, 1, "hidden_size") ||
        !check_at_least(o->proj_size, 0, "proj_size"))
        return false;
    if (s->hidden_size > INT32_MAX)
        return fail(WK_ERROR_ARGUMENT, "hidden_size, %" PRId64 ", is too large", s->hidden_size);
    if (s->cell != CELL_LSTM && (o->proj_size > 0 || o->peepholes))
        return fail(WK_ERROR_ARGUMENT, "only an LSTM takes proj_size or peepholes");
    return o->proj_size < s->hidden_size ||
           fail(WK_ERROR_ARGUMENT, "proj_size, %" PRId64 ", must be below hidden_size, %" PRId64,
                o->proj_size, s->hidden_size);
}

static wk_module *recurrent_new(const char *type_name, cell_kind cell, bool single_step,
                                int64_t input_size, int64_t hidden_size,
                                const wk_recurrent_opts *opts)
{
    recurrent_layer settings = {cell, single_step, hidden_size,
                                .options = READ_OPTS(wk_recurrent_opts, opts)};
    if (!check_settings(&settings, input_size))
        return NULL;
    int directions = direction_count(settings.options.direction);
    int64_t count = settings.options.num_layers * directions;
    wk_module *self =
        wk_module_new(type_name, sizeof settings + (size_t)count * sizeof(wk_recurrent_weights),
                      WK_OPTS(wk_module_opts, .forward_multi = recurrent_forward));
    if (!self)
        return NULL;
    *(recurrent_layer *)layer_state(self) = settings;
    for (int64_t i = 0; i < count && !failed(); i++)
        add_direction(self, i / directions, (int)(i % directions), input_size);
    return layer_finish(self);
}

wk_module *wk_nn_lstm(int64_t input_size, int64_t hidden_size, const wk_recurrent_opts *opts)
{
    API_CALL;
    return recurrent_new("LSTM", CELL_LSTM, false, input_size, hidden_size, opts);
}

wk_module *wk_nn_lstm_cell(int64_t input_size, int64_t hidden_size, const wk_recurrent_opts *opts)
{
    API_CALL;
    return recurrent_new("LSTMCell", CELL_LSTM, true, input_size, hidden_size, opts);
}

wk_module *wk_nn_gru(int64_t input_size, int64_t hidden_size, const wk_recurrent_opts *opts)
{
    API_CALL;
    return recurrent_new("GRU", CELL_GRU, false, input_size, hidden_size, opts);
}

wk_module *wk_nn_gru_cell(int64_t input_size, int64_t hidden_size, const wk_recurrent_opts *opts)
{
    API_CALL;
    return recurrent_new("GRUCell", CELL_GRU, true, input_size, hidden_size, opts);
}

wk_module *wk_nn_rnn(int64_t input_size, int64_t hidden_size, const wk_recurrent_opts *opts)
{
    API_CALL;
    return recurrent_new("RNN", CELL_RNN, false, input_size, hidden_size, opts);
}

wk_module *wk_nn_rnn_cell(int64_t input_size, int64_t hidden_size, const wk_recurrent_opts *opts)
{
    API_CALL;
    return recurrent_new("RNNCell", CELL_RNN, true, input_size, hidden_size, opts);
}

static const wk_recurrent_weights *find_direction(wk_module *module, int64_t layer,
                                                  wk_direction direction)
{
    if (module->calls.forward_multi != recurrent_forward)
        return fail_null(WK_ERROR_ARGUMENT, "a %s has no gates", module->type_name);
    const recurrent_layer *s = layer_state(module);
    const wk_recurrent_opts *o = &s->options;
    if (layer < 0 || layer >= o->num_layers)
        return fail_null(WK_ERROR_ARGUMENT,
                         "the %s has %" PRId64 " layers, and so no layer %" PRId64,
                         module->type_name, o->num_layers, layer);
    if (direction != WK_FORWARD && direction != WK_REVERSE)
        return fail_null(WK_ERROR_ARGUMENT, "the direction must be WK_FORWARD or WK_REVERSE");
    if (o->direction == WK_BIDIRECTIONAL)
        return &s->weights[2 * layer + (direction == WK_REVERSE)];
    if (direction != o->direction)
        return fail_null(WK_ERROR_ARGUMENT, "the %s does not run in that direction",
                         module->type_name);
    return &s->weights[layer];
}

/* The gate's place in a parameter, or -1 if it has none. */
static int64_t gate_index(cell_kind cell, wk_gate gate, wk_gate_part part)
{
    static const wk_gate orders[][4] = {
        [CELL_RNN] = {WK_GATE_CANDIDATE},
        [CELL_GRU] = {WK_GATE_RESET, WK_GATE_UPDATE, WK_GATE_CANDIDATE},
        [CELL_LSTM] = {WK_GATE_INPUT, WK_GATE_FORGET, WK_GATE_CANDIDATE, WK_GATE_OUTPUT},
    };
    static const wk_gate peepholes[] = {WK_GATE_INPUT, WK_GATE_FORGET, WK_GATE_OUTPUT};
    const wk_gate *order = part == WK_GATE_PEEPHOLE ? peepholes : orders[cell];
    int64_t index = part == WK_GATE_PEEPHOLE ? COUNT_OF(peepholes) : gate_count(cell);
    while (--index >= 0 && order[index] != gate)
        continue;
    return index;
}

/* A view with no history. */
static wk_tensor *gate_rows(wk_module *module, int64_t layer, wk_direction direction, wk_gate gate,
                            wk_gate_part part)
{
    static const char *const gate_names[] = {"candidate", "input", "forget",
                                             "output",    "reset", "update"};
    static const char *const part_names[] = {"weight_ih", "weight_hh", "bias_ih", "bias_hh",
                                             "peephole"};
    const wk_recurrent_weights *w = READY(module) ? find_direction(module, layer, direction) : NULL;
    if (!w)
        return NULL;
    if ((unsigned)gate > WK_GATE_UPDATE || (unsigned)part > WK_GATE_PEEPHOLE)
        return fail_null(WK_ERROR_ARGUMENT, "there is no gate %d with a part %d", (int)gate,
                         (int)part);
    const recurrent_layer *s = layer_state(module);
    wk_tensor *parts[] = {w->weight_ih, w->weight_hh, w->bias_ih, w->bias_hh, w->peephole};
    int64_t index = gate_index(s->cell, gate, part);
    if (!parts[part] || index < 0)
        return fail_null(WK_ERROR_ARGUMENT, "the %s has no %s gate with a %s", module->type_name,
                         gate_names[gate], part_names[part]);
    return wk_narrow(wk_detach(parts[part]), 0, index * s->hidden_size, s->hidden_size);
}

wk_tensor *wk_get_gate(wk_module *module, int64_t layer, wk_direction direction, wk_gate gate,
                       wk_gate_part part)
{
    API_CALL;
    wk_scope *scope = wk_scope_open();
    return wk_scope_return(scope, wk_clone(gate_rows(module, layer, direction, gate, part)));
}

wk_status wk_set_gate(wk_module *module, int64_t layer, wk_direction direction, wk_gate gate,
                      wk_gate_part part, wk_tensor *value)
{
    API_CALL;
    wk_scope *scope = wk_scope_open();
    wk_set_grad_enabled(false);
    if (READY(value))
        wk_copy_(gate_rows(module, layer, direction, gate, part), value);
    wk_scope_close(scope);
    return wk_error();
}
