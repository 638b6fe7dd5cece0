#include <wick/activation.h>
#include <wick/creation.h>
#include <wick/softmax.h>

#include "nn/layer.h"

typedef wk_tensor *(*plain_function)(wk_tensor *x);

FORWARD(plain_forward, plain_function, (*s)(x))

static wk_module *plain_layer(const char *type_name, plain_function function)
{
    return LAYER(type_name, plain_forward, function);
}

bool is_relu_layer(wk_module *module)
{
    return module->calls.forward == plain_forward &&
           *(plain_function *)layer_state(module) == wk_relu;
}

wk_module *wk_nn_relu(void)
{
    API_CALL;
    return plain_layer("ReLU", wk_relu);
}

wk_module *wk_nn_relu6(void)
{
    API_CALL;
    return plain_layer("ReLU6", wk_relu6);
}

wk_module *wk_nn_selu(void)
{
    API_CALL;
    return plain_layer("SELU", wk_selu);
}

wk_module *wk_nn_gelu(void)
{
    API_CALL;
    return plain_layer("GELU", wk_gelu);
}

wk_module *wk_nn_gelu_tanh(void)
{
    API_CALL;
    return plain_layer("GELU", wk_gelu_tanh);
}

wk_module *wk_nn_silu(void)
{
    API_CALL;
    return plain_layer("SiLU", wk_silu);
}

wk_module *wk_nn_mish(void)
{
    API_CALL;
    return plain_layer("Mish", wk_mish);
}

wk_module *wk_nn_sigmoid(void)
{
    API_CALL;
    return plain_layer("Sigmoid", wk_sigmoid);
}

wk_module *wk_nn_log_sigmoid(void)
{
    API_CALL;
    return plain_layer("LogSigmoid", wk_log_sigmoid);
}

wk_module *wk_nn_tanh(void)
{
    API_CALL;
    return plain_layer("Tanh", wk_tanh);
}

wk_module *wk_nn_hardsigmoid(void)
{
    API_CALL;
    return plain_layer("Hardsigmoid", wk_hardsigmoid);
}

wk_module *wk_nn_hardswish(void)
{
    API_CALL;
    return plain_layer("Hardswish", wk_hardswish);
}

wk_module *wk_nn_softsign(void)
{
    API_CALL;
    return plain_layer("Softsign", wk_softsign);
}

FORWARD(leaky_relu_forward, double, wk_leaky_relu(x, *s))

wk_module *wk_nn_leaky_relu(double slope)
{
    API_CALL;
    return LAYER("LeakyReLU", leaky_relu_forward, slope);
}

FORWARD(elu_forward, double, wk_elu(x, *s))

wk_module *wk_nn_elu(double alpha)
{
    API_CALL;
    return LAYER("ELU", elu_forward, alpha);
}

FORWARD(celu_forward, double, wk_celu(x, *s))

wk_module *wk_nn_celu(double alpha)
{
    API_CALL;
    return LAYER("CELU", celu_forward, alpha);
}

typedef struct number_pair {
    double first, second;
} number_pair;

FORWARD(hardtanh_forward, number_pair, wk_hardtanh(x, s->first, s->second))

wk_module *wk_nn_hardtanh(double low, double high)
{
    API_CALL;
    return LAYER("Hardtanh", hardtanh_forward, (number_pair){low, high});
}

FORWARD(threshold_forward, number_pair, wk_threshold(x, s->first, s->second))

wk_module *wk_nn_threshold(double threshold, double value)
{
    API_CALL;
    return LAYER("Threshold", threshold_forward, (number_pair){threshold, value});
}

FORWARD(softplus_forward, number_pair, wk_softplus(x, s->first, s->second))

wk_module *wk_nn_softplus(double beta, double threshold)
{
    API_CALL;
    return LAYER("Softplus", softplus_forward, (number_pair){beta, threshold});
}

FORWARD(softmax_forward, int, wk_softmax(x, *s))

wk_module *wk_nn_softmax(int dim)
{
    API_CALL;
    return LAYER("Softmax", softmax_forward, dim);
}

FORWARD(log_softmax_forward, int, wk_log_softmax(x, *s))

wk_module *wk_nn_log_softmax(int dim)
{
    API_CALL;
    return LAYER("LogSoftmax", log_softmax_forward, dim);
}

FORWARD(glu_forward, int, wk_glu(x, *s))

wk_module *wk_nn_glu(int dim)
{
    API_CALL;
    return LAYER("GLU", glu_forward, dim);
}

typedef struct prelu_layer {
    wk_tensor *weight;
} prelu_layer;

FORWARD(prelu_forward, prelu_layer, wk_prelu(x, s->weight))

wk_module *wk_nn_prelu(int64_t num_parameters, double init)
{
    API_CALL;
    if (!check_at_least(num_parameters, 1, "num_parameters"))
        return NULL;
    wk_module *self = LAYER("PReLU", prelu_forward, (prelu_layer){0});
    if (!self)
        return NULL;
    prelu_layer *s = layer_state(self);
    wk_register_parameter(self, "weight", &s->weight, wk_full(WK_DIMS(num_parameters), init, NULL));
    return layer_finish(self);
}
