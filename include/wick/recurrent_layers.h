/* Recurrent layers as modules. recurrent.h has their equations, shapes and options, and what
 * layers.h says of all standard modules holds here. Optional inputs may be NULL, or left off the
 * end of the list, so wk_forward starts from zero states and gives the first output. */
#ifndef WICK_RECURRENT_LAYERS_H
#define WICK_RECURRENT_LAYERS_H

#include <wick/module.h>
#include <wick/recurrent.h>

WK_BEGIN_API

/* Its inputs are (input, h, c, lengths), and its outputs (output, h, c).
 *
 * Its parameters are named as the fields of wk_recurrent_weights, with the layer after them, and
 * "_reverse" for the second direction of WK_BIDIRECTIONAL: "weight_ih_l0", "bias_hh_l1_reverse".
 * All are drawn evenly from +-1 / sqrt(hidden_size). `proj_size` must be below `hidden_size`. */
wk_module *wk_nn_lstm(int64_t input_size, int64_t hidden_size, const wk_recurrent_opts *opts);

/* Its inputs are (input, h, lengths), and its outputs (output, h). */
wk_module *wk_nn_gru(int64_t input_size, int64_t hidden_size, const wk_recurrent_opts *opts);

/* An Elman RNN, with the same inputs and outputs. */
wk_module *wk_nn_rnn(int64_t input_size, int64_t hidden_size, const wk_recurrent_opts *opts);

/* One step from (input, h, c) to (h, c). Its parameters' names have no layer: "weight_ih". */
wk_module *wk_nn_lstm_cell(int64_t input_size, int64_t hidden_size, const wk_recurrent_opts *opts);

/* One step from (input, h) to h. */
wk_module *wk_nn_gru_cell(int64_t input_size, int64_t hidden_size, const wk_recurrent_opts *opts);

/* The same for an Elman RNN. */
wk_module *wk_nn_rnn_cell(int64_t input_size, int64_t hidden_size, const wk_recurrent_opts *opts);

typedef enum wk_gate {
    WK_GATE_CANDIDATE = 0, /* an LSTM's g, a GRU's n, and all of an RNN */
    WK_GATE_INPUT = 1,
    WK_GATE_FORGET = 2,
    WK_GATE_OUTPUT = 3,
    WK_GATE_RESET = 4,
    WK_GATE_UPDATE = 5,
} wk_gate;

typedef enum wk_gate_part {
    WK_GATE_WEIGHT_IH = 0, /* [H, features] */
    WK_GATE_WEIGHT_HH = 1, /* [H, P] */
    WK_GATE_BIAS_IH = 2,   /* [H] */
    WK_GATE_BIAS_HH = 3,   /* [H] */
    WK_GATE_PEEPHOLE = 4,  /* [H] */
} wk_gate_part;

/* A copy of one gate's rows of a parameter, in any of the modules above. `direction` is WK_FORWARD
 * or WK_REVERSE. A layer, direction, gate or part that the module lacks is an error. */
wk_tensor *wk_get_gate(wk_module *module, int64_t layer, wk_direction direction, wk_gate gate,
                       wk_gate_part part);

/* Sets those rows to `value`, which broadcasts to their shape. It is not recorded. */
wk_status wk_set_gate(wk_module *module, int64_t layer, wk_direction direction, wk_gate gate,
                      wk_gate_part part, wk_tensor *value);

WK_END_API

#endif
