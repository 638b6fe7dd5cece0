#include <math.h>

#include "samples/samples.h"

#define OPTIONS(...) WK_OPTS(wk_recurrent_opts, __VA_ARGS__)
#define BOTH_WAYS .direction = WK_BIDIRECTIONAL

/* The inputs are the sequence, h, c (which a GRU ignores) and the lengths, and then the weights of
 * one direction. Those of the second are their negatives. */
typedef struct two_directions {
    wk_recurrent_weights items[2];
} two_directions;

static two_directions weights_in(wk_tensor *const *x, wk_tensor *projection, wk_tensor *peephole)
{
    return (two_directions){{{x[4], x[5], x[6], x[7], projection, peephole},
                             {wk_neg(x[4]), wk_neg(x[5]), x[7], NULL, projection, NULL}}};
}

/* The batch-first sequence with NaN past each length. */
static wk_tensor *padded(wk_tensor *const *x)
{
    wk_tensor *times = wk_arange(0, (double)wk_size(x[0], 1), 1, ON_SAMPLE_DEVICE);
    return wk_masked_fill(x[0], wk_unsqueeze(wk_ge(times, wk_unsqueeze(x[3], 1)), 2), NAN);
}

static wk_tensor *joined(wk_recurrent_result result)
{
    wk_tensor *states = result.c ? wk_cat(WK_TENSORS(result.h, result.c), 2) : result.h;
    return wk_cat(WK_TENSORS(wk_flatten(result.output, 0, -1), wk_flatten(states, 0, -1)), 0);
}

static wk_tensor *lstm_wide(wk_tensor *const *x)
{
    two_directions weights = weights_in(x, NULL, NULL);
    return joined(wk_lstm(padded(x), x[1], x[2], x[3], weights.items,
                          OPTIONS(BOTH_WAYS, .batch_first = true)));
}

static wk_tensor *lstm_wide_projected(wk_tensor *const *x)
{
    two_directions weights = weights_in(x, x[8], x[9]);
    return joined(wk_lstm(x[0], x[1], x[2], x[3], weights.items, OPTIONS(BOTH_WAYS)));
}

static wk_tensor *lstm_from_zeros(wk_tensor *const *x)
{
    wk_recurrent_weights weights = {x[1], .weight_hh = x[2]};
    return joined(wk_lstm(x[0], NULL, NULL, NULL, &weights, NULL));
}

static wk_tensor *any_gru(wk_tensor *const *x, bool linear_before_reset)
{
    two_directions weights = weights_in(x, NULL, NULL);
    return joined(wk_gru(
        padded(x), x[1], x[3], weights.items,
        OPTIONS(BOTH_WAYS, .batch_first = true, .linear_before_reset = linear_before_reset)));
}

/* Only its biases get a gradient. */
static wk_tensor *rnn_frozen(wk_tensor *const *x)
{
    wk_recurrent_weights weights = {wk_detach(x[1]), wk_detach(x[2]), x[3], .bias_hh = x[4]};
    return joined(wk_rnn(wk_detach(x[0]), NULL, NULL, &weights, OPTIONS(.direction = WK_REVERSE)));
}

SAMPLE_CALL(gru_wide, any_gru(x, true))
SAMPLE_CALL(gru_wide_reset_first, any_gru(x, false))

#define TINY ":-0.1..0.1 "

const sample large_recurrent_samples[] = {
    /* One launch for many steps, at each size. */
    SAMPLE(gru_wide, "[3,5,7] [2,3,61] [] int64[3]:0..5 [183,7] [183,61]" TINY "[183] [183]"),
    SAMPLE(rnn_frozen, "[3,2,3] [100,3] [100,100]" TINY "[100] [100]"),
    SAMPLE(lstm_from_zeros, "[1100,1,2] [12,2] [12,3]" TINY),

    /* A launch for each step. */
    SAMPLE(lstm_wide,
           "[9,3,5] [2,9,132] [2,9,132] int32[9]:0..3 [528,5] [528,132]" TINY "[528] [528]"),
    SAMPLE(gru_wide, "[3,4,2] [2,3,129] [] int64[3]:0..4 [387,2] [387,129]" TINY "[387] [387]"),
    SAMPLE(gru_wide_reset_first,
           "[3,3,2] [2,3,132] [] int64[3]:1..3 [396,2] [396,132]" TINY "[396] [396]"),
    SAMPLE(lstm_wide_projected, "[4,9,3] [2,9,20] [2,9,36] int64[9]:0..4 [144,3] [144,20]" TINY
                                "[144] [144] [20,36]" TINY "[108]" TINY),
    SAMPLE_WITH(rnn_frozen, "[2,1,1] [512,1] [512,512]" TINY "[512] [512]", SAMPLE_FIXED_DTYPE),
    SAMPLE(rnn_frozen, "[3,2,2] [130,2] [130,130]" TINY "[130] [130]"),
    {0},
};
