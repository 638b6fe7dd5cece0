#include <wick/copy.h>
#include <wick/random.h>
#include <wick/view.h>

#include "libtensor/ops/index.h"
#include "nn/layer.h"

typedef struct embedding_layer {
    wk_embedding_opts opts;
    wk_tensor *weight;
} embedding_layer;

FORWARD(embedding_forward, embedding_layer, wk_embedding(x, s->weight, &s->opts))

wk_module *wk_nn_embedding(int64_t num_embeddings, int64_t embedding_dim,
                           const wk_embedding_opts *opts)
{
    API_CALL;
    wk_embedding_opts o = READ_OPTS(wk_embedding_opts, opts);
    int64_t padding = o.padding_idx;
    if (!check_at_least(num_embeddings, 0, "num_embeddings") ||
        !check_at_least(embedding_dim, 0, "embedding_dim") ||
        !wrap_padding_idx(&padding, num_embeddings))
        return NULL;

    wk_scope *scope = wk_scope_open();
    wk_module *self = LAYER("Embedding", embedding_forward, (embedding_layer){.opts = o});
    wk_tensor *weight = wk_randn(WK_DIMS(num_embeddings, embedding_dim), NULL);
    if (padding >= 0)
        wk_zero_(wk_select(weight, 0, padding));
    if (self)
        wk_register_parameter(self, "weight", &((embedding_layer *)layer_state(self))->weight,
                              weight);
    return wk_scope_return(scope, layer_finish(self));
}
