#include <wick/activation.h>
#include <wick/arithmetic.h>
#include <wick/norm_layers.h>
#include <wick/transformer.h>

#include "nn/layer.h"

enum {
    MAX_BLOCKS = 3
};

/* An encoder layer has two blocks, and a decoder layer three. */
typedef struct transformer_layer {
    wk_tensor *(*activation)(wk_tensor *x);
    bool norm_first;
    wk_module *self_attention, *memory_attention, *widen, *hidden_dropout, *narrow;
    wk_module *norms[MAX_BLOCKS], *dropouts[MAX_BLOCKS];
} transformer_layer;

static wk_tensor *block_input(const transformer_layer *s, int block, wk_tensor *x)
{
    return s->norm_first ? wk_forward(s->norms[block], x) : x;
}

static wk_tensor *add_block_output(const transformer_layer *s, int block, wk_tensor *x,
                                   wk_tensor *output)
{
    x = wk_add(x, wk_forward(s->dropouts[block], output));
    return s->norm_first ? x : wk_forward(s->norms[block], x);
}

/* With no `memory`, it is self-attention. */
static wk_tensor *attention_block(const transformer_layer *s, int block, wk_tensor *x,
                                  wk_tensor *memory, wk_tensor *mask, wk_tensor *padding_mask)
{
    wk_tensor *query = block_input(s, block, x), *keys = memory ? memory : query;
    wk_tensors outputs = wk_forward_multi(memory ? s->memory_attention : s->self_attention,
                                          WK_TENSORS(query, keys, keys, padding_mask, mask));
    return add_block_output(s, block, x, wk_tensor_at(outputs, 0));
}

static wk_tensor *feed_forward_block(const transformer_layer *s, int block, wk_tensor *x)
{
    wk_tensor *hidden = wk_forward(s->widen, block_input(s, block, x));
    hidden = wk_forward(s->hidden_dropout, hidden ? s->activation(hidden) : NULL);
    return add_block_output(s, block, x, wk_forward(s->narrow, hidden));
}

static wk_tensors encoder_layer_forward(wk_module *self, wk_tensors inputs)
{
    enum {
        SOURCE,
        MASK,
        PADDING_MASK,
        INPUT_COUNT
    };
    const transformer_layer *s = layer_state(self);
    wk_tensor *in[INPUT_COUNT];
    if (!unpack_inputs(self, inputs, 1, in, INPUT_COUNT))
        return (wk_tensors){0};
    wk_tensor *x = attention_block(s, 0, in[SOURCE], NULL, in[MASK], in[PADDING_MASK]);
    return WK_TENSORS(feed_forward_block(s, 1, x));
}

static wk_tensors decoder_layer_forward(wk_module *self, wk_tensors inputs)
{
    enum {
        TARGET,
        MEMORY,
        MASK,
        MEMORY_MASK,
        PADDING_MASK,
        MEMORY_PADDING_MASK,
        INPUT_COUNT
    };
    const transformer_layer *s = layer_state(self);
    wk_tensor *in[INPUT_COUNT];
    if (!unpack_inputs(self, inputs, 2, in, INPUT_COUNT))
        return (wk_tensors){0};
    wk_tensor *x = attention_block(s, 0, in[TARGET], NULL, in[MASK], in[PADDING_MASK]);
    x = attention_block(s, 1, x, in[MEMORY], in[MEMORY_MASK], in[MEMORY_PADDING_MASK]);
    return WK_TENSORS(feed_forward_block(s, 2, x));
}

void wk_transformer_layer_opts_init(wk_transformer_layer_opts *opts, size_t size)
{
    DEFAULT_OPTS(wk_transformer_layer_opts, opts, size, .dim_feedforward = 2048, .dropout = 0.1,
                 .activation = wk_relu, .layer_norm_eps = 1e-5, .bias = true);
}

