/* Modules that normalize, with the functions of norm.h. Each "weight" starts as ones, and each
 * "bias" as zeros. What layers.h says of all standard modules holds here too. */
#ifndef WICK_NORM_LAYERS_H
#define WICK_NORM_LAYERS_H

#include <wick/module.h>
#include <wick/norm.h>

WK_BEGIN_API

/* Batch norms for [N, C] or [N, C, L], for [N, C, H, W], and for [N, C, D, H, W]. With a
 * negative `momentum`, all batches have an equal share in the running statistics. */
wk_module *wk_nn_batch_norm1d(int64_t num_features, const wk_batch_norm_opts *opts);
wk_module *wk_nn_batch_norm2d(int64_t num_features, const wk_batch_norm_opts *opts);
wk_module *wk_nn_batch_norm3d(int64_t num_features, const wk_batch_norm_opts *opts);

/* Instance norms for one to three spatial dimensions, with a batch dimension or without. */
wk_module *wk_nn_instance_norm1d(int64_t num_features, const wk_instance_norm_opts *opts);
wk_module *wk_nn_instance_norm2d(int64_t num_features, const wk_instance_norm_opts *opts);
wk_module *wk_nn_instance_norm3d(int64_t num_features, const wk_instance_norm_opts *opts);

/* wk_group_norm. `num_groups` divides `num_channels`. */
wk_module *wk_nn_group_norm(int64_t num_groups, int64_t num_channels,
                            const wk_group_norm_opts *opts);

/* wk_layer_norm. */
wk_module *wk_nn_layer_norm(wk_dims normalized_shape, const wk_layer_norm_opts *opts);

/* wk_rms_norm. */
wk_module *wk_nn_rms_norm(wk_dims normalized_shape, const wk_rms_norm_opts *opts);

/* wk_local_response_norm. */
wk_module *wk_nn_local_response_norm(int64_t size, const wk_local_response_norm_opts *opts);

WK_END_API

#endif
