#include "bench/workloads.h"

static void append_all(wk_module *net, wk_modules layers)
{
    for (int64_t i = 0; i < layers.count; i++)
        wk_module_append(net, layers.items[i]);
}

wk_module *cnn_model(int64_t extra)
{
    const wk_conv_opts padded = *WK_OPTS(wk_conv_opts, .padding = WK_DIMS(1));
    wk_module *conv1 = wk_nn_conv2d(1, 32 + extra, WK_DIMS(3), &padded);
    wk_module *conv2 = wk_nn_conv2d(32 + extra, 64 + extra, WK_DIMS(3), &padded);
    int64_t side = (28 + extra) / 4;
    wk_module *hidden = wk_nn_linear((64 + extra) * side * side, 128 + extra, NULL);
    wk_module *output = wk_nn_linear(128 + extra, 10, NULL);
    wk_module *relu = wk_nn_relu(), *pool = wk_nn_max_pool2d(WK_DIMS(2), NULL);
    return wk_nn_sequential(WK_MODULES(conv1, relu, pool, conv2, relu, pool, wk_nn_flatten(1, -1),
                                       hidden, relu, output));
}

/* A convolution with no bias, and its batch norm. */
static wk_module *conv_norm(int64_t in, int64_t out, int64_t kernel, int64_t stride, int64_t groups)
{
    wk_module *conv =
        wk_nn_conv2d(in, out, WK_DIMS(kernel),
                     WK_OPTS(wk_conv_opts, .stride = WK_DIMS(stride),
                             .padding = WK_DIMS(kernel / 2), .groups = groups, .bias = false));
    return wk_nn_sequential(WK_MODULES(conv, wk_nn_batch_norm2d(out, NULL)));
}

static void append_classifier(wk_module *net, int64_t channels)
{
    append_all(net, WK_MODULES(wk_nn_adaptive_avg_pool2d(WK_DIMS(1)), wk_nn_flatten(1, -1),
                               wk_nn_linear(channels, 10, NULL)));
}

typedef struct residual_block {
    wk_module *first, *second, *shortcut;
} residual_block;

static wk_tensor *residual_forward(wk_module *self, wk_tensor *x)
{
    const residual_block *block = wk_module_state(self);
    wk_tensor *y = wk_forward(block->second, wk_relu(wk_forward(block->first, x)));
    return wk_relu(wk_add(y, wk_forward(block->shortcut, x)));
}

static wk_module *residual_block_new(int64_t in, int64_t out)
{
    wk_module *self = wk_module_new("ResidualBlock", sizeof(residual_block),
                                    WK_OPTS(wk_module_opts, .forward = residual_forward));
    residual_block *block = wk_module_state(self);
    if (!block)
        return NULL;
    int64_t stride = in == out ? 1 : 2;
    wk_register_module(self, "first", &block->first, conv_norm(in, out, 3, stride, 1));
    wk_register_module(self, "second", &block->second, conv_norm(out, out, 3, 1, 1));
    wk_register_module(self, "shortcut", &block->shortcut,
                       in == out ? wk_nn_identity() : conv_norm(in, out, 1, stride, 1));
    return self;
}

wk_module *resnet18_model(int64_t extra)
{
    static const int64_t widths[] = {64, 64, 64, 128, 128, 256, 256, 512, 512};
    wk_module *net =
        wk_nn_sequential(WK_MODULES(conv_norm(3, widths[0] + extra, 3, 1, 1), wk_nn_relu()));
    for (size_t i = 1; i < sizeof widths / sizeof *widths; i++)
        wk_module_append(net, residual_block_new(widths[i - 1] + extra, widths[i] + extra));
    append_classifier(net, 512 + extra);
    return net;
}

wk_module *mobile_model(int64_t extra)
{
    static const struct {
        int64_t in, out, stride;
    } pairs[] = {{32, 64, 1}, {64, 128, 2}, {128, 128, 1}, {128, 256, 2}, {256, 256, 1}};
    wk_module *relu = wk_nn_relu();
    wk_module *net = wk_nn_sequential(WK_MODULES(conv_norm(3, 32 + extra, 3, 2, 1), relu));
    for (size_t i = 0; i < sizeof pairs / sizeof *pairs; i++) {
        int64_t in = pairs[i].in + extra;
        append_all(net, WK_MODULES(conv_norm(in, in, 3, pairs[i].stride, in), relu));
        append_all(net, WK_MODULES(conv_norm(in, pairs[i].out + extra, 1, 1, 1), relu));
    }
    append_classifier(net, 256 + extra);
    return net;
}
