/* A decoder that attends to an encoder's outputs, and takes one step of a GRU cell for each token.
 */
#include "bench/ported/ported.h"

enum {
    BATCH = 16,
    SOURCE_LENGTH = 30,
    STEPS = 40,
    TOKENS = 1000,
    EMBEDDING = 128,
    HIDDEN = 256
};

typedef struct decoder {
    wk_module *embedding, *query, *cell, *output;
    wk_tensor *encoded, *tokens;
} decoder;

static training start(void)
{
    wk_module *self = wk_module_new("GruDecoder", sizeof(decoder), NULL);
    decoder *net = wk_module_state(self);
    if (!net)
        return (training){0};
    wk_register_module(self, "embedding", &net->embedding,
                       wk_nn_embedding(TOKENS, EMBEDDING, NULL));
    wk_register_module(self, "query", &net->query, wk_nn_linear(HIDDEN, HIDDEN, NULL));
    wk_register_module(self, "cell", &net->cell, wk_nn_gru_cell(EMBEDDING + HIDDEN, HIDDEN, NULL));
    wk_register_module(self, "output", &net->output, wk_nn_linear(HIDDEN, TOKENS, NULL));
    wk_register_buffer(self, "encoded", &net->encoded,
                       wk_randn(WK_DIMS(BATCH, SOURCE_LENGTH, HIDDEN), NULL), true);
    wk_register_buffer(self, "tokens", &net->tokens,
                       wk_randint(0, TOKENS, WK_DIMS(BATCH, STEPS + 1), NULL), true);
    return (training){self, .optimizer = wk_adam(wk_parameters(self), NULL)};
}

static wk_tensor *attend(const decoder *net, wk_tensor *h)
{
    wk_tensor *scores = wk_bmm(net->encoded, wk_unsqueeze(wk_forward(net->query, h), 2));
    wk_tensor *weights = wk_transpose(wk_softmax(scores, 1), 1, 2);
    return wk_squeeze(wk_bmm(weights, net->encoded), WK_DIMS(1));
}

static double step(training *run)
{
    const decoder *net = wk_module_state(run->model);
    if (!net)
        return 0;
    wk_tensor *h = wk_zeros(WK_DIMS(BATCH, HIDDEN), NULL), *loss = wk_scalar(0);
    for (int t = 0; t < STEPS; t++) {
        wk_tensor *embedded = wk_forward(net->embedding, wk_select(net->tokens, 1, t));
        wk_tensor *input = wk_cat(WK_TENSORS(embedded, attend(net, h)), 1);
        h = wk_tensor_at(wk_forward_multi(net->cell, WK_TENSORS(input, h)), 0);
        wk_tensor *logits = wk_forward(net->output, h);
        loss = wk_add(loss, wk_cross_entropy(logits, wk_select(net->tokens, 1, t + 1), NULL));
    }
    return descend(run->optimizer, wk_div(loss, wk_scalar(STEPS)));
}

const ported_model gru_decoder = {"gru_decoder", start, step};
