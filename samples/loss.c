#include "samples/samples.h"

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
SAMPLE_CALL(mse_loss, wk_mse_loss(x[0], x[1], NULL))
SAMPLE_CALL(l1_loss, wk_l1_loss(x[0], x[1], WK_OPTS(wk_loss_opts, .reduction = WK_REDUCTION_SUM)))
SAMPLE_CALL(smooth_l1_loss,
            wk_smooth_l1_loss(x[0], x[1], WK_OPTS(wk_smooth_l1_loss_opts, .beta = 0.7)))
SAMPLE_CALL(huber_loss, wk_huber_loss(x[0], x[1],
                                      WK_OPTS(wk_huber_loss_opts, .delta = 1.3,
                                              .reduction = WK_REDUCTION_NONE)))
SAMPLE_CALL(binary_cross_entropy,
            wk_binary_cross_entropy(x[0], x[1], WK_OPTS(wk_bce_opts, .weight = x[2])))
SAMPLE_CALL(binary_cross_entropy_with_logits,
            wk_binary_cross_entropy_with_logits(x[0], x[1],
                                                WK_OPTS(wk_bce_with_logits_opts, .weight = x[2],
                                                        .pos_weight = x[3])))
SAMPLE_CALL(kl_div_loss,
            wk_kl_div(x[0], x[1], WK_OPTS(wk_kl_div_opts, .reduction = WK_REDUCTION_BATCHMEAN)))
SAMPLE_CALL(kl_div_loss_of_logs, wk_kl_div(x[0], x[1], WK_OPTS(wk_kl_div_opts, .log_target = true)))
SAMPLE_CALL(ctc_loss, wk_ctc_loss(x[0], x[1], x[2], x[3], NULL))
SAMPLE_CALL(ctc_loss_with_options,
            wk_ctc_loss(x[0], x[1], x[2], x[3],
                        WK_OPTS(wk_ctc_loss_opts, .blank = 3, .zero_infinity = true,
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
    SAMPLE(mse_loss, "[n,m] [n,m]"),
    SAMPLE(l1_loss, "[n,5] [n,5]"),
    SAMPLE(smooth_l1_loss, "[n,7] [n,7]"),
    SAMPLE(huber_loss, "[n,7] [n,7]"),
    SAMPLE(binary_cross_entropy, "[n,5]:0.1..0.9 [n,5]:0.1..0.9 [5]"),
    SAMPLE(binary_cross_entropy_with_logits, "[n,5] [n,5]:0..1 [n,1] [5]:0.5..2"),
    SAMPLE(kl_div_loss, "[n,5] [n,5]:0.1..1"),
    SAMPLE(kl_div_loss_of_logs, "[n,m] [n,m]"),
    SAMPLE(ctc_loss, "[6,n,4] int64[n,3]:1..3 int64[n]:5..6 int64[n]:0..3"),
    SAMPLE(ctc_loss_with_options, "[4,3,4] int32[6]:0..1 int64[3]:1..4 int32[3]:2..2"),
    {0},
};
