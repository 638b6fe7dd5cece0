#include "samples/samples.h"

SAMPLE_CALL(distribution_categorical_sample, wk_categorical_sample(x[0], NULL))
SAMPLE_CALL(distribution_categorical_log_prob, wk_categorical_log_prob(x[0], x[1]))
SAMPLE_CALL(distribution_categorical_entropy, wk_categorical_entropy(x[0]))
SAMPLE_CALL(distribution_normal_rsample, wk_normal_rsample(x[0], x[1], NULL))
SAMPLE_CALL(distribution_normal_log_prob, wk_normal_log_prob(x[0], x[1], x[2]))
SAMPLE_CALL(distribution_normal_entropy, wk_normal_entropy(x[0], x[1]))

const sample distribution_samples[] = {
    SAMPLE_WITH(distribution_categorical_sample, "[n,2,5]", SAMPLE_RANDOM | SAMPLE_FALLS_BACK),
    SAMPLE(distribution_categorical_log_prob, "[n,5] int64[2,n]"),
    SAMPLE(distribution_categorical_entropy, "[n,5]"),
    SAMPLE_WITH(distribution_normal_rsample, "[n,3] [3]:0.5..2", SAMPLE_RANDOM),
    SAMPLE(distribution_normal_log_prob, "[n,3] [3]:0.5..2 [n,3]"),
    SAMPLE(distribution_normal_entropy, "[n,3] [3]:0.5..2"),
    {0},
};
