/* Recurrent layers as functions. recurrent_layers.h has them as modules.
 *
 * With f for `gate_activation`, g for `activation` and k for `output_activation`, one step from the
 * input x and the states h and c is as follows. A gate's sum s is W_i x + b_i + W_h h + b_h, with
 * that gate's rows of the weights, which hold the gates in the order given.
 *
 *   RNN                  h' = g(s)
 *   GRU (r, z, n)        r = f(s_r)    z = f(s_z)    n = g(W_in x + b_in + r * (W_hn h + b_hn))
 *                        h' = (1 - z) * n + z * h
 *   LSTM (i, f, g, o)    c' = f(s_f + p_f * c) * c + f(s_i + p_i * c) * g(s_g)
 *                        h' = W_hr (f(s_o + p_o * c') * k(c'))
 *
 * Below, H is the hidden size, G is the number of gates (1, 3 or 4), P is the size of the
 * projection or else H, and D is 2 for WK_BIDIRECTIONAL and else 1. */
#ifndef WICK_RECURRENT_H
#define WICK_RECURRENT_H

#include <wick/tensor.h>

WK_BEGIN_API

/* The weights of one direction of one layer, in the input's dtype. All but the first two may be
 * NULL, each by itself, except that every layer and direction has a projection or none has. */
typedef struct wk_recurrent_weights {
    wk_tensor *weight_ih; /* [G * H, features], where later layers have D * P features */
    wk_tensor *weight_hh; /* [G * H, P] */
    wk_tensor *bias_ih;   /* [G * H] */
    wk_tensor *bias_hh;   /* [G * H] */
    wk_tensor *weight_hr; /* [P, H]: an LSTM's projection */
    wk_tensor *peephole;  /* [3 * H]: an LSTM's p_i, p_f and p_o */
} wk_recurrent_weights;

typedef enum wk_direction {
    WK_FORWARD = 0,
    WK_REVERSE = 1, /* from the last step to the first. Outputs stay at their inputs' places */
    WK_BIDIRECTIONAL = 2,
} wk_direction;

/* ONNX's activations, with their default alpha and beta. */
typedef enum wk_activation_kind {
    WK_ACTIVATION_DEFAULT = 0, /* see wk_recurrent_opts */
    WK_ACTIVATION_SIGMOID = 1,
    WK_ACTIVATION_TANH = 2,
    WK_ACTIVATION_RELU = 3,
    WK_ACTIVATION_AFFINE = 4,           /* alpha x + beta; 1 and 0 */
    WK_ACTIVATION_LEAKY_RELU = 5,       /* alpha x below 0; 0.01 */
    WK_ACTIVATION_THRESHOLDED_RELU = 6, /* x above alpha, and else 0; 1 */
    WK_ACTIVATION_SCALED_TANH = 7,      /* alpha tanh(beta x); 1 and 1 */
    WK_ACTIVATION_HARD_SIGMOID = 8,     /* alpha x + beta, clamped to [0, 1]; 0.2 and 0.5 */
    WK_ACTIVATION_ELU = 9,              /* alpha (exp(x) - 1) below 0; 1 */
    WK_ACTIVATION_SOFTSIGN = 10,
    WK_ACTIVATION_SOFTPLUS = 11,
} wk_activation_kind;

typedef struct wk_activation {
    wk_activation_kind kind;
    double alpha, beta; /* NaN, for the kind's default */
} wk_activation;

/* The options of the functions, the cells and the modules. A kind of layer ignores the gates
 * and activations that it lacks. */
typedef struct wk_recurrent_opts {
    size_t struct_size;
    int64_t num_layers;     /* 1, and at most 10,000 */
    wk_direction direction; /* WK_FORWARD */
    bool batch_first;       /* false: sequences are [batch, time, ...]. States stay as they are */

    /* 0: for the outputs of each layer but the last. A module applies it in training mode alone. */
    double dropout;

    /* true, as in PyTorch. Else n = g(W_in x + b_in + W_hn (r * h) + b_hn). */
    bool linear_before_reset;

    bool coupled_gates; /* false: an LSTM's forget gate is 1 minus its input gate */
    double clip;        /* infinity: a positive bound on the size of the arguments of f and g */

    /* By default sigmoid, tanh and tanh. For a ReLU RNN: .activation.kind = WK_ACTIVATION_RELU. */
    wk_activation gate_activation, activation, output_activation;

    /* For the second direction of WK_BIDIRECTIONAL. By default each is the same as the first's. */
    wk_activation reverse_gate_activation, reverse_activation, reverse_output_activation;

    /* The parameters that a module makes. The functions go by the weights that they are given. */
    bool input_bias, hidden_bias; /* true */
    int64_t proj_size;            /* 0, for none: an LSTM's P */
    bool peepholes;               /* false: an LSTM's */
} wk_recurrent_opts;

/* Fills `size` bytes of `opts` with the defaults. */
void wk_recurrent_opts_init(wk_recurrent_opts *opts, size_t size);

/* On failure all are NULL. */
typedef struct wk_recurrent_result {
    wk_tensor *output; /* [time, batch, D * P]: h at each step of the last layer */
    wk_tensor *h;      /* [num_layers * D, batch, P]: the final states */
    wk_tensor *c;      /* [num_layers * D, batch, H] for an LSTM, and else NULL */
} wk_recurrent_result;

/* An LSTM over the floating `input` [time, batch, features], which has at least one step. `weights`
 * has num_layers * D items: layer by layer, the forward direction first. The initial states `h` and
 * `c` have the shapes of the final ones, and either may be NULL for zeros. An input [time,
 * features] is one sequence, and its states and results lack the batch too.
 *
 * `lengths` is NULL, or an int64 or int32 vector with each sequence's length, from 0 to time, in
 * any order. Inputs past a length are not used, and outputs there are 0. The final state is that of
 * the last step within the length, where the reverse direction starts. With a length of 0 it is 0.
 */
wk_recurrent_result wk_lstm(wk_tensor *input, wk_tensor *h, wk_tensor *c, wk_tensor *lengths,
                            const wk_recurrent_weights *weights, const wk_recurrent_opts *opts);

/* A GRU, in the same way. */
wk_recurrent_result wk_gru(wk_tensor *input, wk_tensor *h, wk_tensor *lengths,
                           const wk_recurrent_weights *weights, const wk_recurrent_opts *opts);

/* An Elman RNN, in the same way. */
wk_recurrent_result wk_rnn(wk_tensor *input, wk_tensor *h, wk_tensor *lengths,
                           const wk_recurrent_weights *weights, const wk_recurrent_opts *opts);

/* One step of one forward layer, from `input` [batch, features], `h` [batch, P] and `c` [batch, H],
 * or from the same with no batch. Either state may be NULL for zeros. The result has the new states
 * in those shapes, and its `output` is its `h`. */
wk_recurrent_result wk_lstm_cell(wk_tensor *input, wk_tensor *h, wk_tensor *c,
                                 const wk_recurrent_weights *weights,
                                 const wk_recurrent_opts *opts);

/* One step of a GRU, in the same way. It returns the new `h`. */
wk_tensor *wk_gru_cell(wk_tensor *input, wk_tensor *h, const wk_recurrent_weights *weights,
                       const wk_recurrent_opts *opts);

/* One step of an Elman RNN. */
wk_tensor *wk_rnn_cell(wk_tensor *input, wk_tensor *h, const wk_recurrent_weights *weights,
                       const wk_recurrent_opts *opts);

WK_END_API

#endif
