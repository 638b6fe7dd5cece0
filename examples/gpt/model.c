#include "model.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "text_file.h"

typedef struct block {
    wk_module *norm1, *qkv, *project, *norm2, *expand, *reduce;
    int64_t heads;
} block;

/* From [batch, time, 3 * width] to [batch, time, width]. */
static wk_tensor *attend(wk_tensor *qkv, int64_t heads)
{
    qkv = wk_reshape_dynamic(qkv, WK_SIZES(wk_size_of(qkv, 0), wk_size_of(qkv, 1), 3, heads, -1));
    wk_tensors parts = wk_unbind(wk_permute(qkv, WK_DIMS(2, 0, 3, 1, 4)), 0);
    wk_tensor *mixed = wk_scaled_dot_product_attention(
        wk_tensor_at(parts, 0), wk_tensor_at(parts, 1), wk_tensor_at(parts, 2),
        WK_OPTS(wk_attention_opts, .is_causal = true));
    return wk_flatten(wk_transpose(mixed, 1, 2), 2, 3);
}

static wk_tensor *block_forward(wk_module *self, wk_tensor *x)
{
    const block *b = wk_module_state(self);
    wk_tensor *qkv = wk_forward(b->qkv, wk_forward(b->norm1, x));
    x = wk_add(x, wk_forward(b->project, attend(qkv, b->heads)));
    wk_tensor *hidden = wk_gelu_tanh(wk_forward(b->expand, wk_forward(b->norm2, x)));
    return wk_add(x, wk_forward(b->reduce, hidden));
}

/* The members have the names that the published weights use. */
static wk_module *block_new(int64_t width, int64_t heads)
{
    wk_module *self =
        wk_module_new("Block", sizeof(block), WK_OPTS(wk_module_opts, .forward = block_forward));
    block *b = wk_module_state(self);
    if (!b)
        return NULL;
    b->heads = heads;
    wk_register_module(self, "ln_1", &b->norm1, wk_nn_layer_norm(WK_DIMS(width), NULL));
    wk_register_module(self, "attn.c_attn", &b->qkv, wk_nn_linear(width, 3 * width, NULL));
    wk_register_module(self, "attn.c_proj", &b->project, wk_nn_linear(width, width, NULL));
    wk_register_module(self, "ln_2", &b->norm2, wk_nn_layer_norm(WK_DIMS(width), NULL));
    wk_register_module(self, "mlp.c_fc", &b->expand, wk_nn_linear(width, 4 * width, NULL));
    wk_register_module(self, "mlp.c_proj", &b->reduce, wk_nn_linear(4 * width, width, NULL));
    return self;
}

typedef struct gpt {
    wk_module *tokens, *positions, *blocks, *norm;
} gpt;

static wk_tensor *gpt_forward(wk_module *self, wk_tensor *tokens)
{
    const gpt *g = wk_module_state(self);
    wk_tensor *places =
        wk_arange_dynamic(wk_scalar_int(0), wk_size_of(tokens, 1), wk_scalar_int(1));
    wk_tensor *x = wk_add(wk_forward(g->tokens, tokens), wk_forward(g->positions, places));
    x = wk_forward(g->norm, wk_forward(g->blocks, x));
    return wk_linear(x, wk_get_parameter(g->tokens, "weight"), NULL); /* a tied output layer */
}

/* The positive number after a key of config.json. */
static int64_t setting(const char *config, const char *key)
{
    const char *found = strstr(config, key), *colon = found ? strchr(found, ':') : NULL;
    long value = colon ? strtol(colon + 1, NULL, 10) : 0;
    if (value > 0 && value <= INT32_MAX)
        return value;
    wk_fail(WK_ERROR_USER, "%s: config.json has no such positive number", key);
    return 0;
}

static wk_module *gpt_new(const char *config)
{
    int64_t width = setting(config, "\"n_embd\""), heads = setting(config, "\"n_head\"");
    int64_t layers = setting(config, "\"n_layer\""), words = setting(config, "\"vocab_size\"");
    int64_t context = setting(config, "\"n_positions\"");
    wk_module *self =
        wk_module_new("GPT2", sizeof(gpt), WK_OPTS(wk_module_opts, .forward = gpt_forward));
    gpt *g = wk_module_state(self);
    if (!g)
        return NULL;
    wk_register_module(self, "wte", &g->tokens, wk_nn_embedding(words, width, NULL));
    wk_register_module(self, "wpe", &g->positions, wk_nn_embedding(context, width, NULL));
    wk_register_module(self, "h", &g->blocks, wk_nn_sequential((wk_modules){0}));
    for (int64_t i = 0; i < layers && wk_error() == WK_OK; i++)
        wk_module_append(g->blocks, block_new(width, heads));
    wk_register_module(self, "ln_f", &g->norm, wk_nn_layer_norm(WK_DIMS(width), NULL));
    return self;
}

/* Converts a state dict from the published layout, or to it. That holds each linear layer's weight
 * transposed, and may have a prefix, the causal masks and a copy of the tied weight. */
static wk_named_tensors convert_layout(wk_named_tensors state)
{
    static const char prefix[] = "transformer.";
    wk_named_tensor *items = wk_handle_new((size_t)state.count * sizeof *items, NULL);
    int64_t count = 0;
    for (int64_t i = 0; items && i < state.count; i++) {
        wk_named_tensor item = state.items[i];
        if (strncmp(item.name, prefix, strlen(prefix)) == 0)
            item.name += strlen(prefix);
        if (strstr(item.name, ".c_"))
            item.tensor = wk_t(item.tensor);
        if (!strstr(item.name, ".attn.bias") && !strstr(item.name, ".attn.masked_bias") &&
            strcmp(item.name, "lm_head.weight") != 0)
            items[count++] = item;
    }
    return (wk_named_tensors){items, count};
}

wk_module *gpt_load(const char *folder)
{
    char path[4096];
    snprintf(path, sizeof path, "%s/model.safetensors", folder);
    wk_scope *scope = wk_scope_open();
    const char *config = read_text_in(folder, "config.json");
    wk_module *model = config ? gpt_new(config) : NULL;
    wk_load_state_dict(model, convert_layout(wk_load_safetensors(path, NULL)), NULL);
    return wk_scope_return(scope, model);
}

wk_status gpt_save(wk_module *model, const char *path)
{
    return wk_save_safetensors(convert_layout(wk_state_dict(model)), path, NULL);
}

int64_t gpt_context(wk_module *model)
{
    return wk_size(wk_get_parameter(model, "wpe.weight"), 0);
}
