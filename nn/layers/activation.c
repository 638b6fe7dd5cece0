#include <wick/activation.h>
#include <wick/softmax.h>

#include "nn/layer.h"

typedef wk_tensor *(*plain_function)(wk_tensor *x);

FORWARD(plain_forward, plain_function, (*s)(x))

static wk_module *plain_layer(const char *type_name, plain_function function)
{
    return LAYER(type_name, plain_forward, function);
}

wk_module *wk_nn_relu(void)
{
    API_CALL;
    return plain_layer("ReLU", wk_relu);
}

wk_module *wk_nn_sigmoid(void)
{
    API_CALL;
    return plain_layer("Sigmoid", wk_sigmoid);
}

wk_module *wk_nn_tanh(void)
{
    API_CALL;
    return plain_layer("Tanh", wk_tanh);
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
