#include <wick/matmul.h>

#include "nn/adapter.h"
#include "nn/layer.h"

typedef struct linear_layer {
    wk_tensor *weight, *bias;
} linear_layer;

FORWARD(linear_forward, linear_layer, adapted(self, x, wk_linear(x, s->weight, s->bias)))

void wk_linear_opts_init(wk_linear_opts *opts, size_t size)
{
    DEFAULT_OPTS(wk_linear_opts, opts, size, .bias = true);
}

wk_module *wk_nn_linear(int64_t in_features, int64_t out_features, const wk_linear_opts *opts)
{
    API_CALL;
    wk_linear_opts o = READ_OPTS(wk_linear_opts, opts);
    if (!check_at_least(in_features, 0, "in_features") ||
        !check_at_least(out_features, 0, "out_features"))
        return NULL;
    wk_module *self = LAYER("Linear", linear_forward, (linear_layer){0});
    if (!self)
        return NULL;
    self->linear = &plain_linear_hook;
    linear_layer *s = layer_state(self);
    add_uniform_parameter(self, "weight", &s->weight, WK_DIMS(out_features, in_features),
                          in_features);
    if (o.bias)
        add_uniform_parameter(self, "bias", &s->bias, WK_DIMS(out_features), in_features);
    return layer_finish(self);
}