static void add_children(wk_module *self, int blocks, int64_t width, int64_t heads,
                         const wk_transformer_layer_opts *o)
{
    transformer_layer *s = layer_state(self);
    wk_multihead_attention_opts attention =
        *WK_OPTS(wk_multihead_attention_opts, .dropout = o->dropout, .bias = o->bias,
                 .batch_first = o->batch_first, .is_causal = o->is_causal);
    wk_register_module(self, "self_attn", &s->self_attention,
                       wk_nn_multihead_attention(width, heads, &attention));
    attention.is_causal = false;
    if (blocks == MAX_BLOCKS)
        wk_register_module(self, "multihead_attn", &s->memory_attention,
                           wk_nn_multihead_attention(width, heads, &attention));

    wk_linear_opts linear = *WK_OPTS(wk_linear_opts, .bias = o->bias);
    wk_register_module(self, "linear1", &s->widen,
                       wk_nn_linear(width, o->dim_feedforward, &linear));
    wk_register_module(self, "dropout", &s->hidden_dropout, wk_nn_dropout(o->dropout));
    wk_register_module(self, "linear2", &s->narrow,
                       wk_nn_linear(o->dim_feedforward, width, &linear));

    wk_layer_norm_opts norm =
        *WK_OPTS(wk_layer_norm_opts, .eps = o->layer_norm_eps, .bias = o->bias);
    for (int i = 0; i < blocks; i++)
        wk_register_module(self, scope_format("norm%d", i + 1), &s->norms[i],
                           wk_nn_layer_norm(WK_DIMS(width), &norm));
    for (int i = 0; i < blocks; i++)
        wk_register_module(self, scope_format("dropout%d", i + 1), &s->dropouts[i],
                           wk_nn_dropout(o->dropout));
}

static wk_module *transformer_layer_new(bool decodes, int64_t width, int64_t heads,
                                        const wk_transformer_layer_opts *opts)
{
    wk_transformer_layer_opts o = READ_OPTS(wk_transformer_layer_opts, opts);
    if (!o.activation)
        return fail_null(WK_ERROR_ARGUMENT, "the activation is NULL");
    transformer_layer s = {o.activation, .norm_first = o.norm_first};
    wk_scope *scope = wk_scope_open();
    wk_module *self = decodes ? MULTI_LAYER("TransformerDecoderLayer", decoder_layer_forward, s)
                              : MULTI_LAYER("TransformerEncoderLayer", encoder_layer_forward, s);
    if (self)
        add_children(self, decodes ? 3 : 2, width, heads, &o);
    return wk_scope_return(scope, layer_finish(self));
}

wk_module *wk_nn_transformer_encoder_layer(int64_t d_model, int64_t nhead,
                                           const wk_transformer_layer_opts *opts)
{
    API_CALL;
    return transformer_layer_new(false, d_model, nhead, opts);
}

wk_module *wk_nn_transformer_decoder_layer(int64_t d_model, int64_t nhead,
                                           const wk_transformer_layer_opts *opts)
{
    API_CALL;
    return transformer_layer_new(true, d_model, nhead, opts);
}

typedef struct layer_stack {
    wk_module *layers, *norm;
} layer_stack;

static wk_tensors stack_forward(wk_module *self, wk_tensors inputs)
{
    const layer_stack *s = layer_state(self);
    wk_tensor *x = wk_tensor_at(inputs, 0);
    wk_tensor **in = scope_allocate((size_t)inputs.count, sizeof *in);
    if (!in || !unpack_inputs(self, inputs, 1, in, inputs.count))
        return (wk_tensors){0};
    for (int64_t i = 0; x && i < wk_child_count(s->layers); i++) {
        in[0] = x;
        wk_scope *scope = wk_scope_open();
        wk_tensors outputs =
            wk_forward_multi(wk_child_at(s->layers, i), (wk_tensors){in, inputs.count});
        x = wk_scope_return(scope, wk_tensor_at(outputs, 0));
        wk_drop(in[0]);
    }
    return WK_TENSORS(s->norm ? wk_forward(s->norm, x) : x);
}

static wk_module *stack_new(const char *type_name, wk_module *layer, int64_t count, wk_module *norm)
{
    if (!READY(layer) || !check_layer_count(count))
        return NULL;
    wk_scope *scope = wk_scope_open();
    wk_module *self = MULTI_LAYER(type_name, stack_forward, (layer_stack){0});
    if (self) {
        layer_stack *s = layer_state(self);
        wk_register_module(self, "layers", &s->layers, wk_nn_module_list((wk_modules){0}));
        for (int64_t i = 0; i < count && !failed(); i++)
            wk_module_append(s->layers, wk_module_clone(layer));
        if (norm)
            wk_register_module(self, "norm", &s->norm, norm);
    }
    return wk_scope_return(scope, layer_finish(self));
}

wk_module *wk_nn_transformer_encoder(wk_module *layer, int64_t num_layers, wk_module *norm)
{
    API_CALL;
    return stack_new("TransformerEncoder", layer, num_layers, norm);
}

wk_module *wk_nn_transformer_decoder(wk_module *layer, int64_t num_layers, wk_module *norm)
{
    API_CALL;
    return stack_new("TransformerDecoder", layer, num_layers, norm);
}
