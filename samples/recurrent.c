#include "samples/samples.h"

#define WITH(...) WK_OPTS(wk_recurrent_opts, __VA_ARGS__)
#define WEIGHTS(...) ((const wk_recurrent_weights[]){__VA_ARGS__})
#define ACTIVATION(kind, alpha, beta) ((wk_activation){WK_ACTIVATION_##kind, alpha, beta})

// clang-format off
#define UNBIASED(i) {.weight_ih = x[i], .weight_hh = x[(i) + 1]}
#define BIASED(i) {x[i], x[(i) + 1], x[(i) + 2], .bias_hh = x[(i) + 3]}
#define PROJECTED(i) {x[i], x[(i) + 1], x[(i) + 2], .weight_hr = x[(i) + 3]}
#define PEEPING(i) {x[i], x[(i) + 1], .bias_hh = x[(i) + 2], .peephole = x[(i) + 3]}
// clang-format on

static wk_tensor *flat(wk_tensor *x)
{
    return wk_flatten(x, 0, -1);
}

static wk_tensor *all_of(wk_recurrent_result result)
{
    wk_tensor *both = wk_cat(WK_TENSORS(flat(result.output), flat(result.h)), 0);
    return result.c ? wk_cat(WK_TENSORS(both, flat(result.c)), 0) : both;
}

SAMPLE_CALL(rnn, all_of(wk_rnn(x[0], NULL, NULL, WEIGHTS(BIASED(1)), NULL)))
SAMPLE_CALL(rnn_relu_reverse,
            all_of(wk_rnn(x[0], x[1], x[2], WEIGHTS(UNBIASED(3)),
                          WITH(.direction = WK_REVERSE, .activation.kind = WK_ACTIVATION_RELU))))
SAMPLE_CALL(rnn_two_activations,
            all_of(wk_rnn(x[0], x[1], x[2], WEIGHTS(UNBIASED(3), UNBIASED(5)),
                          WITH(.direction = WK_BIDIRECTIONAL, .clip = 1.25,
                               .reverse_activation = ACTIVATION(SCALED_TANH, 0.75, 1.5)))))
SAMPLE_CALL(rnn_cell, wk_rnn_cell(x[0], x[1], WEIGHTS(BIASED(2)), NULL))
SAMPLE_CALL(gru_bidirectional,
            all_of(wk_gru(x[0], x[1], NULL, WEIGHTS(BIASED(2), BIASED(6)),
                          WITH(.direction = WK_BIDIRECTIONAL, .batch_first = true))))
SAMPLE_CALL(gru_reset_first,
            all_of(wk_gru(x[0], x[1], x[2], WEIGHTS(BIASED(3), UNBIASED(7)),
                          WITH(.direction = WK_BIDIRECTIONAL, .linear_before_reset = false))))
SAMPLE_CALL(gru_activations,
            wk_gru(x[0], NULL, NULL, WEIGHTS(BIASED(1)),
                   WITH(.clip = 1.5, .gate_activation.kind = WK_ACTIVATION_HARD_SIGMOID,
                        .activation = ACTIVATION(ELU, 0.5, 0)))
                .h)
SAMPLE_CALL(gru_cell, wk_gru_cell(x[0], x[1], WEIGHTS(BIASED(2)), NULL))
SAMPLE_CALL(gru_dropout, wk_gru(x[0], NULL, NULL, WEIGHTS(UNBIASED(1), UNBIASED(3)),
                                WITH(.num_layers = 2, .dropout = 0.5))
                             .output)
SAMPLE_CALL(lstm,
            wk_lstm(x[0], NULL, NULL, NULL, WEIGHTS(BIASED(1)), WITH(.batch_first = true)).output)
SAMPLE_CALL(lstm_stacked, all_of(wk_lstm(x[0], x[1], x[2], NULL, WEIGHTS(UNBIASED(3), UNBIASED(5)),
                                         WITH(.num_layers = 2))))
SAMPLE_CALL(lstm_peepholes, all_of(wk_lstm(x[0], NULL, x[1], x[2], WEIGHTS(UNBIASED(3), PEEPING(5)),
                                           WITH(.direction = WK_BIDIRECTIONAL))))
SAMPLE_CALL(lstm_coupled, wk_lstm(x[0], NULL, NULL, NULL, WEIGHTS(PEEPING(1)),
                                  WITH(.coupled_gates = true, .clip = 0.75))
                              .c)
