#include <math.h>

#include "onnx_import/operators/heads.h"

/* [batch, heads, length, features], from that or from [batch, length, heads * features], for which
 * the attribute `name` counts the heads. */
static wk_tensor *heads_of(const import_call *call, wk_tensor *x, const char *name)
{
    if (failed() || !check_rank(x, 3, 4, "an input"))
        return NULL;
    return x->rank == 4 ? x : split_heads(x, int_attribute(call, name, 0), name);
}

/* Undoes heads_of, if that changed the first input. */
static wk_tensor *as_first_input(const import_call *call, wk_tensor *x)
{
    return call->inputs[0]->rank == 4 ? x : merge_heads(x);
}

/* Attention ----------------------------------------------------------------------------------- */

enum {
    QUERY,
    KEY,
    VALUE,
    MASK,
    PAST_KEY,
    PAST_VALUE,
    KEY_COUNTS
};

static wk_tensor *places_below(int64_t count)
{
    return wk_arange(0, (double)count, 1, NULL);
}

/* All that hides keys but causality, or NULL. */
static wk_tensor *given_mask(const import_call *call, int64_t keys)
{
    wk_tensor *mask = call->inputs[MASK], *counts = call->inputs[KEY_COUNTS];
    if (mask && mask->dtype != WK_BOOL)
        mask = wk_type_as(mask, call->inputs[QUERY]);
    if (mask && call->opset >= 24 && mask->rank > 0 && wk_size(mask, -1) < keys)
        mask = wk_pad(mask, WK_DIMS(0, keys - wk_size(mask, -1)),
                      WK_OPTS(wk_pad_opts, .value = mask->dtype == WK_BOOL ? 0 : -INFINITY));
    if (counts)
        mask =
            restricted(mask, wk_lt(places_below(keys), wk_reshape(counts, WK_DIMS(-1, 1, 1, 1))));
    return mask;
}

/* Each query sees the past, and the new keys up to its own place. In a padded cache, the queries
 * belong to the last keys that count. */
static wk_tensor *causal_mask(const import_call *call, int64_t queries, int64_t keys)
{
    wk_tensor *past = call->inputs[PAST_KEY], *counts = call->inputs[KEY_COUNTS];
    wk_tensor *first = counts && !past
                           ? wk_sub(wk_reshape(counts, WK_DIMS(-1, 1, 1)), wk_scalar_int(queries))
                           : wk_scalar_int(past ? wk_size(past, 2) : 0);
    return wk_le(places_below(keys), wk_unsqueeze(wk_add(places_below(queries), first), -1));
}

/* One of the steps is the node's last output. */
static wk_tensor *attend_and_show(import_call *call, attention_operands all,
                                  const wk_attention_opts *options)
{
    int64_t shown = int_attribute(call, "qk_matmul_output_mode", STEP_PRODUCT);
    if (shown < 0 || shown >= STEP_COUNT)
        return fail_null(WK_ERROR_ARGUMENT,
                         "qk_matmul_output_mode is %" PRId64 ", and must be 0 to 3", shown);
    wk_tensor *steps[STEP_COUNT];
    wk_tensor *y = attend_in_steps(all, options, real_attribute(call, "softcap", 0), NULL, steps);
    call->outputs[3] = wk_type_as(steps[shown], all.query);
    return y;
}

static void import_attention(import_call *call)
{
    wk_tensor *const *in = call->inputs;
    wk_tensor *query = heads_of(call, in[QUERY], "q_num_heads");
    wk_tensor *key = after_past(in[PAST_KEY], heads_of(call, in[KEY], "kv_num_heads"));
    wk_tensor *value = after_past(in[PAST_VALUE], heads_of(call, in[VALUE], "kv_num_heads"));
    if (!READY(query, key, value) || !check_head_groups(query, key) ||
        !check_head_groups(query, value))
        return;
    call->outputs[1] = key;
    call->outputs[2] = value;
    bool fused = !wants_output(call, 3) && !(real_attribute(call, "softcap", 0) > 0);
    bool causal = int_attribute(call, "is_causal", 0) != 0;
    wk_attention_opts options = *WK_OPTS(
        wk_attention_opts, .attn_mask = given_mask(call, key->sizes[2]),
        .scale = real_attribute(call, "scale", 1 / sqrt((double)query->sizes[3])),
        .is_causal = causal && fused && !in[PAST_KEY] && !in[KEY_COUNTS],
        .enable_gqa = query->sizes[1] != key->sizes[1] || query->sizes[1] != value->sizes[1]);
    if (causal && !options.is_causal)
        options.attn_mask =
            restricted(options.attn_mask, causal_mask(call, query->sizes[2], key->sizes[2]));
    wk_tensor *y =
        fused ? wk_scaled_dot_product_attention(query, key, wk_type_as(value, query), &options)
              : attend_and_show(call, (attention_operands){query, key, value}, &options);
    call->outputs[0] = as_first_input(call, y);
}

/* RotaryEmbedding ----------------------------------------------------------------------------- */

/* The sines or cosines in input `index`, at each position. */
static wk_tensor *rotation_factors(const import_call *call, int index)
{
    wk_tensor *cache = call->inputs[index], *positions = call->inputs[3];
    return positions ? wk_embedding(positions, cache, NULL) : cache;
}

