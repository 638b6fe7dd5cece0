#include "samples/samples.h"

/* The noise is as precise as the result, since a device's differs from the CPU's by rounding. */
static wk_tensor *random_normal_of_fixed_shape(wk_tensor *const *x)
{
    wk_dtype dtype = wk_dtype_of(x[0]) == WK_FLOAT64 ? WK_FLOAT64 : WK_FLOAT32;
    return wk_mul(x[0], wk_randn(WK_DIMS(5),
                                 WK_OPTS(wk_tensor_opts, .dtype = dtype, .device = sample_device)));
}

SAMPLE_CALL(random_uniform, wk_rand_like(x[0], NULL))
SAMPLE_CALL(random_normal, wk_randn_like(x[0], NULL))
SAMPLE_CALL(random_fill, wk_uniform_(wk_clone(x[0]), -1, 3, NULL))
SAMPLE_CALL(random_integers, wk_randint_like(x[0], -3, 9, NULL))
SAMPLE_CALL(random_uniform_of_sizes,
            wk_rand_dynamic(WK_SIZES(2, wk_size_of(x[0], 0)), ON_SAMPLE_DEVICE))
SAMPLE_CALL(random_normal_of_sizes, wk_randn_dynamic(wk_shape_tensor(x[0]), ON_SAMPLE_DEVICE))
SAMPLE_CALL(random_positions,
            wk_index_select(x[0], 0,
                            wk_randint_dynamic(wk_scalar_int(0), wk_size_of(x[0], 0),
                                               WK_SIZES(wk_size_of(x[0], 1)), ON_SAMPLE_DEVICE)))
SAMPLE_CALL(random_permutation, wk_randperm_dynamic(wk_size_of(x[0], 0), ON_SAMPLE_DEVICE))
SAMPLE_CALL(random_bernoulli, wk_bernoulli(x[0], NULL))
SAMPLE_CALL(random_multinomial, wk_multinomial(x[0], 7, true, NULL))
SAMPLE_CALL(random_multinomial_distinct, wk_multinomial(x[0], 3, false, NULL))
SAMPLE_CALL(random_multinomial_of_size,
            wk_multinomial_dynamic(x[0], wk_size_of(x[0], 1), true, NULL))
SAMPLE_CALL(random_multinomial_order,
            wk_multinomial_dynamic(x[0], wk_size_of(x[0], 1), false, NULL))
SAMPLE_CALL(random_dropout, wk_dropout(x[0], 0.3, true))

const sample random_samples[] = {
    SAMPLE_WITH(random_uniform, "[n,m]", SAMPLE_RANDOM),
    SAMPLE_WITH(random_normal, "[n,m]", SAMPLE_RANDOM),
    SAMPLE_WITH(random_normal_of_fixed_shape, "[n,5]", SAMPLE_RANDOM),
    SAMPLE_WITH(random_fill, "[n,5]", SAMPLE_RANDOM),
    SAMPLE_WITH(random_integers, "int64[n,5]", SAMPLE_RANDOM),
    SAMPLE_WITH(random_uniform_of_sizes, "[n]", SAMPLE_RANDOM),
    SAMPLE_WITH(random_normal_of_sizes, "[n,m]", SAMPLE_RANDOM),
    SAMPLE_WITH(random_positions, "[n,m]", SAMPLE_RANDOM),
    SAMPLE_WITH(random_permutation, "[n]", SAMPLE_RANDOM | SAMPLE_FALLS_BACK),
    SAMPLE_WITH(random_bernoulli, "[n,5]:0..1", SAMPLE_RANDOM),
    SAMPLE_WITH(random_multinomial, "[n,5]:0.1..2", SAMPLE_RANDOM | SAMPLE_FALLS_BACK),
    SAMPLE_WITH(random_multinomial_distinct, "[5]:0.1..2", SAMPLE_RANDOM | SAMPLE_FALLS_BACK),
    SAMPLE_WITH(random_multinomial_of_size, "[n,m]:0.1..2", SAMPLE_RANDOM | SAMPLE_FALLS_BACK),
    SAMPLE_WITH(random_multinomial_order, "[n,m]:0.1..2", SAMPLE_RANDOM | SAMPLE_FALLS_BACK),
    SAMPLE_WITH(random_dropout, "[n,m]", SAMPLE_RANDOM),
    {0},
};
