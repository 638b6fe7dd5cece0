#include "nn/layer.h"

typedef struct max_pool_layer {
    wk_tensor *(*function)(wk_tensor *, wk_dims, const wk_max_pool_opts *);
    wk_dims kernel_size;
    wk_max_pool_opts opts;
} max_pool_layer;

FORWARD(max_pool_forward, max_pool_layer, s->function(x, s->kernel_size, &s->opts))

wk_module *wk_nn_max_pool1d(wk_dims kernel_size, const wk_max_pool_opts *opts)
{
    API_CALL;
    max_pool_layer s = {wk_max_pool1d, kernel_size, READ_OPTS(wk_max_pool_opts, opts)};
    return LAYER("MaxPool1d", max_pool_forward, s);
}

wk_module *wk_nn_max_pool2d(wk_dims kernel_size, const wk_max_pool_opts *opts)
{
    API_CALL;
    max_pool_layer s = {wk_max_pool2d, kernel_size, READ_OPTS(wk_max_pool_opts, opts)};
    return LAYER("MaxPool2d", max_pool_forward, s);
}

wk_module *wk_nn_max_pool3d(wk_dims kernel_size, const wk_max_pool_opts *opts)
{
    API_CALL;
    max_pool_layer s = {wk_max_pool3d, kernel_size, READ_OPTS(wk_max_pool_opts, opts)};
    return LAYER("MaxPool3d", max_pool_forward, s);
}

typedef struct avg_pool_layer {
    wk_tensor *(*function)(wk_tensor *, wk_dims, const wk_avg_pool_opts *);
    wk_dims kernel_size;
    wk_avg_pool_opts opts;
} avg_pool_layer;

FORWARD(avg_pool_forward, avg_pool_layer, s->function(x, s->kernel_size, &s->opts))

wk_module *wk_nn_avg_pool1d(wk_dims kernel_size, const wk_avg_pool_opts *opts)
{
    API_CALL;
    avg_pool_layer s = {wk_avg_pool1d, kernel_size, READ_OPTS(wk_avg_pool_opts, opts)};
    return LAYER("AvgPool1d", avg_pool_forward, s);
}

wk_module *wk_nn_avg_pool2d(wk_dims kernel_size, const wk_avg_pool_opts *opts)
{
    API_CALL;
    avg_pool_layer s = {wk_avg_pool2d, kernel_size, READ_OPTS(wk_avg_pool_opts, opts)};
    return LAYER("AvgPool2d", avg_pool_forward, s);
}

wk_module *wk_nn_avg_pool3d(wk_dims kernel_size, const wk_avg_pool_opts *opts)
{
    API_CALL;
    avg_pool_layer s = {wk_avg_pool3d, kernel_size, READ_OPTS(wk_avg_pool_opts, opts)};
    return LAYER("AvgPool3d", avg_pool_forward, s);
}

typedef struct adaptive_pool_layer {
    wk_tensor *(*function)(wk_tensor *, wk_dims);
    wk_dims output_size;
} adaptive_pool_layer;

FORWARD(adaptive_pool_forward, adaptive_pool_layer, s->function(x, s->output_size))

wk_module *wk_nn_adaptive_avg_pool1d(wk_dims output_size)
{
    API_CALL;
    adaptive_pool_layer s = {wk_adaptive_avg_pool1d, output_size};
    return LAYER("AdaptiveAvgPool1d", adaptive_pool_forward, s);
}

wk_module *wk_nn_adaptive_avg_pool2d(wk_dims output_size)
{
    API_CALL;
    adaptive_pool_layer s = {wk_adaptive_avg_pool2d, output_size};
    return LAYER("AdaptiveAvgPool2d", adaptive_pool_forward, s);
}

wk_module *wk_nn_adaptive_avg_pool3d(wk_dims output_size)
{
    API_CALL;
    adaptive_pool_layer s = {wk_adaptive_avg_pool3d, output_size};
    return LAYER("AdaptiveAvgPool3d", adaptive_pool_forward, s);
}

wk_module *wk_nn_adaptive_max_pool1d(wk_dims output_size)
{
    API_CALL;
    adaptive_pool_layer s = {wk_adaptive_max_pool1d, output_size};
    return LAYER("AdaptiveMaxPool1d", adaptive_pool_forward, s);
}

wk_module *wk_nn_adaptive_max_pool2d(wk_dims output_size)
{
    API_CALL;
    adaptive_pool_layer s = {wk_adaptive_max_pool2d, output_size};
    return LAYER("AdaptiveMaxPool2d", adaptive_pool_forward, s);
}

wk_module *wk_nn_adaptive_max_pool3d(wk_dims output_size)
{
    API_CALL;
    adaptive_pool_layer s = {wk_adaptive_max_pool3d, output_size};
    return LAYER("AdaptiveMaxPool3d", adaptive_pool_forward, s);
}
