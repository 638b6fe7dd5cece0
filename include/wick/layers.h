/* The standard modules. Their parameters are float32 (see wk_module_to), and have PyTorch's names,
 * layouts and initial distributions, drawn from the thread's default generator. A module that wraps
 * a function takes the inputs, and reports the errors, that the function's own header describes.
 * It takes the function's option struct too. */
#ifndef WICK_LAYERS_H
#define WICK_LAYERS_H

#include <wick/conv.h>
#include <wick/index.h>
#include <wick/module.h>
#include <wick/pad.h>
#include <wick/pool.h>
#include <wick/resample.h>

WK_BEGIN_API

/* Containers --------------------------------------------------------------------------------- */

/* Calls its children, named "0", "1" and so on, in order. The first gets all the inputs, each later
 * one the first output of the one before, and all outputs of the last are the result. Children can
 * also be added under names of your own, with wk_register_module. */
wk_module *wk_nn_sequential(wk_modules children);

/* Holds children, named in the same way, for its parent to reach with wk_child_at. It cannot be
 * called. */
wk_module *wk_nn_module_list(wk_modules children);

/* Adds a child to either, named by its index. */
wk_status wk_module_append(wk_module *container, wk_module *child);

/* Returns its inputs. */
wk_module *wk_nn_identity(void);

/* Linear and embedding ----------------------------------------------------------------------- */

typedef struct wk_linear_opts {
    size_t struct_size;
    bool bias; /* true */
} wk_linear_opts;

/* Fills `size` bytes of `opts` with the defaults. */
void wk_linear_opts_init(wk_linear_opts *opts, size_t size);

/* wk_linear with "weight" [out_features, in_features] and "bias" [out_features]. */
wk_module *wk_nn_linear(int64_t in_features, int64_t out_features, const wk_linear_opts *opts);

/* wk_embedding with "weight" [num_embeddings, embedding_dim], which starts normal, except for zeros
 * in the row `padding_idx`. */
wk_module *wk_nn_embedding(int64_t num_embeddings, int64_t embedding_dim,
                           const wk_embedding_opts *opts);

/* Convolution -------------------------------------------------------------------------------- */

/* Convolutions with "weight" [out_channels, in_channels / groups, kernel...] and "bias".
 * `kernel_size` has one item for each spatial dimension or one for all, and `groups` divides both
 * numbers of channels. */
wk_module *wk_nn_conv1d(int64_t in_channels, int64_t out_channels, wk_dims kernel_size,
                        const wk_conv_opts *opts);
wk_module *wk_nn_conv2d(int64_t in_channels, int64_t out_channels, wk_dims kernel_size,
                        const wk_conv_opts *opts);
wk_module *wk_nn_conv3d(int64_t in_channels, int64_t out_channels, wk_dims kernel_size,
                        const wk_conv_opts *opts);

/* Transposed ones, with "weight" [in_channels, out_channels / groups, kernel...] and "bias". */
wk_module *wk_nn_conv_transpose1d(int64_t in_channels, int64_t out_channels, wk_dims kernel_size,
                                  const wk_conv_opts *opts);
wk_module *wk_nn_conv_transpose2d(int64_t in_channels, int64_t out_channels, wk_dims kernel_size,
                                  const wk_conv_opts *opts);
wk_module *wk_nn_conv_transpose3d(int64_t in_channels, int64_t out_channels, wk_dims kernel_size,
                                  const wk_conv_opts *opts);

/* Pooling ------------------------------------------------------------------------------------ */

/* wk_max_pool1d and its kin. */
wk_module *wk_nn_max_pool1d(wk_dims kernel_size, const wk_max_pool_opts *opts);
wk_module *wk_nn_max_pool2d(wk_dims kernel_size, const wk_max_pool_opts *opts);
wk_module *wk_nn_max_pool3d(wk_dims kernel_size, const wk_max_pool_opts *opts);

/* wk_avg_pool1d and its kin. */
wk_module *wk_nn_avg_pool1d(wk_dims kernel_size, const wk_avg_pool_opts *opts);
wk_module *wk_nn_avg_pool2d(wk_dims kernel_size, const wk_avg_pool_opts *opts);
wk_module *wk_nn_avg_pool3d(wk_dims kernel_size, const wk_avg_pool_opts *opts);

