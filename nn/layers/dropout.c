#include <wick/random.h>

#include "nn/layer.h"

FORWARD(dropout_forward, double, wk_dropout(x, *s, self->training))

wk_module *wk_nn_dropout(double p)
{
    API_CALL;
    return check_dropout_probability(p) ? LAYER("Dropout", dropout_forward, p) : NULL;
}
