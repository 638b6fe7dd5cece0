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

typedef struct wk_loss_opts {
    size_t struct_size;
    wk_reduction reduction; /* WK_REDUCTION_MEAN */
} wk_loss_opts;

/* Fills `size` bytes of `opts` with the defaults. */
void wk_loss_opts_init(wk_loss_opts *opts, size_t size);

/* (x - target)^2. Here and in the next three, the two promote, and the target has the shape of
 * the input or no dimensions. Any other, as in [N] for [N, 1], gives WK_ERROR_SHAPE. */
wk_tensor *wk_mse_loss(wk_tensor *x, wk_tensor *target, const wk_loss_opts *opts);

/* |x - target|. */
wk_tensor *wk_l1_loss(wk_tensor *x, wk_tensor *target, const wk_loss_opts *opts);

typedef struct wk_smooth_l1_loss_opts {
    size_t struct_size;
    wk_reduction reduction; /* WK_REDUCTION_MEAN */
    double beta;            /* 1: not negative */
} wk_smooth_l1_loss_opts;

/* Fills `size` bytes of `opts` with the defaults. */
void wk_smooth_l1_loss_opts_init(wk_smooth_l1_loss_opts *opts, size_t size);

/* With d = |x - target|: d^2 / (2 beta) below beta, and d - beta / 2 from there on. */
wk_tensor *wk_smooth_l1_loss(wk_tensor *x, wk_tensor *target, const wk_smooth_l1_loss_opts *opts);

typedef struct wk_huber_loss_opts {
    size_t struct_size;
    wk_reduction reduction; /* WK_REDUCTION_MEAN */
    double delta;           /* 1: positive */
} wk_huber_loss_opts;

/* Fills `size` bytes of `opts` with the defaults. */
void wk_huber_loss_opts_init(wk_huber_loss_opts *opts, size_t size);

/* With d = |x - target|: d^2 / 2 below delta, and delta (d - delta / 2) from there on. */
wk_tensor *wk_huber_loss(wk_tensor *x, wk_tensor *target, const wk_huber_loss_opts *opts);

typedef struct wk_bce_opts {
    size_t struct_size;
    wk_tensor *weight;      /* NULL: or factors that broadcast to the input */
    wk_reduction reduction; /* WK_REDUCTION_MEAN */
} wk_bce_opts;

/* Fills `size` bytes of `opts` with the defaults. */
void wk_bce_opts_init(wk_bce_opts *opts, size_t size);

/* -target log(x) - (1 - target) log(1 - x), where each logarithm is at least -100. The two have the
 * same shape and dtype. A value outside 0 to 1 in either gives WK_ERROR_ARGUMENT. */
wk_tensor *wk_binary_cross_entropy(wk_tensor *x, wk_tensor *target, const wk_bce_opts *opts);

typedef struct wk_bce_with_logits_opts {
    size_t struct_size;
    wk_tensor *weight;      /* NULL: or factors that broadcast to the input */
    wk_reduction reduction; /* WK_REDUCTION_MEAN */
    wk_tensor *pos_weight;  /* NULL: or such factors for the first term alone */
} wk_bce_with_logits_opts;

/* Fills `size` bytes of `opts` with the defaults. */
void wk_bce_with_logits_opts_init(wk_bce_with_logits_opts *opts, size_t size);

/* wk_binary_cross_entropy of wk_sigmoid(logits), which stays accurate for large logits. The target
 * is floating, and has their shape. */
wk_tensor *wk_binary_cross_entropy_with_logits(wk_tensor *logits, wk_tensor *target,
                                               const wk_bce_with_logits_opts *opts);

typedef struct wk_kl_div_opts {
    size_t struct_size;
    wk_reduction reduction; /* WK_REDUCTION_MEAN; the divergence itself is WK_REDUCTION_BATCHMEAN */
    bool log_target;        /* false: the target holds logarithms too */
} wk_kl_div_opts;

/* Fills `size` bytes of `opts` with the defaults. */
void wk_kl_div_opts_init(wk_kl_div_opts *opts, size_t size);

/* target (log(target) - log_probs), where 0 log(0) is 0. Both are floating, with shapes as for
 * wk_mse_loss. */
wk_tensor *wk_kl_div(wk_tensor *log_probs, wk_tensor *target, const wk_kl_div_opts *opts);

typedef struct wk_ctc_loss_opts {
    size_t struct_size;
    int64_t blank;          /* 0: the class that stands for no label */
    wk_reduction reduction; /* WK_REDUCTION_MEAN: of each loss over its target length */
    bool zero_infinity;     /* false: a target that cannot be aligned gives 0, not infinity */
} wk_ctc_loss_opts;

/* Fills `size` bytes of `opts` with the defaults. */
void wk_ctc_loss_opts_init(wk_ctc_loss_opts *opts, size_t size);

/* The connectionist temporal classification loss of `log_probs`, [T, N, C], or [T, C] for a single
 * sequence. `targets` holds integer labels, padded as [N, S] or joined in one vector. The lengths
 * are N integers each. A label outside 0 to C - 1 gives WK_ERROR_INDEX, and a length that does not
 * fit WK_ERROR_SHAPE. A target that cannot be aligned gives no gradient.
 *
 * The gradient is that of the loss as a function of `log_probs`. PyTorch adds exp(log_probs) to it,
 * which cancels in wk_log_softmax. An export needs a fixed T, and holds a step for each frame. */
wk_tensor *wk_ctc_loss(wk_tensor *log_probs, wk_tensor *targets, wk_tensor *input_lengths,
                       wk_tensor *target_lengths, const wk_ctc_loss_opts *opts);

WK_END_API

#endif