static void import_rotary_embedding(import_call *call)
{
    wk_tensor *x = heads_of(call, call->inputs[0], "num_heads");
    rotation by = {rotation_factors(call, 1), rotation_factors(call, 2),
                   int_attribute(call, "rotary_embedding_dim", 0),
                   int_attribute(call, "interleaved", 0) != 0};
    call->outputs[0] = as_first_input(call, rotate_heads(x, by));
}

/* LinearAttention ----------------------------------------------------------------------------- */

/* Each is [batch, heads, length, ...]. The last two are NULL unless the update rule has them. */
typedef struct linear_operands {
    wk_tensor *query, *key, *value, *retention, *rate;
} linear_operands;

/* Moves `state` [batch, heads, key features, value features] over one step, and reads it. */
static wk_tensor *linear_attention_step(const linear_operands *all, int64_t step, wk_tensor **state)
{
    wk_scope *scope = wk_scope_open();
    wk_tensor *key = wk_narrow(all->key, 2, step, 1), *value = wk_narrow(all->value, 2, step, 1);
    wk_tensor *memory = *state;
    if (all->retention)
        memory = wk_mul(memory, wk_unsqueeze(wk_select(all->retention, 2, step), 3));
    if (all->rate)
        value = wk_mul(wk_narrow(all->rate, 2, step, 1), wk_sub(value, wk_matmul(key, memory)));
    *state = wk_escape(wk_add(memory, wk_mul(wk_transpose(key, 2, 3), value)));
    wk_dims groups = WK_DIMS(all->query->sizes[0], all->key->sizes[1], -1, all->query->sizes[3]);
    wk_tensor *queries = wk_reshape(wk_select(all->query, 2, step), groups);
    return wk_scope_return(scope, wk_flatten(wk_matmul(queries, *state), 1, 3));
}

static wk_tensor *wide_heads(const import_call *call, int index, const char *count_name)
{
    wk_tensor *x = call->inputs[index];
    if (!x)
        return fail_null(WK_ERROR_ARGUMENT, "the update rule needs input %d", index);
    return check_rank(x, 3, 3, "an input")
               ? heads_of(call, wk_to(x, widened_dtype(x->dtype)), count_name)
               : NULL;
}

static bool read_linear_operands(const import_call *call, linear_operands *all)
{
    enum {
        GATED_DELTA,
        GATED,
        DELTA,
        LINEAR
    };
    int rule =
        choice_attribute(call, "update_rule", CHOICES("gated_delta", "gated", "delta", "linear"));
    *all = (linear_operands){.query = wide_heads(call, QUERY, "q_num_heads"),
                             .key = wide_heads(call, KEY, "kv_num_heads"),
                             .value = wide_heads(call, VALUE, "kv_num_heads")};
    if (rule == GATED_DELTA || rule == GATED)
        all->retention = wk_exp(wide_heads(call, 4, "kv_num_heads"));
    if (rule == GATED_DELTA || rule == DELTA) {
        wk_tensor *beta = call->inputs[5];
        all->rate = beta && wk_size(beta, 2) == 1 ? wk_unsqueeze(beta, 1)
                                                  : wide_heads(call, 5, "kv_num_heads");
    }
    return READY(all->query, all->key, all->value) && check_head_groups(all->query, all->key);
}

static void import_linear_attention(import_call *call)
{
    linear_operands all;
    if (!read_linear_operands(call, &all))
        return;
    wk_tensor *past = call->inputs[3];
    int64_t length = all.query->sizes[2];
    wk_dims shape =
        WK_DIMS(all.key->sizes[0], all.key->sizes[1], all.key->sizes[3], all.value->sizes[3]);
    wk_tensor **steps = scope_allocate((size_t)length, sizeof(wk_tensor *));
    if (!steps || (past && !check_shape(past, shape, "past_state")))
        return;
    wk_tensor *state = past ? wk_type_as(past, all.query)
                            : wk_zeros(shape, WK_OPTS(wk_tensor_opts, .dtype = all.query->dtype));
    for (int64_t step = 0; step < length && !failed(); step++) {
        wk_tensor *before = state;
        steps[step] = linear_attention_step(&all, step, &state);
        wk_drop(before);
    }
    double scale = real_attribute(call, "scale", 0);
    scale = scale != 0 ? scale : 1 / sqrt((double)shape.items[2]);
    wk_tensor *y = wk_mul(wk_stack((wk_tensors){steps, length}, 1), wk_scalar(scale));
    call->outputs[0] = wk_type_as(y, call->inputs[QUERY]);
    call->outputs[1] = wk_type_as(state, past ? past : call->inputs[QUERY]);
}

const onnx_operator attention_operators[] = {
    {"Attention", 23, import_attention, 3, .weights = INPUT(QUERY) | INPUT(KEY) | INPUT(VALUE)},
    {"RotaryEmbedding", 23, import_rotary_embedding, 3, .passes_on = INPUT(0)},
    {"LinearAttention", 27, import_linear_attention, .required_inputs = 3},
    {0},
};