SAMPLE_CALL(lstm_activations,
            all_of(wk_lstm(
                x[0], NULL, NULL, NULL, WEIGHTS(UNBIASED(1), UNBIASED(3)),
                WITH(.direction = WK_BIDIRECTIONAL, .gate_activation.kind = WK_ACTIVATION_SOFTSIGN,
                     .activation = ACTIVATION(LEAKY_RELU, 0.25, 0),
                     .output_activation = ACTIVATION(AFFINE, 0.25, 0.125),
                     .reverse_activation.kind = WK_ACTIVATION_SOFTPLUS,
                     .reverse_output_activation = ACTIVATION(THRESHOLDED_RELU, 0.125, 0)))))
SAMPLE_CALL(lstm_projected, all_of(wk_lstm(x[0], NULL, NULL, NULL, WEIGHTS(PROJECTED(1)), NULL)))
SAMPLE_CALL(lstm_projected_states,
            all_of(wk_lstm(x[0], x[1], x[2], x[3], WEIGHTS(PROJECTED(4), PROJECTED(8)),
                           WITH(.direction = WK_BIDIRECTIONAL))))
SAMPLE_CALL(lstm_of_later_sequences,
            all_of(wk_lstm(wk_slice(x[0], 1, 1, WK_END, 1), NULL, NULL,
                           wk_slice(x[1], 0, 1, WK_END, 1), WEIGHTS(UNBIASED(2)), NULL)))
SAMPLE_CALL(lstm_cell, all_of(wk_lstm_cell(x[0], x[1], x[2], WEIGHTS(BIASED(3)), NULL)))

/* Small recurrent weights keep rounding errors from growing along a sequence. */
#define SMALL ":-0.6..0.6 "

const sample recurrent_samples[] = {
    SAMPLE(rnn, "[m,n,2] [3,2] [3,3]" SMALL "[3] [3]"),
    SAMPLE(rnn, "[m,2] [2,2] [2,2]" SMALL "[2] [2]"),
    SAMPLE(rnn, "[2,1,1] [17,1] [17,17]:-0.2..0.2 [17] [17]"),
    SAMPLE(rnn_relu_reverse, "[m,n,2] [1,n,2] int32[n]:0..4 [2,2] [2,2]:-0.4..0.4"),
    SAMPLE(rnn_two_activations,
           "[m,n,1] [2,n,2] int64[n]:1..5 [2,1] [2,2]" SMALL "[2,1] [2,2]" SMALL),
    SAMPLE(rnn_cell, "[n,2] [n,3] [3,2] [3,3] [3] [3]"),
    SAMPLE(gru_bidirectional,
           "[n,m,1] [2,n,2] [6,1] [6,2]" SMALL "[6] [6] [6,1] [6,2]" SMALL "[6] [6]"),
    SAMPLE(gru_reset_first,
           "[m,n,1] [2,n,2] int64[n]:0..5 [6,1] [6,2]" SMALL "[6] [6] [6,1] [6,2]" SMALL),
    SAMPLE(gru_activations, "[m,n,2] [6,2] [6,2]" SMALL "[6] [6]"),
    SAMPLE(gru_cell, "[2] [3] [9,2] [9,3] [9] [9]"),
    SAMPLE_WITH(gru_dropout, "[m,n,3] [6,3] [6,2] [6,2] [6,2]", SAMPLE_RANDOM | SAMPLE_NO_GRADIENT),
    SAMPLE(lstm, "[n,m,2] [12,2] [12,3]" SMALL "[12] [12]"),
    SAMPLE(lstm_stacked, "[m,n,1] [2,n,2] [2,n,2] [8,1] [8,2]" SMALL "[8,2] [8,2]" SMALL),
    SAMPLE(lstm_peepholes,
           "[m,n,1] [2,n,2] int64[n]:0..5 [8,1] [8,2]" SMALL "[8,1] [8,2]" SMALL "[8] [6]" SMALL),
    SAMPLE(lstm_coupled, "[m,n,1] [8,1] [8,2]" SMALL "[8] [6]" SMALL),
    SAMPLE(lstm_activations, "[3,n,1] [8,1] [8,2]" SMALL "[8,1] [8,2]" SMALL),
    SAMPLE(lstm_projected, "[m,n,1] [12,1] [12,2]" SMALL "[12] [2,3]" SMALL),
    SAMPLE(lstm_projected_states, "[m,n,1] [2,n,1] [2,n,2] int64[n]:0..5 [8,1] [8,1]" SMALL
                                  "[8] [1,2]" SMALL "[8,1] [8,1]" SMALL "[8] [1,2]" SMALL),
    SAMPLE(lstm_of_later_sequences, "[3,n,1] int64[n]:0..3 [8,1] [8,2]" SMALL),
    SAMPLE(lstm_cell, "[n,2] [n,2] [n,2] [8,2] [8,2] [8] [8]"),
    {0},
};
