#include "nn/layers/recurrent_layer.h"

#include <stdio.h>
#include <wick/recurrent_layers.h>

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

bool is_recurrent_layer(const wk_module *module)
{
    return module->calls.forward_multi == recurrent_forward;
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
