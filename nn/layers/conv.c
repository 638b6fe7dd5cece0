#include <wick/conv.h>

#include "nn/layer.h"

typedef struct conv_kind {
    const char *name;
    wk_tensor *(*function)(wk_tensor *, wk_tensor *, wk_tensor *, const wk_conv_opts *);
    int rank; /* of the kernel */
    bool transposed;
} conv_kind;

typedef struct conv_layer {
    conv_kind kind;
    wk_conv_opts opts;
    wk_tensor *weight, *bias;
} conv_layer;

FORWARD(conv_forward, conv_layer, s->kind.function(x, s->weight, s->bias, &s->opts))

void wk_nn_conv_opts_init(wk_nn_conv_opts *opts, size_t size)
{
    DEFAULT_OPTS(wk_nn_conv_opts, opts, size, .groups = 1, .bias = true);
}

static bool check_channels(int64_t channels, int64_t groups, const char *name)
{
    return check_at_least(channels, 1, name) &&
           (channels % groups == 0 ||
            fail(WK_ERROR_ARGUMENT, "%" PRId64 " groups do not divide the %" PRId64 " %s", groups,
                 channels, name));
}

/* Gives `list` one item for each dimension, where an empty list stands for `lowest`. */
static bool expand_list(wk_dims *list, int rank, int64_t lowest, const char *name)
{
    if (list->count != 0 && list->count != 1 && list->count != rank)
        return fail(WK_ERROR_ARGUMENT, "%s has %d items, and must have 1 or %d", name, list->count,
                    rank);
    for (int d = 0; d < rank; d++) {
        if (d >= list->count)
            list->items[d] = list->count == 0 ? lowest : list->items[0];
        if (!check_at_least(list->items[d], lowest, name))
            return false;
    }
    list->count = rank;
    return true;
}

static wk_module *conv_new(conv_kind kind, int64_t in_channels, int64_t out_channels,
                           wk_dims kernel, const wk_nn_conv_opts *opts)
{
    wk_nn_conv_opts o = READ_OPTS(wk_nn_conv_opts, opts);
    if (!check_at_least(o.groups, 1, "groups") ||
        !check_channels(in_channels, o.groups, "in_channels") ||
        !check_channels(out_channels, o.groups, "out_channels") ||
        !check_at_least(kernel.count, 1, "the length of kernel_size") ||
        !expand_list(&kernel, kind.rank, 1, "kernel_size") ||
        !expand_list(&o.stride, kind.rank, 1, "stride") ||
        !expand_list(&o.dilation, kind.rank, 1, "dilation"))
        return NULL;
    wk_module *self = LAYER(kind.name, conv_forward, (conv_layer){.kind = kind});
    if (!self)
        return NULL;
    conv_layer *s = layer_state(self);
    s->opts = *WK_OPTS(wk_conv_opts, .stride = o.stride, .padding = o.padding,
                       .dilation = o.dilation, .groups = o.groups,
                       .output_padding = o.output_padding, .same_padding = o.same_padding);

    wk_dims shape = dims_with(kernel, 0, (kind.transposed ? out_channels : in_channels) / o.groups);
    double fan_in = 1;
    for (int d = 0; d < shape.count; d++)
        fan_in *= (double)shape.items[d];
    shape = dims_with(shape, 0, kind.transposed ? in_channels : out_channels);
    add_uniform_parameter(self, "weight", &s->weight, shape, fan_in);
    if (o.bias)
        add_uniform_parameter(self, "bias", &s->bias, WK_DIMS(out_channels), fan_in);
    return layer_finish(self);
}

wk_module *wk_nn_conv1d(int64_t in_channels, int64_t out_channels, wk_dims kernel_size,
                        const wk_nn_conv_opts *opts)
{
    API_CALL;
    conv_kind kind = {"Conv1d", wk_conv1d, 1, false};
    return conv_new(kind, in_channels, out_channels, kernel_size, opts);
}

wk_module *wk_nn_conv2d(int64_t in_channels, int64_t out_channels, wk_dims kernel_size,
                        const wk_nn_conv_opts *opts)
{
    API_CALL;
    conv_kind kind = {"Conv2d", wk_conv2d, 2, false};
    return conv_new(kind, in_channels, out_channels, kernel_size, opts);
}

wk_module *wk_nn_conv3d(int64_t in_channels, int64_t out_channels, wk_dims kernel_size,
                        const wk_nn_conv_opts *opts)
{
    API_CALL;
    conv_kind kind = {"Conv3d", wk_conv3d, 3, false};
    return conv_new(kind, in_channels, out_channels, kernel_size, opts);
}

wk_module *wk_nn_conv_transpose1d(int64_t in_channels, int64_t out_channels, wk_dims kernel_size,
                                  const wk_nn_conv_opts *opts)
{
    API_CALL;
    conv_kind kind = {"ConvTranspose1d", wk_conv_transpose1d, 1, true};
    return conv_new(kind, in_channels, out_channels, kernel_size, opts);
}

wk_module *wk_nn_conv_transpose2d(int64_t in_channels, int64_t out_channels, wk_dims kernel_size,
                                  const wk_nn_conv_opts *opts)
{
    API_CALL;
    conv_kind kind = {"ConvTranspose2d", wk_conv_transpose2d, 2, true};
    return conv_new(kind, in_channels, out_channels, kernel_size, opts);
}

wk_module *wk_nn_conv_transpose3d(int64_t in_channels, int64_t out_channels, wk_dims kernel_size,
                                  const wk_nn_conv_opts *opts)
{
    API_CALL;
    conv_kind kind = {"ConvTranspose3d", wk_conv_transpose3d, 3, true};
    return conv_new(kind, in_channels, out_channels, kernel_size, opts);
}
