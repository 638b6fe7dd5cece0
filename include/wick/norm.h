/* Normalization, of floating tensors.
 *
 * `weight` and `bias` scale and shift the normalized values, and either may be NULL. They and the
 * running statistics have the dtype of `x`, or float32 if that is a half type. Values are divided
 * by sqrt(variance + eps), where the variance is the biased one.
 *
 * The modules of norm_layers.h take the same options. Their mode stands in for `training` and
 * `use_input_stats`. Options that say what a module has do not concern the functions.
 */
#ifndef WICK_NORM_H
#define WICK_NORM_H

#include <wick/tensor.h>

WK_BEGIN_API

typedef struct wk_batch_norm_opts {
    size_t struct_size;
    bool training;   /* false: use the batch's statistics, and update the running ones */
    double momentum; /* 0.1: the batch's share in that update */
    double eps;      /* 1e-5 */
    bool affine;     /* true: a module has a "weight" and a "bias" */

    /* true: a module has the buffers "running_mean", "running_var" and "num_batches_tracked", and
     * uses them in evaluation mode. Without them, both modes use the batch's statistics. */
    bool track_running_stats;
} wk_batch_norm_opts;

/* Fills `size` bytes of `opts` with the defaults. */
void wk_batch_norm_opts_init(wk_batch_norm_opts *opts, size_t size);

/* Normalizes each channel of `x`, [batch, channels, ...]. The other tensors are [channels].
 *
 * In training the running statistics may both be NULL. If given they are changed in place, towards
 * the mean and the unbiased variance, unless `x` is empty. One value for each channel is an error.
 */
wk_tensor *wk_batch_norm(wk_tensor *x, wk_tensor *running_mean, wk_tensor *running_var,
                         wk_tensor *weight, wk_tensor *bias, const wk_batch_norm_opts *opts);

typedef struct wk_instance_norm_opts {
    size_t struct_size;
    bool use_input_stats;     /* true: use each sample's statistics, not the running ones */
    double momentum;          /* 0.1: the batch's share in the running statistics */
    double eps;               /* 1e-5 */
    bool affine;              /* false: as in wk_batch_norm_opts */
    bool track_running_stats; /* false: likewise */
} wk_instance_norm_opts;

/* Fills `size` bytes of `opts` with the defaults. */
void wk_instance_norm_opts_init(wk_instance_norm_opts *opts, size_t size);

/* wk_batch_norm for each sample apart. Running statistics move towards the samples' average. */
wk_tensor *wk_instance_norm(wk_tensor *x, wk_tensor *running_mean, wk_tensor *running_var,
                            wk_tensor *weight, wk_tensor *bias, const wk_instance_norm_opts *opts);

typedef struct wk_group_norm_opts {
    size_t struct_size;
    double eps;  /* 1e-5 */
    bool affine; /* true: a module has a "weight" and a "bias" */
} wk_group_norm_opts;

/* Fills `size` bytes of `opts` with the defaults. */
void wk_group_norm_opts_init(wk_group_norm_opts *opts, size_t size);

/* Normalizes each sample of `x`, [batch, channels, ...], in `num_groups` groups of neighbouring
 * channels. That number must divide the channels. `weight` and `bias` are [channels]. */
wk_tensor *wk_group_norm(wk_tensor *x, int64_t num_groups, wk_tensor *weight, wk_tensor *bias,
                         const wk_group_norm_opts *opts);

typedef struct wk_layer_norm_opts {
    size_t struct_size;
    double eps;              /* 1e-5 */
    bool elementwise_affine; /* true: a module has a "weight" */
    bool bias;               /* true: with that, it has a "bias" too */
} wk_layer_norm_opts;

/* Fills `size` bytes of `opts` with the defaults. */
void wk_layer_norm_opts_init(wk_layer_norm_opts *opts, size_t size);

/* Normalizes over the last dimensions of `x`, whose sizes must be `normalized_shape`. That is also
 * the shape of `weight` and `bias`. */
wk_tensor *wk_layer_norm(wk_tensor *x, wk_dims normalized_shape, wk_tensor *weight, wk_tensor *bias,
                         const wk_layer_norm_opts *opts);

/* The same with an integer vector for the shape (see dynamic.h). */
wk_tensor *wk_layer_norm_dynamic(wk_tensor *x, wk_tensor *normalized_shape, wk_tensor *weight,
                                 wk_tensor *bias, const wk_layer_norm_opts *opts);

typedef struct wk_rms_norm_opts {
    size_t struct_size;
    double eps; /* -1: if negative, the machine epsilon of float64 for it, and else of float32 */
    bool elementwise_affine; /* true: a module has a "weight" */
} wk_rms_norm_opts;

/* Fills `size` bytes of `opts` with the defaults. */
void wk_rms_norm_opts_init(wk_rms_norm_opts *opts, size_t size);

/* x / sqrt(mean(x^2) + eps) * weight, over the same dimensions as in wk_layer_norm. */
wk_tensor *wk_rms_norm(wk_tensor *x, wk_dims normalized_shape, wk_tensor *weight,
                       const wk_rms_norm_opts *opts);

/* The same with an integer vector for the shape (see dynamic.h). */
wk_tensor *wk_rms_norm_dynamic(wk_tensor *x, wk_tensor *normalized_shape, wk_tensor *weight,
                               const wk_rms_norm_opts *opts);

typedef struct wk_local_response_norm_opts {
    size_t struct_size;
    double alpha; /* 1e-4 */
    double beta;  /* 0.75 */
    double k;     /* 1 */
} wk_local_response_norm_opts;

/* Fills `size` bytes of `opts` with the defaults. */
void wk_local_response_norm_opts_init(wk_local_response_norm_opts *opts, size_t size);

/* x / (k + alpha / size * sum(x^2))^beta, for `x` of [batch, channels, length, ...]. The sum is
 * over `size` neighbouring channels, which start size / 2 before each. */
wk_tensor *wk_local_response_norm(wk_tensor *x, int64_t size,
                                  const wk_local_response_norm_opts *opts);

typedef struct wk_normalize_opts {
    size_t struct_size;
    double p;   /* 2: which norm, as in wk_norm */
    int dim;    /* 1 */
    double eps; /* 1e-12 */
} wk_normalize_opts;

/* Fills `size` bytes of `opts` with the defaults. */
void wk_normalize_opts_init(wk_normalize_opts *opts, size_t size);

/* x / max(norm, eps), with the norm taken along one dimension. */
wk_tensor *wk_normalize(wk_tensor *x, const wk_normalize_opts *opts);

WK_END_API

#endif
