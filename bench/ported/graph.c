/* An equivariant graph network, whose nodes attend to their edges and move in space. */
#include "bench/ported/ported.h"

enum {
    NODES = 2000,
    EDGES = 24000,
    WIDTH = 32,
    LAYERS = 3
};

typedef struct graph_layer {
    wk_module *message, *score, *shift, *update;
} graph_layer;

typedef struct graph {
    wk_module *layers;
    wk_tensor *features, *positions, *sources, *targets, *goal;
} graph;

static wk_module *perceptron(int64_t in)
{
    wk_module *first = wk_nn_linear(in, WIDTH, NULL), *second = wk_nn_linear(WIDTH, WIDTH, NULL);
    return wk_nn_sequential(WK_MODULES(first, wk_nn_silu(), second));
}

/* Over the edges that end in the same node. */
static wk_tensor *edge_softmax(wk_tensor *scores, wk_tensor *targets)
{
    wk_tensor *powers = wk_exp(scores), *index = wk_unsqueeze(targets, 1);
    wk_tensor *sums = wk_scatter_add(wk_zeros(WK_DIMS(NODES, 1), NULL), 0, index, powers);
    return wk_div(powers, wk_gather(sums, 0, index));
}

static wk_tensors layer_forward(wk_module *self, wk_tensors inputs)
{
    const graph_layer *layer = wk_module_state(self);
    wk_tensor *h = wk_tensor_at(inputs, 0), *x = wk_tensor_at(inputs, 1);
    wk_tensor *sources = wk_tensor_at(inputs, 2), *targets = wk_tensor_at(inputs, 3);
    wk_tensor *offsets = wk_sub(wk_index_select(x, 0, targets), wk_index_select(x, 0, sources));
    wk_tensor *squares = wk_sum(wk_square(offsets), WK_DIMS(1), true);
    wk_tensor *edges = wk_cat(
        WK_TENSORS(wk_index_select(h, 0, targets), wk_index_select(h, 0, sources), squares), 1);
    wk_tensor *messages = wk_forward(layer->message, edges);
    wk_tensor *weights = edge_softmax(wk_forward(layer->score, messages), targets);
    wk_tensor *index = wk_expand(wk_unsqueeze(targets, 1), WK_DIMS(EDGES, WIDTH));
    wk_tensor *received =
        wk_scatter_add(wk_zeros_like(h, NULL), 0, index, wk_mul(messages, weights));
    wk_tensor *moves =
        wk_mul(offsets, wk_mul(wk_tanh(wk_forward(layer->shift, messages)), weights));
    h = wk_add(h, wk_forward(layer->update, wk_cat(WK_TENSORS(h, received), 1)));
    return WK_TENSORS(h, wk_index_add(x, 0, targets, moves));
}

static wk_module *layer_new(void)
{
    wk_module *self = wk_module_new("GraphLayer", sizeof(graph_layer),
                                    WK_OPTS(wk_module_opts, .forward_multi = layer_forward));
    graph_layer *layer = wk_module_state(self);
    if (!layer)
        return NULL;
    wk_register_module(self, "message", &layer->message, perceptron(2 * WIDTH + 1));
    wk_register_module(self, "score", &layer->score,
                       wk_nn_linear(WIDTH, 1, WK_OPTS(wk_linear_opts, .bias = false)));
    wk_register_module(self, "shift", &layer->shift, wk_nn_linear(WIDTH, 1, NULL));
    wk_register_module(self, "update", &layer->update, perceptron(2 * (int64_t)WIDTH));
    return self;
}

static training start(void)
{
    wk_module *self = wk_module_new("GraphNetwork", sizeof(graph), NULL);
    graph *net = wk_module_state(self);
    if (!net)
        return (training){0};
    wk_register_module(self, "layers", &net->layers, wk_nn_module_list((wk_modules){0}));
    for (int i = 0; i < LAYERS; i++)
        wk_module_append(net->layers, layer_new());
    wk_register_buffer(self, "features", &net->features, wk_randn(WK_DIMS(NODES, WIDTH), NULL),
                       true);
    wk_register_buffer(self, "positions", &net->positions, wk_randn(WK_DIMS(NODES, 3), NULL), true);
    wk_register_buffer(self, "sources", &net->sources, wk_randint(0, NODES, WK_DIMS(EDGES), NULL),
                       true);
    wk_register_buffer(self, "targets", &net->targets, wk_randint(0, NODES, WK_DIMS(EDGES), NULL),
                       true);
    wk_register_buffer(self, "goal", &net->goal, wk_randn(WK_DIMS(NODES, 3), NULL), true);
    return (training){self, .optimizer = wk_adam(wk_parameters(self), NULL)};
}

static double step(training *run)
{
    const graph *net = wk_module_state(run->model);
    if (!net)
        return 0;
    wk_tensor *h = net->features, *x = net->positions;
    for (int i = 0; i < LAYERS; i++) {
        wk_tensors next = wk_forward_multi(wk_child_at(net->layers, i),
                                           WK_TENSORS(h, x, net->sources, net->targets));
        h = wk_tensor_at(next, 0);
        x = wk_tensor_at(next, 1);
    }
    wk_tensor *size = wk_mean(wk_square(h), WK_NO_DIMS, false);
    return descend(run->optimizer, wk_add(wk_mse_loss(x, net->goal, NULL), size));
}

const ported_model graph_network = {"graph", start, step};
