#include "samples/samples.h"

SAMPLE_CALL(random_many_uniform, wk_rand_like(x[0], NULL))
SAMPLE_CALL(random_many_normal, wk_randn_like(x[0], NULL))
SAMPLE_CALL(random_many_integers, wk_randint_like(x[0], -9, 99, NULL))
SAMPLE_CALL(random_many_bernoulli, wk_bernoulli(x[0], NULL))
SAMPLE_CALL(random_many_dropped, wk_dropout(x[0], 0.6, true))

const sample large_random_samples[] = {
    SAMPLE_WITH(random_many_uniform, "[37,71]", SAMPLE_EVERY_FORM),
    SAMPLE_WITH(random_many_normal, "[37,71]", SAMPLE_EVERY_FORM),
    SAMPLE(random_many_integers, "int64[37,71]"),
    SAMPLE_WITH(random_many_bernoulli, "[37,71]:0..1", SAMPLE_EVERY_FORM),
    SAMPLE_WITH(random_many_dropped, "[37,71]", SAMPLE_EVERY_FORM),
    {0},
};
