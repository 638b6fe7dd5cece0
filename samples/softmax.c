#include "samples/samples.h"

SAMPLE_CALL(softmax_last, wk_softmax(x[0], -1))
SAMPLE_CALL(softmax_middle, wk_softmax(x[0], 1))
SAMPLE_CALL(log_softmax_last, wk_log_softmax(x[0], -1))
SAMPLE_CALL(log_softmax_first, wk_log_softmax(x[0], 0))

const sample softmax_samples[] = {
    SAMPLE(softmax_last, "[n,19]"),      SAMPLE(softmax_last, "[]"),
    SAMPLE(softmax_middle, "[n,m,9]"),   SAMPLE(log_softmax_last, "[n,3,m]"),
    SAMPLE(log_softmax_first, "[n,17]"), {0},
};
