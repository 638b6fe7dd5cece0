#include <wick/view.h>

#include "nn/layer.h"

typedef struct flatten_layer {
    int start_dim, end_dim;
} flatten_layer;

FORWARD(flatten_forward, flatten_layer, wk_flatten(x, s->start_dim, s->end_dim))

wk_module *wk_nn_flatten(int start_dim, int end_dim)
{
    API_CALL;
    return LAYER("Flatten", flatten_forward, (flatten_layer){start_dim, end_dim});
}
