/* The standard modules. Their parameters are float32 (see wk_module_to), and have PyTorch's names,
 * layouts and initial distributions, drawn from the thread's default generator. A module that wraps
 * a function takes the inputs, and reports the errors, that the function's own header describes. */
#ifndef WICK_LAYERS_H
#define WICK_LAYERS_H

#include <wick/module.h>
#include <wick/pool.h>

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

/* Linear ------------------------------------------------------------------------------------- */

typedef struct wk_linear_opts {
    size_t struct_size;
    bool bias; /* true */
} wk_linear_opts;

/* Fills `size` bytes of `opts` with the defaults. */
void wk_linear_opts_init(wk_linear_opts *opts, size_t size);

/* wk_linear with "weight" [out_features, in_features] and "bias" [out_features]. */
wk_module *wk_nn_linear(int64_t in_features, int64_t out_features, const wk_linear_opts *opts);

/* Convolution -------------------------------------------------------------------------------- */

/* The lists, and `kernel_size`, have one item for each spatial dimension or one for all. */
typedef struct wk_nn_conv_opts {
    size_t struct_size;
    wk_dims stride, padding, dilation, output_padding; /* as in wk_conv_opts */
    int64_t groups;                                    /* 1: it divides both numbers of channels */
    bool same_padding;                                 /* false: as in wk_conv_opts */
    bool bias;                                         /* true */
} wk_nn_conv_opts;

/* Fills `size` bytes of `opts` with the defaults. */
void wk_nn_conv_opts_init(wk_nn_conv_opts *opts, size_t size);

/* Convolutions with "weight" [out_channels, in_channels / groups, kernel...] and "bias". */
wk_module *wk_nn_conv1d(int64_t in_channels, int64_t out_channels, wk_dims kernel_size,
                        const wk_nn_conv_opts *opts);
wk_module *wk_nn_conv2d(int64_t in_channels, int64_t out_channels, wk_dims kernel_size,
                        const wk_nn_conv_opts *opts);
wk_module *wk_nn_conv3d(int64_t in_channels, int64_t out_channels, wk_dims kernel_size,
                        const wk_nn_conv_opts *opts);

/* Transposed ones, with "weight" [in_channels, out_channels / groups, kernel...] and "bias". */
wk_module *wk_nn_conv_transpose1d(int64_t in_channels, int64_t out_channels, wk_dims kernel_size,
                                  const wk_nn_conv_opts *opts);
wk_module *wk_nn_conv_transpose2d(int64_t in_channels, int64_t out_channels, wk_dims kernel_size,
                                  const wk_nn_conv_opts *opts);
wk_module *wk_nn_conv_transpose3d(int64_t in_channels, int64_t out_channels, wk_dims kernel_size,
                                  const wk_nn_conv_opts *opts);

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
wk_module *wk_nn_sigmoid(void);
wk_module *wk_nn_tanh(void);
wk_module *wk_nn_softmax(int dim);
wk_module *wk_nn_log_softmax(int dim);

/* Dropout ------------------------------------------------------------------------------------ */

/* wk_dropout in training mode, and nothing in evaluation mode. `p` lies in [0, 1]. */
wk_module *wk_nn_dropout(double p);

/* Shapes ------------------------------------------------------------------------------------- */

/* wk_flatten. PyTorch's default is (1, -1), which keeps the batch. */
wk_module *wk_nn_flatten(int start_dim, int end_dim);

WK_END_API

#endif
