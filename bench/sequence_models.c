#include "bench/workloads.h"

wk_module *lstm_model(int64_t extra)
{
    wk_module *embedding = wk_nn_embedding(128, 64 + extra, NULL);
    wk_module *lstm = wk_nn_lstm(64 + extra, 256 + extra,
                                 WK_OPTS(wk_recurrent_opts, .num_layers = 2, .batch_first = true));
    return wk_nn_sequential(WK_MODULES(embedding, lstm, wk_nn_linear(256 + extra, 128, NULL)));
}

static wk_tensor *last_step(wk_module *self, wk_tensor *x)
{
    (void)self;
    return wk_select(x, 1, -1);
}

wk_module *gru_model(int64_t extra)
{
    wk_module *gru =
        wk_nn_gru(40, 64 + extra,
                  WK_OPTS(wk_recurrent_opts, .direction = WK_BIDIRECTIONAL, .batch_first = true));
    wk_module *last = wk_module_new("LastStep", 0, WK_OPTS(wk_module_opts, .forward = last_step));
    return wk_nn_sequential(WK_MODULES(gru, last, wk_nn_linear(2 * (64 + extra), 12, NULL)));
}

enum {
    GPT_TOKENS = 256,
    GPT_CONTEXT = 128,
    GPT_WIDTH = 128,
    GPT_HEADS = 4,
    GPT_BLOCKS = 4
};

typedef struct gpt_block {
    wk_module *norm1, *qkv, *project, *norm2, *expand, *reduce;
} gpt_block;

/* From [batch, time, 3 * width] to [batch, time, width]. */
static wk_tensor *attend(wk_tensor *qkv)
{
    qkv =
        wk_reshape_dynamic(qkv, WK_SIZES(wk_size_of(qkv, 0), wk_size_of(qkv, 1), 3, GPT_HEADS, -1));
    wk_tensors parts = wk_unbind(wk_permute(qkv, WK_DIMS(2, 0, 3, 1, 4)), 0);
    wk_tensor *heads = wk_scaled_dot_product_attention(
        wk_tensor_at(parts, 0), wk_tensor_at(parts, 1), wk_tensor_at(parts, 2),
        WK_OPTS(wk_attention_opts, .is_causal = true));
    return wk_flatten(wk_transpose(heads, 1, 2), 2, 3);
}

static wk_tensor *gpt_block_forward(wk_module *self, wk_tensor *x)
{
    const gpt_block *block = wk_module_state(self);
    wk_tensor *qkv = wk_forward(block->qkv, wk_forward(block->norm1, x));
    x = wk_add(x, wk_forward(block->project, attend(qkv)));
    wk_tensor *hidden = wk_gelu(wk_forward(block->expand, wk_forward(block->norm2, x)));
    return wk_add(x, wk_forward(block->reduce, hidden));
}

static wk_module *gpt_block_new(int64_t width)
{
    wk_module *self = wk_module_new("GptBlock", sizeof(gpt_block),
                                    WK_OPTS(wk_module_opts, .forward = gpt_block_forward));
    gpt_block *block = wk_module_state(self);
    if (!block)
        return NULL;
    wk_register_module(self, "norm1", &block->norm1, wk_nn_layer_norm(WK_DIMS(width), NULL));
    wk_register_module(self, "qkv", &block->qkv, wk_nn_linear(width, 3 * width, NULL));
    wk_register_module(self, "project", &block->project, wk_nn_linear(width, width, NULL));
    wk_register_module(self, "norm2", &block->norm2, wk_nn_layer_norm(WK_DIMS(width), NULL));
    wk_register_module(self, "expand", &block->expand, wk_nn_linear(width, 4 * width, NULL));
    wk_register_module(self, "reduce", &block->reduce, wk_nn_linear(4 * width, width, NULL));
    return self;
}

typedef struct gpt_input {
    wk_module *tokens, *positions;
} gpt_input;

static wk_tensor *gpt_input_forward(wk_module *self, wk_tensor *x)
{
    const gpt_input *input = wk_module_state(self);
    wk_tensor *places = wk_arange_dynamic(wk_scalar_int(0), wk_size_of(x, 1), wk_scalar_int(1));
    return wk_add(wk_forward(input->tokens, x), wk_forward(input->positions, places));
}

static wk_module *gpt_input_new(int64_t width)
{
    wk_module *self = wk_module_new("GptInput", sizeof(gpt_input),
                                    WK_OPTS(wk_module_opts, .forward = gpt_input_forward));
    gpt_input *input = wk_module_state(self);
    if (!input)
        return NULL;
    wk_register_module(self, "tokens", &input->tokens, wk_nn_embedding(GPT_TOKENS, width, NULL));
    wk_register_module(self, "positions", &input->positions,
                       wk_nn_embedding(GPT_CONTEXT, width, NULL));
    return self;
}

wk_module *gpt_model(int64_t extra)
{
    int64_t width = GPT_WIDTH + GPT_HEADS * extra;
    wk_module *net = wk_nn_sequential(WK_MODULES(gpt_input_new(width)));
    for (int i = 0; i < GPT_BLOCKS; i++)
        wk_module_append(net, gpt_block_new(width));
    wk_module_append(net, wk_nn_layer_norm(WK_DIMS(width), NULL));
    wk_module_append(net, wk_nn_linear(width, GPT_TOKENS, NULL));
    return net;
}
