/* The state of a recurrent module. */
#ifndef NN_LAYERS_RECURRENT_LAYER_H
#define NN_LAYERS_RECURRENT_LAYER_H

#include "libtensor/ops/recurrent.h"
#include "nn/layer.h"

typedef struct recurrent_layer {
    cell_kind cell;
    bool single_step;
    int64_t hidden_size;
    wk_recurrent_opts options;
    wk_recurrent_weights weights[]; /* for each layer and direction */
} recurrent_layer;

bool is_recurrent_layer(const wk_module *module);

#endif
