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
    wk_pad_mode padding_mode;
    wk_dims pad; /* for wk_pad, where that mode is not constant */
    wk_tensor *weight, *bias;
} conv_layer;

static wk_tensor *conv_forward(wk_module *self, wk_tensor *x)
{
    const conv_layer *s = layer_state(self);
    if (s->padding_mode != WK_PAD_CONSTANT)
        x = wk_pad(x, s->pad, WK_OPTS(wk_pad_opts, .mode = s->padding_mode));
    return s->kind.function(x, s->weight, s->bias, &s->opts);
}

void wk_nn_conv_opts_init(wk_nn_conv_opts *opts, size_t size)
{
    DEFAULT_OPTS(wk_nn_conv_opts, opts, size, .groups = 1, .bias = true);
}

/* Makes wk_pad do the padding in place of the convolution. */
static bool move_padding_out(conv_layer *s, wk_dims kernel)
{
    wk_conv_opts *o = &s->opts;
    int rank = s->kind.rank;
    if (s->kind.transposed)
        return fail(WK_ERROR_ARGUMENT, "a transposed convolution pads with zeros alone");
    if (!expand_list(&o->padding, rank, 0, "padding"))
        return false;
    s->pad.count = 2 * rank;
    for (int d = 0; d < rank; d++) {
        int64_t *ends = &s->pad.items[2 * (rank - 1 - d)];
        ends[0] = ends[1] = o->padding.items[d];
        if (!o->same_padding)
            continue;
        int64_t total;
        if (o->stride.items[d] != 1 || ends[0] != 0 ||
            __builtin_mul_overflow(o->dilation.items[d], kernel.items[d] - 1, &total))
            return fail(WK_ERROR_ARGUMENT, "same_padding takes no stride and no other padding");
        ends[0] = total / 2;
        ends[1] = total - ends[0];
    }
    o->padding = WK_NO_DIMS;
    o->same_padding = false;
    return true;
}

static wk_module *conv_new(conv_kind kind, int64_t in_channels, int64_t out_channels,
                           wk_dims kernel, const wk_nn_conv_opts *opts)
{
    wk_nn_conv_opts o = READ_OPTS(wk_nn_conv_opts, opts);
    if (!check_divides(o.groups, "groups", in_channels, "in_channels") ||
        !check_divides(o.groups, "groups", out_channels, "out_channels") ||
        !check_at_least(kernel.count, 1, "the length of kernel_size") ||
        !expand_list(&kernel, kind.rank, 1, "kernel_size") ||
        !expand_list(&o.stride, kind.rank, 1, "stride") ||
        !expand_list(&o.dilation, kind.rank, 1, "dilation"))
        return NULL;
    wk_module *self =
        LAYER(kind.name, conv_forward, (conv_layer){.kind = kind, .padding_mode = o.padding_mode});
    if (!self)
        return NULL;
    conv_layer *s = layer_state(self);
    s->opts = *WK_OPTS(wk_conv_opts, .stride = o.stride, .padding = o.padding,
                       .dilation = o.dilation, .groups = o.groups,
                       .output_padding = o.output_padding, .same_padding = o.same_padding);
    if (o.padding_mode != WK_PAD_CONSTANT && !move_padding_out(s, kernel))
        return NULL;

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
