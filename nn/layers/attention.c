#include <math.h>
#include <wick/arithmetic.h>
#include <wick/attention.h>
#include <wick/compare.h>
#include <wick/copy.h>
#include <wick/init.h>
#include <wick/matmul.h>
#include <wick/pad.h>
#include <wick/random.h>
#include <wick/reduce.h>
#include <wick/shape.h>
#include <wick/softmax.h>
#include <wick/transformer.h>

#include "libtensor/ops/creation.h"
#include "libtensor/ops/random.h"
#include "libtensor/ops/size_check.h"
#include "libtensor/ops/view.h"
#include "nn/adapter.h"
#include "nn/layer.h"

enum {
    QUERY,
    KEY,
    VALUE,
    KEY_PADDING_MASK,
    ATTENTION_MASK,
    INPUT_COUNT
};

typedef struct attention_layer {
    wk_multihead_attention_opts opts;
    int64_t width, heads;
    wk_tensor *joint_weight, *weights[3], *bias;
    wk_tensor *appended[3]; /* bias_k and bias_v, at KEY and VALUE */
    wk_module *out_proj;
} attention_layer;

typedef struct attention_sizes {
    bool batched;
    int batch_dim; /* of the sequences, once they have one */
    extent batch, queries, keys;
} attention_sizes;

static bool check_ranks(wk_tensor *const *in)
{
    return check_rank(in[QUERY], 2, 3, "the query") &&
           check_rank(in[KEY], in[QUERY]->rank, in[QUERY]->rank, "the key");
}

static attention_sizes sizes_of(const attention_layer *s, wk_tensor *const *in)
{
    bool batched = in[QUERY]->rank == 3;
    int batch_dim = batched && !s->opts.batch_first, length_dim = batched && s->opts.batch_first;
    extent batch = batched ? extent_of(in[QUERY], batch_dim) : fixed_extent(1);
    return (attention_sizes){batched, batch_dim, batch, extent_of(in[QUERY], length_dim),
                             extent_of(in[KEY], length_dim)};
}

static bool check_sequences(const attention_layer *s, wk_tensor *const *in,
                            const attention_sizes *sizes)
{
    static const char *const roles[] = {"the query", "the key", "the value"};
    int64_t widths[] = {s->width, s->opts.kdim, s->opts.vdim};
    for (int i = QUERY; i <= VALUE; i++) {
        extents shape = EXTENTS(i == QUERY ? sizes->queries : sizes->keys, fixed_extent(widths[i]));
        if (sizes->batched)
            shape = extents_with(shape, sizes->batch_dim, sizes->batch);
        if (!check_extents(in[i], shape, roles[i]))
            return false;
    }
    return true;
}

/* The query, key or value as [batch, heads, length, features of a head]. */
static wk_tensor *project(wk_module *self, int which, wk_tensor *x, const attention_sizes *sizes)
{
    const attention_layer *s = layer_state(self);
    int64_t first = which * s->width, head_width = s->width / s->heads;
    wk_tensor *weight =
        s->joint_weight ? wk_narrow(s->joint_weight, 0, first, s->width) : s->weights[which];
    wk_tensor *bias = s->bias ? wk_narrow(s->bias, 0, first, s->width) : NULL;
    x = adapted_part(self, x, wk_linear(x, weight, bias), first, s->width);
    extents shape = EXTENTS(which == QUERY ? sizes->queries : sizes->keys, fixed_extent(s->heads),
                            fixed_extent(head_width));
    x = reshape_to(x, extents_with(shape, sizes->batch_dim, sizes->batch));
    x = wk_permute(x, WK_DIMS(sizes->batch_dim, 2, 1 - sizes->batch_dim, 3));
    if (s->appended[which]) {
        extents one_key = fixed_extents(WK_DIMS(1, s->heads, 1, head_width));
        wk_tensor *last = reshape_to(s->appended[which], one_key);
        one_key.items[0] = sizes->batch;
        x = wk_cat(WK_TENSORS(x, expand_to(last, one_key)), 2);
    }
    return which != QUERY && s->opts.add_zero_attn ? wk_pad(x, WK_DIMS(0, 0, 0, 1), NULL) : x;
}

