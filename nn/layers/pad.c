#include "nn/layer.h"

typedef struct pad_layer {
    wk_dims amounts;
    wk_pad_opts opts;
} pad_layer;

FORWARD(pad_forward, pad_layer, wk_pad(x, s->amounts, &s->opts))

static wk_module *pad_new(const char *type_name, int rank, wk_dims padding, wk_pad_mode mode,
                          double value)
{
    if (padding.count != 1 && padding.count != 2 * rank)
        return fail_null(WK_ERROR_ARGUMENT, "padding has %d items, and must have 1 or %d",
                         padding.count, 2 * rank);
    while (padding.count < 2 * rank)
        padding = dims_with(padding, 0, padding.items[0]);
    pad_layer s = {padding, *WK_OPTS(wk_pad_opts, .mode = mode, .value = value)};
    return LAYER(type_name, pad_forward, s);
}

wk_module *wk_nn_zero_pad1d(wk_dims padding)
{
    API_CALL;
    return pad_new("ZeroPad1d", 1, padding, WK_PAD_CONSTANT, 0);
}

wk_module *wk_nn_zero_pad2d(wk_dims padding)
{
    API_CALL;
    return pad_new("ZeroPad2d", 2, padding, WK_PAD_CONSTANT, 0);
}

wk_module *wk_nn_zero_pad3d(wk_dims padding)
{
    API_CALL;
    return pad_new("ZeroPad3d", 3, padding, WK_PAD_CONSTANT, 0);
}

wk_module *wk_nn_constant_pad1d(wk_dims padding, double value)
{
    API_CALL;
    return pad_new("ConstantPad1d", 1, padding, WK_PAD_CONSTANT, value);
}

wk_module *wk_nn_constant_pad2d(wk_dims padding, double value)
{
    API_CALL;
    return pad_new("ConstantPad2d", 2, padding, WK_PAD_CONSTANT, value);
}

wk_module *wk_nn_constant_pad3d(wk_dims padding, double value)
{
    API_CALL;
    return pad_new("ConstantPad3d", 3, padding, WK_PAD_CONSTANT, value);
}

wk_module *wk_nn_reflection_pad1d(wk_dims padding)
{
    API_CALL;
    return pad_new("ReflectionPad1d", 1, padding, WK_PAD_REFLECT, 0);
}

wk_module *wk_nn_reflection_pad2d(wk_dims padding)
{
    API_CALL;
    return pad_new("ReflectionPad2d", 2, padding, WK_PAD_REFLECT, 0);
}

wk_module *wk_nn_reflection_pad3d(wk_dims padding)
{
    API_CALL;
    return pad_new("ReflectionPad3d", 3, padding, WK_PAD_REFLECT, 0);
}

wk_module *wk_nn_replication_pad1d(wk_dims padding)
{
    API_CALL;
    return pad_new("ReplicationPad1d", 1, padding, WK_PAD_REPLICATE, 0);
}

wk_module *wk_nn_replication_pad2d(wk_dims padding)
{
    API_CALL;
    return pad_new("ReplicationPad2d", 2, padding, WK_PAD_REPLICATE, 0);
}

wk_module *wk_nn_replication_pad3d(wk_dims padding)
{
    API_CALL;
    return pad_new("ReplicationPad3d", 3, padding, WK_PAD_REPLICATE, 0);
}

wk_module *wk_nn_circular_pad1d(wk_dims padding)
{
    API_CALL;
    return pad_new("CircularPad1d", 1, padding, WK_PAD_CIRCULAR, 0);
}

wk_module *wk_nn_circular_pad2d(wk_dims padding)
{
    API_CALL;
    return pad_new("CircularPad2d", 2, padding, WK_PAD_CIRCULAR, 0);
}

wk_module *wk_nn_circular_pad3d(wk_dims padding)
{
    API_CALL;
    return pad_new("CircularPad3d", 3, padding, WK_PAD_CIRCULAR, 0);
}
