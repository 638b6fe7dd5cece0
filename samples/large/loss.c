#include "samples/samples.h"

static wk_tensor *smoothed_and_weighted(wk_tensor *const *x, wk_reduction reduction)
{
    return wk_cross_entropy(x[0], x[1],
                            WK_OPTS(wk_cross_entropy_opts, .weight = wk_detach(x[2]),
                                    .ignore_index = 1, .label_smoothing = 0.2,
                                    .reduction = reduction));
}

SAMPLE_CALL(cross_entropy_of_many, wk_mul(wk_cross_entropy(x[0], x[1], NULL), wk_scalar(100)))
SAMPLE_CALL(cross_entropy_in_full,
            wk_mul(smoothed_and_weighted(x, WK_REDUCTION_MEAN), wk_scalar(100)))
SAMPLE_CALL(cross_entropy_of_each, smoothed_and_weighted(x, WK_REDUCTION_NONE))
SAMPLE_CALL(nll_loss_of_many, wk_mul(wk_nll_loss(x[0], x[1], NULL), wk_scalar(100)))
SAMPLE_CALL(ctc_loss_of_each,
            wk_ctc_loss(wk_log_softmax(x[0], 2), x[1], x[2], x[3],
                        WK_OPTS(wk_ctc_loss_opts, .reduction = WK_REDUCTION_NONE)))
SAMPLE_CALL(ctc_loss_of_long, wk_ctc_loss(wk_log_softmax(x[0], 2), x[1], x[2], x[3], NULL))

const sample large_loss_samples[] = {
    SAMPLE_WITH(cross_entropy_of_many, "[130,10] int64[130]:0..9", SAMPLE_EVERY_FORM),
    SAMPLE(cross_entropy_of_many, "[3,5003]:-20..20 int64[3]:0..5002"),
    SAMPLE(cross_entropy_in_full, "[40,256] int64[40]:0..5 [256]:0.5..2"),
    SAMPLE(cross_entropy_in_full, "[2,9,1100] uint8[2,1100]:0..8 [9]:0.5..2"),
    SAMPLE(cross_entropy_of_each, "[9,1301] int64[9]:0..3 [1301]:0.5..2"),
    SAMPLE(nll_loss_of_many, "[2500,12] int64[2500]:0..11"),
    SAMPLE(ctc_loss_of_each, "[20,9,5] int64[9,14]:1..4 int64[9]:0..20 int64[9]:0..14"),
    SAMPLE(ctc_loss_of_long, "[180,2,9] int64[280]:1..8 int64[2]:170..180 int64[2]:140..140"),
    {0},
};