static wk_tensor *add_mask(wk_tensor *sum, wk_tensor *mask, wk_dtype dtype)
{
    if (!mask || !check_dtype_in(mask, DTYPES_BOOL | DTYPES_FLOATING, "a mask"))
        return NULL;
    if (mask->dtype == WK_BOOL)
        mask = wk_where(mask, wk_full(WK_NO_DIMS, -INFINITY, NULL), wk_zeros(WK_NO_DIMS, NULL));
    mask = wk_to(mask, dtype);
    return sum ? wk_add(sum, mask) : mask;
}

/* All masks as one that is added to the scores, or NULL. */
static wk_tensor *merge_masks(const attention_layer *s, wk_tensor *const *in,
                              const attention_sizes *sizes, bool causal)
{
    extent batch = sizes->batch, queries = sizes->queries, keys = sizes->keys;
    extent heads = fixed_extent(s->heads), one = fixed_extent(1);
    wk_dtype dtype = in[QUERY]->dtype;
    wk_tensor *sum = NULL, *mask = in[ATTENTION_MASK];
    if (causal)
        sum = wk_triu(full_on(device_to_meet(in[QUERY]), EXTENTS(queries, keys), dtype, -INFINITY),
                      1);
    if (mask) {
        bool per_head = mask->rank == 3;
        check_extents(mask,
                      per_head ? EXTENTS(extent_mul(batch, heads), queries, keys)
                               : EXTENTS(queries, keys),
                      "the attention mask");
        sum = add_mask(
            sum, per_head ? reshape_to(mask, EXTENTS(batch, heads, queries, keys)) : mask, dtype);
    }
    mask = in[KEY_PADDING_MASK];
    if (mask) {
        check_extents(mask, sizes->batched ? EXTENTS(batch, keys) : EXTENTS(keys),
                      "the key padding mask");
        sum = add_mask(sum, reshape_to(mask, EXTENTS(batch, one, one, keys)), dtype);
    }
    int appended = s->opts.add_bias_kv + s->opts.add_zero_attn;
    return sum && appended > 0 ? wk_pad(sum, WK_DIMS(0, appended), NULL) : sum;
}

static wk_tensor *attention_weights(wk_tensor *query, wk_tensor *key, wk_tensor *mask,
                                    int64_t head_width)
{
    query = wk_mul(query, wk_scalar(1 / sqrt((double)head_width)));
    wk_tensor *scores = wk_matmul(query, wk_transpose(key, 2, 3));
    return wk_softmax(mask ? wk_add(scores, mask) : scores, 3);
}

static wk_tensor *merge_heads(const attention_layer *s, wk_tensor *heads,
                              const attention_sizes *sizes)
{
    wk_dims order = sizes->batch_dim == 0 ? WK_DIMS(0, 2, 1, 3) : WK_DIMS(2, 0, 1, 3);
    wk_tensor *merged = wk_flatten(wk_permute(heads, order), 2, 3);
    return wk_forward(s->out_proj, sizes->batched ? merged : drop_dims(merged, 1U << 0));
}

static wk_tensors attention_forward(wk_module *self, wk_tensors inputs)
{
    const attention_layer *s = layer_state(self);
    wk_tensor *in[INPUT_COUNT];
    if (!unpack_inputs(self, inputs, 1, in, INPUT_COUNT))
        return (wk_tensors){0};
    in[KEY] = in[KEY] ? in[KEY] : in[QUERY];
    in[VALUE] = in[VALUE] ? in[VALUE] : in[KEY];
    if (!check_ranks(in))
        return (wk_tensors){0};
    attention_sizes sizes = sizes_of(s, in);
    if (!check_sequences(s, in, &sizes))
        return (wk_tensors){0};
    wk_tensor *query = project(self, QUERY, in[QUERY], &sizes);
    wk_tensor *key = project(self, KEY, in[KEY], &sizes);
    wk_tensor *value = project(self, VALUE, in[VALUE], &sizes);

    /* The fused op's causal mask would hide the appended keys. */
    const wk_multihead_attention_opts *o = &s->opts;
    bool masks_causally = o->is_causal && (o->need_weights || o->add_bias_kv || o->add_zero_attn);
    wk_tensor *mask = merge_masks(s, in, &sizes, masks_causally);
    double dropout = self->training ? o->dropout : 0;
    if (!o->need_weights) {
        wk_tensor *heads = wk_scaled_dot_product_attention(
            query, key, value,
            WK_OPTS(wk_attention_opts, .attn_mask = mask, .dropout_p = dropout,
                    .is_causal = o->is_causal && !masks_causally));
        return WK_TENSORS(merge_heads(s, heads, &sizes));
    }
    wk_tensor *weights =
        wk_dropout(attention_weights(query, key, mask, s->width / s->heads), dropout, true);
    wk_tensor *y = merge_heads(s, wk_matmul(weights, value), &sizes);
    if (o->average_attn_weights)
        weights = wk_mean(weights, WK_DIMS(1), false);
    return WK_TENSORS(y, sizes.batched ? weights : drop_dims(weights, 1U << 0));
}