/* wk_adaptive_avg_pool1d and its kin. */
wk_module *wk_nn_adaptive_avg_pool1d(wk_dims output_size);
wk_module *wk_nn_adaptive_avg_pool2d(wk_dims output_size);
wk_module *wk_nn_adaptive_avg_pool3d(wk_dims output_size);

/* wk_adaptive_max_pool1d and its kin. */
wk_module *wk_nn_adaptive_max_pool1d(wk_dims output_size);
wk_module *wk_nn_adaptive_max_pool2d(wk_dims output_size);
wk_module *wk_nn_adaptive_max_pool3d(wk_dims output_size);

/* Activations -------------------------------------------------------------------------------- */

/* Each wraps the function of the same name, and takes its arguments. */
wk_module *wk_nn_relu(void);
wk_module *wk_nn_relu6(void);
wk_module *wk_nn_selu(void);
wk_module *wk_nn_gelu(void);
wk_module *wk_nn_gelu_tanh(void);
wk_module *wk_nn_silu(void);
wk_module *wk_nn_mish(void);
wk_module *wk_nn_sigmoid(void);
wk_module *wk_nn_log_sigmoid(void);
wk_module *wk_nn_tanh(void);
wk_module *wk_nn_hardsigmoid(void);
wk_module *wk_nn_hardswish(void);
wk_module *wk_nn_softsign(void);
wk_module *wk_nn_leaky_relu(double slope);
wk_module *wk_nn_elu(double alpha);
wk_module *wk_nn_celu(double alpha);
wk_module *wk_nn_hardtanh(double low, double high);
wk_module *wk_nn_threshold(double threshold, double value);
wk_module *wk_nn_softplus(double beta, double threshold);
wk_module *wk_nn_softmax(int dim);
wk_module *wk_nn_log_softmax(int dim);
wk_module *wk_nn_glu(int dim);

/* wk_prelu with a "weight" of one slope, or one for each channel. PyTorch's defaults are 1 and
 * 0.25. */
wk_module *wk_nn_prelu(int64_t num_parameters, double init);

/* Dropout ------------------------------------------------------------------------------------ */

/* wk_dropout in training mode, and nothing in evaluation mode. `p` lies in [0, 1]. */
wk_module *wk_nn_dropout(double p);

/* The same for whole channels of [N, C, sizes...], with one to three sizes. The first and the last
 * also take an input with no batch; the second reads one of three dimensions as [N, C, L]. */
wk_module *wk_nn_dropout1d(double p);
wk_module *wk_nn_dropout2d(double p);
wk_module *wk_nn_dropout3d(double p);

/* Padding ------------------------------------------------------------------------------------ */

/* wk_pad of the last one to three dimensions. `padding` has a pair for each, from the last one on,
 * or a single amount for all ends. */
wk_module *wk_nn_zero_pad1d(wk_dims padding);
wk_module *wk_nn_zero_pad2d(wk_dims padding);
wk_module *wk_nn_zero_pad3d(wk_dims padding);
wk_module *wk_nn_constant_pad1d(wk_dims padding, double value);
wk_module *wk_nn_constant_pad2d(wk_dims padding, double value);
wk_module *wk_nn_constant_pad3d(wk_dims padding, double value);
wk_module *wk_nn_reflection_pad1d(wk_dims padding);
wk_module *wk_nn_reflection_pad2d(wk_dims padding);
wk_module *wk_nn_reflection_pad3d(wk_dims padding);
wk_module *wk_nn_replication_pad1d(wk_dims padding);
wk_module *wk_nn_replication_pad2d(wk_dims padding);
wk_module *wk_nn_replication_pad3d(wk_dims padding);
wk_module *wk_nn_circular_pad1d(wk_dims padding);
wk_module *wk_nn_circular_pad2d(wk_dims padding);
wk_module *wk_nn_circular_pad3d(wk_dims padding);

/* Shapes ------------------------------------------------------------------------------------- */

/* wk_flatten. PyTorch's default is (1, -1), which keeps the batch. */
wk_module *wk_nn_flatten(int start_dim, int end_dim);

/* Splits one dimension into several, of which one size may be -1. */
wk_module *wk_nn_unflatten(int dim, wk_dims sizes);

/* wk_pixel_shuffle and wk_pixel_unshuffle. */
wk_module *wk_nn_pixel_shuffle(int64_t upscale_factor);
wk_module *wk_nn_pixel_unshuffle(int64_t downscale_factor);

/* wk_interpolate. */
wk_module *wk_nn_upsample(const wk_interpolate_opts *opts);

WK_END_API

#endif
