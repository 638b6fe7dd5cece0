/* Modules that normalize, with the functions of norm.h. Each "weight" starts as ones, and each
 * "bias" as zeros. What layers.h says of all standard modules holds here too. */
#ifndef WICK_NORM_LAYERS_H
#define WICK_NORM_LAYERS_H

#include <wick/module.h>
#include <wick/norm.h>

WK_BEGIN_API

typedef struct wk_nn_batch_norm_opts {
    size_t struct_size;
    double eps; /* 1e-5 */
    double
        momentum; /* 0.1: a batch's share in the running statistics; if negative, all are equal */
    bool affine;  /* true: have a "weight" and a "bias" */

    /* true: keep the buffers "running_mean", "running_var" and "num_batches_tracked" in training
     * mode, and use them in evaluation mode. Without them, both modes use the batch's statistics.
     */
    bool track_running_stats;
} wk_nn_batch_norm_opts;

/* Fills `size` bytes of `opts` with the defaults. */
void wk_nn_batch_norm_opts_init(wk_nn_batch_norm_opts *opts, size_t size);

/* Batch norms for [N, C] or [N, C, L], for [N, C, H, W], and for [N, C, D, H, W]. */
wk_module *wk_nn_batch_norm1d(int64_t num_features, const wk_nn_batch_norm_opts *opts);
wk_module *wk_nn_batch_norm2d(int64_t num_features, const wk_nn_batch_norm_opts *opts);
wk_module *wk_nn_batch_norm3d(int64_t num_features, const wk_nn_batch_norm_opts *opts);

typedef struct wk_nn_instance_norm_opts {
    size_t struct_size;
    double eps;               /* 1e-5 */
    double momentum;          /* 0.1 */
    bool affine;              /* false */
    bool track_running_stats; /* false */
} wk_nn_instance_norm_opts;

/* Fills `size` bytes of `opts` with the defaults. */
void wk_nn_instance_norm_opts_init(wk_nn_instance_norm_opts *opts, size_t size);

/* Instance norms for one to three spatial dimensions, with a batch dimension or without. */
wk_module *wk_nn_instance_norm1d(int64_t num_features, const wk_nn_instance_norm_opts *opts);
wk_module *wk_nn_instance_norm2d(int64_t num_features, const wk_nn_instance_norm_opts *opts);
wk_module *wk_nn_instance_norm3d(int64_t num_features, const wk_nn_instance_norm_opts *opts);

typedef struct wk_nn_group_norm_opts {
    size_t struct_size;
    double eps;  /* 1e-5 */
    bool affine; /* true: have a "weight" and a "bias" */
} wk_nn_group_norm_opts;

/* Fills `size` bytes of `opts` with the defaults. */
void wk_nn_group_norm_opts_init(wk_nn_group_norm_opts *opts, size_t size);

/* wk_group_norm. `num_groups` divides `num_channels`. */
wk_module *wk_nn_group_norm(int64_t num_groups, int64_t num_channels,
                            const wk_nn_group_norm_opts *opts);

typedef struct wk_nn_layer_norm_opts {
    size_t struct_size;
    double eps;              /* 1e-5 */
    bool elementwise_affine; /* true: have a "weight" */
    bool bias;               /* true: with that, have a "bias" too */
} wk_nn_layer_norm_opts;

/* Fills `size` bytes of `opts` with the defaults. */
void wk_nn_layer_norm_opts_init(wk_nn_layer_norm_opts *opts, size_t size);

/* wk_layer_norm. */
wk_module *wk_nn_layer_norm(wk_dims normalized_shape, const wk_nn_layer_norm_opts *opts);

typedef struct wk_nn_rms_norm_opts {
    size_t struct_size;
    double eps;              /* -1: as in wk_rms_norm_opts */
    bool elementwise_affine; /* true: have a "weight" */
} wk_nn_rms_norm_opts;

/* Fills `size` bytes of `opts` with the defaults. */
void wk_nn_rms_norm_opts_init(wk_nn_rms_norm_opts *opts, size_t size);

/* wk_rms_norm. */
wk_module *wk_nn_rms_norm(wk_dims normalized_shape, const wk_nn_rms_norm_opts *opts);

/* wk_local_response_norm. */
wk_module *wk_nn_local_response_norm(int64_t size, const wk_local_response_norm_opts *opts);

WK_END_API

#endif