void wk_multihead_attention_opts_init(wk_multihead_attention_opts *opts, size_t size)
{
    DEFAULT_OPTS(wk_multihead_attention_opts, opts, size, .kdim = -1, .vdim = -1, .bias = true,
                 .average_attn_weights = true);
}

static void add_projection(wk_module *self, const char *name, wk_tensor **field, wk_dims shape)
{
    wk_register_parameter(self, name, field, wk_xavier_uniform_(wk_empty(shape, NULL), 1, NULL));
}

static void add_members(wk_module *self)
{
    attention_layer *s = layer_state(self);
    int64_t width = s->width;
    if (s->opts.kdim == width && s->opts.vdim == width) {
        add_projection(self, "in_proj_weight", &s->joint_weight, WK_DIMS(3 * width, width));
        self->linear = &plain_linear_hook;
    } else {
        add_projection(self, "q_proj_weight", &s->weights[QUERY], WK_DIMS(width, width));
        add_projection(self, "k_proj_weight", &s->weights[KEY], WK_DIMS(width, s->opts.kdim));
        add_projection(self, "v_proj_weight", &s->weights[VALUE], WK_DIMS(width, s->opts.vdim));
    }
    if (s->opts.bias)
        wk_register_parameter(self, "in_proj_bias", &s->bias, wk_zeros(WK_DIMS(3 * width), NULL));
    for (int i = KEY; s->opts.add_bias_kv && i <= VALUE; i++)
        wk_register_parameter(self, i == KEY ? "bias_k" : "bias_v", &s->appended[i],
                              wk_xavier_normal_(wk_empty(WK_DIMS(1, 1, width), NULL), 1, NULL));
    wk_register_module(self, "out_proj", &s->out_proj,
                       wk_nn_linear(width, width, WK_OPTS(wk_linear_opts, .bias = s->opts.bias)));
    if (s->opts.bias)
        wk_set_parameter(self, "out_proj.bias", wk_zeros(WK_DIMS(width), NULL));
}

wk_module *wk_nn_multihead_attention(int64_t embed_dim, int64_t num_heads,
                                     const wk_multihead_attention_opts *opts)
{
    API_CALL;
    wk_multihead_attention_opts o = READ_OPTS(wk_multihead_attention_opts, opts);
    o.kdim = o.kdim == -1 ? embed_dim : o.kdim;
    o.vdim = o.vdim == -1 ? embed_dim : o.vdim;
    if (!check_divides(num_heads, "num_heads", embed_dim, "embed_dim") ||
        !check_at_least(o.kdim, 1, "kdim") || !check_at_least(o.vdim, 1, "vdim") ||
        !check_probability(o.dropout))
        return NULL;
    if (embed_dim > INT32_MAX)
        return fail_null(WK_ERROR_MEMORY, "the weights for embed_dim %" PRId64 " overflow",
                         embed_dim);
    wk_scope *scope = wk_scope_open();
    wk_module *self = MULTI_LAYER("MultiheadAttention", attention_forward,
                                  (attention_layer){o, embed_dim, .heads = num_heads});
    if (self)
        add_members(self);
    return wk_scope_return(scope, layer_finish(self));
}
