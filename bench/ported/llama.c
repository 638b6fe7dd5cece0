/* A Llama-style decoder: RMS norm, rotary positions, grouped attention and SwiGLU. */
#include "bench/ported/ported.h"

enum {
    BATCH = 4,
    LENGTH = 256,
    TOKENS = 2000,
    WIDTH = 192,
    HEADS = 6,
    KEY_HEADS = 2,
    HEAD_WIDTH = WIDTH / HEADS,
    KEY_WIDTH = KEY_HEADS * HEAD_WIDTH,
    INNER_WIDTH = 512,
    BLOCKS = 4
};

typedef struct block {
    wk_module *attention_norm, *query, *key, *value, *output, *mlp_norm, *gate, *up, *down;
} block;

typedef struct decoder {
    wk_module *embedding, *blocks, *norm, *head;
    wk_tensor *tokens, *cosines, *sines;
} decoder;

static wk_module *linear(int64_t in, int64_t out)
{
    return wk_nn_linear(in, out, WK_OPTS(wk_linear_opts, .bias = false));
}

static wk_module *rms_norm(void)
{
    return wk_nn_rms_norm(WK_DIMS(WIDTH), WK_OPTS(wk_rms_norm_opts, .eps = 1e-5));
}

static wk_tensor *heads_of(wk_module *projection, wk_tensor *x)
{
    return wk_transpose(wk_view(wk_forward(projection, x), WK_DIMS(BATCH, LENGTH, -1, HEAD_WIDTH)),
                        1, 2);
}

static wk_tensor *rotate(wk_tensor *x, wk_tensor *cosines, wk_tensor *sines)
{
    wk_tensors halves = wk_chunk(x, 2, -1);
    wk_tensor *turned =
        wk_cat(WK_TENSORS(wk_neg(wk_tensor_at(halves, 1)), wk_tensor_at(halves, 0)), -1);
    return wk_add(wk_mul(x, cosines), wk_mul(turned, sines));
}

static wk_tensors block_forward(wk_module *self, wk_tensors inputs)
{
    const block *b = wk_module_state(self);
    wk_tensor *x = wk_tensor_at(inputs, 0), *cosines = wk_tensor_at(inputs, 1),
              *sines = wk_tensor_at(inputs, 2);
    wk_tensor *h = wk_forward(b->attention_norm, x);
    wk_tensor *heads = wk_scaled_dot_product_attention(
        rotate(heads_of(b->query, h), cosines, sines), rotate(heads_of(b->key, h), cosines, sines),
        heads_of(b->value, h), WK_OPTS(wk_attention_opts, .is_causal = true, .enable_gqa = true));
    x = wk_add(x, wk_forward(b->output, wk_flatten(wk_transpose(heads, 1, 2), 2, 3)));
    h = wk_forward(b->mlp_norm, x);
    h = wk_mul(wk_silu(wk_forward(b->gate, h)), wk_forward(b->up, h));
    return WK_TENSORS(wk_add(x, wk_forward(b->down, h)));
}

static wk_module *block_new(void)
{
    wk_module *self = wk_module_new("LlamaBlock", sizeof(block),
                                    WK_OPTS(wk_module_opts, .forward_multi = block_forward));
    block *b = wk_module_state(self);
    if (!b)
        return NULL;
    wk_register_module(self, "attention_norm", &b->attention_norm, rms_norm());
    wk_register_module(self, "query", &b->query, linear(WIDTH, WIDTH));
    wk_register_module(self, "key", &b->key, linear(WIDTH, KEY_WIDTH));
    wk_register_module(self, "value", &b->value, linear(WIDTH, KEY_WIDTH));
    wk_register_module(self, "output", &b->output, linear(WIDTH, WIDTH));
    wk_register_module(self, "mlp_norm", &b->mlp_norm, rms_norm());
    wk_register_module(self, "gate", &b->gate, linear(WIDTH, INNER_WIDTH));
    wk_register_module(self, "up", &b->up, linear(WIDTH, INNER_WIDTH));
    wk_register_module(self, "down", &b->down, linear(INNER_WIDTH, WIDTH));
    return self;
}

static wk_tensor *rotary_angles(void)
{
    wk_tensor *rates =
        wk_pow(wk_scalar(10000), wk_div(wk_arange(0, HEAD_WIDTH, 2, NULL), wk_scalar(-HEAD_WIDTH)));
    wk_tensor *angles = wk_outer(wk_arange(0, LENGTH, 1, NULL), rates);
    return wk_cat(WK_TENSORS(angles, angles), -1);
}

static training start(void)
{
    wk_module *self = wk_module_new("Llama", sizeof(decoder), NULL);
    decoder *net = wk_module_state(self);
    if (!net)
        return (training){0};
    wk_register_module(self, "embedding", &net->embedding, wk_nn_embedding(TOKENS, WIDTH, NULL));
    wk_register_module(self, "blocks", &net->blocks, wk_nn_module_list((wk_modules){0}));
    for (int i = 0; i < BLOCKS; i++)
        wk_module_append(net->blocks, block_new());
    wk_register_module(self, "norm", &net->norm, rms_norm());
    wk_register_module(self, "head", &net->head, linear(WIDTH, TOKENS));
    wk_register_buffer(self, "tokens", &net->tokens,
                       wk_randint(0, TOKENS, WK_DIMS(BATCH, LENGTH + 1), NULL), true);
    wk_register_buffer(self, "cosines", &net->cosines, wk_cos(rotary_angles()), false);
    wk_register_buffer(self, "sines", &net->sines, wk_sin(rotary_angles()), false);
    return (training){self, .optimizer = wk_adamw(wk_parameters(self), NULL)};
}

static double step(training *run)
{
    const decoder *net = wk_module_state(run->model);
    if (!net)
        return 0;
    wk_tensor *x = wk_forward(net->embedding, wk_narrow(net->tokens, 1, 0, LENGTH));
    for (int i = 0; i < BLOCKS; i++)
        x = wk_tensor_at(
            wk_forward_multi(wk_child_at(net->blocks, i), WK_TENSORS(x, net->cosines, net->sines)),
            0);
    wk_tensor *logits = wk_flatten(wk_forward(net->head, wk_forward(net->norm, x)), 0, 1);
    wk_tensor *next = wk_flatten(wk_narrow(net->tokens, 1, 1, LENGTH), 0, 1);
    return descend(run->optimizer, wk_cross_entropy(logits, next, NULL));
}

const ported_model llama = {"llama", start, step};
