#include "tests/support/samples.h"

#define CROSS_ENTROPY(...) wk_cross_entropy(x[0], x[1], WK_OPTS(wk_cross_entropy_opts, __VA_ARGS__))

/* Class weights take no gradient, so the samples make them from integers. */
static wk_tensor *class_weights(wk_tensor *const *x)
{
    return wk_type_as(x[2], x[0]);
}

SAMPLE_CALL(cross_entropy, wk_cross_entropy(x[0], x[1], NULL))
SAMPLE_CALL(cross_entropy_weighted, CROSS_ENTROPY(.weight = class_weights(x)))
SAMPLE_CALL(cross_entropy_ignoring, CROSS_ENTROPY(.ignore_index = 5, .reduction = WK_REDUCTION_SUM))
SAMPLE_CALL(cross_entropy_smoothed, CROSS_ENTROPY(.label_smoothing = 0.2))
SAMPLE_CALL(cross_entropy_with_all_options,
            CROSS_ENTROPY(.weight = class_weights(x), .ignore_index = 1, .label_smoothing = 0.1,
                          .reduction = WK_REDUCTION_NONE))
SAMPLE_CALL(cross_entropy_soft, CROSS_ENTROPY(.weight = x[2], .label_smoothing = 0.1))
SAMPLE_CALL(nll_loss, wk_nll_loss(x[0], x[1], NULL))
SAMPLE_CALL(nll_loss_weighted,
            wk_nll_loss(x[0], x[1],
                        WK_OPTS(wk_nll_loss_opts, .weight = class_weights(x), .ignore_index = 2,
                                .reduction = WK_REDUCTION_NONE)))

const sample loss_samples[] = {
    SAMPLE(cross_entropy, "[n,19] int64[n]:0..18"),
    SAMPLE(cross_entropy, "[5] int64[]"),
    SAMPLE(cross_entropy_weighted, "[n,5,m] int64[n,m] int64[5]:1..3"),
    SAMPLE(cross_entropy_ignoring, "[n,5,9] uint8[n,9]:0..5"),
    SAMPLE(cross_entropy_smoothed, "[n,5] int64[n]"),
    SAMPLE(cross_entropy_with_all_options, "[n,5,2,m] int64[n,2,m] int64[5]:1..3"),
    SAMPLE(cross_entropy_with_all_options, "[m,19] int64[m] int64[19]:1..3"),
    SAMPLE(cross_entropy_soft, "[n,4,m] [n,4,m]:0..1 [4]:0.5..2"),
    SAMPLE(nll_loss, "[n,5] int64[n]"),
    SAMPLE(nll_loss_weighted, "[n,5,m] int64[n,m] int64[5]:1..3"),
    {0},
};
