/* Multi-head attention and transformer layers. What layers.h says of all standard modules holds
 * here.
 *
 * A sequence is [length, batch, features], or [batch, length, features] with `batch_first`, or
 * [length, features]. Masks follow PyTorch's modules, not wk_scaled_dot_product_attention: a bool
 * mask is true where attention is NOT allowed, and a floating one is added to the scores. An
 * attention mask is [queries, keys] or [batch * heads, queries, keys]. A key padding mask is
 * [batch, keys], or [keys] with no batch. Optional inputs may be NULL, or left off the end of the
 * list. */
#ifndef WICK_TRANSFORMER_H
#define WICK_TRANSFORMER_H

#include <wick/module.h>

WK_BEGIN_API

typedef struct wk_multihead_attention_opts {
    size_t struct_size;
    double dropout;            /* 0: of the attention weights, in training mode */
    int64_t kdim, vdim;        /* -1, for embed_dim: the features of the key and of the value */
    bool bias;                 /* true: in the projections */
    bool add_bias_kv;          /* false: append a learned key and value, "bias_k" and "bias_v" */
    bool add_zero_attn;        /* false: append a key and a value of zeros */
    bool batch_first;          /* false */
    bool is_causal;            /* false: query i sees only the keys 0 to i. Masks apply as well */
    bool need_weights;         /* false: give the weights too, which takes more time and memory */
    bool average_attn_weights; /* true: average those over the heads */
} wk_multihead_attention_opts;

/* Fills `size` bytes of `opts` with the defaults. */
void wk_multihead_attention_opts_init(wk_multihead_attention_opts *opts, size_t size);

/* Its inputs are (query, key, value, key_padding_mask, attn_mask). The key defaults to the query
 * and the value to the key, so wk_forward gives self-attention. Its output has the query's shape.
 * With `need_weights` a second is [batch, queries, keys], or [batch, heads, queries, keys] if not
 * averaged.
 *
 * It has "in_proj_weight", or if `kdim` or `vdim` differ "q_proj_weight", "k_proj_weight" and
 * "v_proj_weight"; "in_proj_bias"; and the child "out_proj". `num_heads` divides `embed_dim`. */
wk_module *wk_nn_multihead_attention(int64_t embed_dim, int64_t num_heads,
                                     const wk_multihead_attention_opts *opts);

typedef struct wk_transformer_layer_opts {
    size_t struct_size;
    int64_t dim_feedforward;                /* 2048 */
    double dropout;                         /* 0.1 */
    wk_tensor *(*activation)(wk_tensor *x); /* wk_relu: or wk_gelu, or any such function */
    double layer_norm_eps;                  /* 1e-5 */
    bool batch_first;                       /* false */
    bool norm_first;                        /* false: normalize before each block, not after it */
    bool bias;                              /* true: in the linear maps and the norms */
    bool is_causal;                         /* false: make the self-attention causal */
} wk_transformer_layer_opts;

/* Fills `size` bytes of `opts` with the defaults. */
void wk_transformer_layer_opts_init(wk_transformer_layer_opts *opts, size_t size);

/* Self-attention and a feed-forward block. Its inputs are (src, src_mask, src_key_padding_mask). */
wk_module *wk_nn_transformer_encoder_layer(int64_t d_model, int64_t nhead,
                                           const wk_transformer_layer_opts *opts);

/* The same with attention to `memory` between the two. Its inputs are (tgt, memory, tgt_mask,
 * memory_mask, tgt_key_padding_mask, memory_key_padding_mask). */
wk_module *wk_nn_transformer_decoder_layer(int64_t d_model, int64_t nhead,
                                           const wk_transformer_layer_opts *opts);

/* `num_layers` clones of a layer, as "layers.0" and so on, and then "norm", which may be NULL. It
 * takes the layer's inputs, and gives each clone the output of the one before in place of the
 * first. There can be up to 10,000. */
wk_module *wk_nn_transformer_encoder(wk_module *layer, int64_t num_layers, wk_module *norm);
wk_module *wk_nn_transformer_decoder(wk_module *layer, int64_t num_layers, wk_module *norm);

WK_END_API

#endif
