#include <wick/conv.h>

#include "libtensor/ops/conv.h"
#include "libtensor/ops/spatial.h"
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

static wk_module *conv_new(conv_kind kind, int64_t in_channels, int64_t out_channels,
                           wk_dims kernel, const wk_conv_opts *opts)
{
    wk_conv_opts o = READ_OPTS(wk_conv_opts, opts);
    conv_attrs attrs;
    if (!check_divides(o.groups, "groups", in_channels, "in_channels") ||
        !check_divides(o.groups, "groups", out_channels, "out_channels") ||
        !spread_over_axes(&kernel, kind.rank, 0, 1, "kernel_size") ||
        !read_conv_opts(kind.transposed ? &conv_transpose_op : &conv_op, kernel, &o, &attrs))
        return NULL;
    wk_module *self = LAYER(kind.name, conv_forward, (conv_layer){.kind = kind, .opts = o});
    if (!self)
        return NULL;
    conv_layer *s = layer_state(self);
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
                        const wk_conv_opts *opts)
{
    API_CALL;
    conv_kind kind = {"Conv1d", wk_conv1d, 1, false};
    return conv_new(kind, in_channels, out_channels, kernel_size, opts);
}

wk_module *wk_nn_conv2d(int64_t in_channels, int64_t out_channels, wk_dims kernel_size,
                        const wk_conv_opts *opts)
{
    API_CALL;
    conv_kind kind = {"Conv2d", wk_conv2d, 2, false};
    return conv_new(kind, in_channels, out_channels, kernel_size, opts);
}

wk_module *wk_nn_conv3d(int64_t in_channels, int64_t out_channels, wk_dims kernel_size,
                        const wk_conv_opts *opts)
{
    API_CALL;
    conv_kind kind = {"Conv3d", wk_conv3d, 3, false};
    return conv_new(kind, in_channels, out_channels, kernel_size, opts);
}

wk_module *wk_nn_conv_transpose1d(int64_t in_channels, int64_t out_channels, wk_dims kernel_size,
                                  const wk_conv_opts *opts)
{
    API_CALL;
    conv_kind kind = {"ConvTranspose1d", wk_conv_transpose1d, 1, true};
    return conv_new(kind, in_channels, out_channels, kernel_size, opts);
}

wk_module *wk_nn_conv_transpose2d(int64_t in_channels, int64_t out_channels, wk_dims kernel_size,
                                  const wk_conv_opts *opts)
{
    API_CALL;
    conv_kind kind = {"ConvTranspose2d", wk_conv_transpose2d, 2, true};
    return conv_new(kind, in_channels, out_channels, kernel_size, opts);
}

wk_module *wk_nn_conv_transpose3d(int64_t in_channels, int64_t out_channels, wk_dims kernel_size,
                                  const wk_conv_opts *opts)
{
    API_CALL;
    conv_kind kind = {"ConvTranspose3d", wk_conv_transpose3d, 3, true};
    return conv_new(kind, in_channels, out_channels, kernel_size, opts);
}
