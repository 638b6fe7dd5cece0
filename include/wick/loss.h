/* Loss functions. The input is floating. Options that hold tensors take no references to them. */
#ifndef WICK_LOSS_H
#define WICK_LOSS_H

#include <wick/tensor.h>

WK_BEGIN_API

/* What a loss function makes of the losses of the single elements. */
typedef enum wk_reduction {
    WK_REDUCTION_NONE = 0, /* returns them all */
    WK_REDUCTION_MEAN = 1,
    WK_REDUCTION_SUM = 2,
    WK_REDUCTION_BATCHMEAN = 3, /* for wk_kl_div alone: the sum over the size of dimension 0 */
} wk_reduction;

typedef struct wk_cross_entropy_opts {
    size_t struct_size;
    wk_tensor *weight;      /* NULL: or a factor for each class, [C], in the input's dtype */
    int64_t ignore_index;   /* -100: a label that gives no loss and no gradient */
    wk_reduction reduction; /* WK_REDUCTION_MEAN */
    double label_smoothing; /* 0: the share of each target, up to 1, that is spread evenly */
} wk_cross_entropy_opts;

/* Fills `size` bytes of `opts` with the defaults. */
void wk_cross_entropy_opts_init(wk_cross_entropy_opts *opts, size_t size);

/* The cross-entropy of `logits`, [C] or [N, C, ...], against one of two kinds of target:
 * - int64 or uint8 labels, [] or [N, ...]. A label outside 0 to C - 1 that is not ignored gives
 *   WK_ERROR_INDEX. The mean divides by the summed weights of the labels that count, so it is NaN
 *   if none does. The weight must not require a gradient.
 * - floating probabilities in the shape of `logits`. The mean divides by the number of samples. */
wk_tensor *wk_cross_entropy(wk_tensor *logits, wk_tensor *target,
                            const wk_cross_entropy_opts *opts);

/* The fields are those of wk_cross_entropy_opts. */
typedef struct wk_nll_loss_opts {
    size_t struct_size;
    wk_tensor *weight;      /* NULL */
    int64_t ignore_index;   /* -100 */
    wk_reduction reduction; /* WK_REDUCTION_MEAN */
} wk_nll_loss_opts;

/* Fills `size` bytes of `opts` with the defaults. */
void wk_nll_loss_opts_init(wk_nll_loss_opts *opts, size_t size);

/* wk_cross_entropy against labels, for an input that has been through wk_log_softmax. */
wk_tensor *wk_nll_loss(wk_tensor *log_probs, wk_tensor *target, const wk_nll_loss_opts *opts);

WK_END_API

#endif
