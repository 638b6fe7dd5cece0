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

/* All that hides keys but causality, or NULL. */
static wk_tensor *given_mask(const import_call *call, extent keys)
{
    wk_tensor *mask = call->inputs[MASK], *counts = call->inputs[KEY_COUNTS];
    if (mask && mask->dtype != WK_BOOL)
        mask = wk_type_as(mask, call->inputs[QUERY]);
    if (mask && call->opset >= 24 && mask->rank > 0)
        mask = lengthened(mask, -1, keys, mask->dtype == WK_BOOL ? 0 : -INFINITY);
    if (counts)
        mask = restricted(
            mask, wk_lt(positions_below(keys), laid_along(elements_in_a_row(counts), 0, 4)));
    return mask;
}

/* Each query sees the past, and the new keys up to its own place. In a padded cache, the queries
 * belong to the last keys that count. */
static wk_tensor *causal_mask(const import_call *call, extent queries, extent keys)
{
    wk_tensor *past = call->inputs[PAST_KEY], *counts = call->inputs[KEY_COUNTS];
    wk_tensor *first = counts && !past ? wk_sub(laid_along(elements_in_a_row(counts), 0, 3),
                                                extent_tensor(queries))
                       : past          ? wk_size_of(past, 2)
                                       : wk_scalar_int(0);
    return wk_le(positions_below(keys), wk_unsqueeze(wk_add(positions_below(queries), first), -1));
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
    double scale =
        has_attribute(call, "scale") ? real_attribute(call, "scale", 1) : usual_scale(&query);
    if (failed())
        return;
    wk_attention_opts options =
        *WK_OPTS(wk_attention_opts, .attn_mask = given_mask(call, extent_of(key, 2)),
                 .scale = scale, .is_causal = causal && fused && !in[PAST_KEY] && !in[KEY_COUNTS],
                 .enable_gqa = !extent_same(extent_of(query, 1), extent_of(key, 1)) ||
                               !extent_same(extent_of(query, 1), extent_of(value, 1)));
    if (causal && !options.is_causal)
        options.attn_mask = restricted(options.attn_mask,
                                       causal_mask(call, extent_of(query, 2), extent_of(key, 2)));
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
                   fixed_extent(int_attribute(call, "rotary_embedding_dim", 0)),
                   int_attribute(call, "interleaved", 0) != 0};
    call->outputs[0] = as_first_input(call, rotate_heads(x, by));
}

/* LinearAttention ----------------------------------------------------------------------------- */

/* Each is [batch, heads, length, ...]. The last two are NULL unless the update rule has them. */
typedef struct linear_operands {
    wk_tensor *query, *key, *value, *retention, *rate;
} linear_operands;

/* Moves the state [batch, heads, key features, value features] over one step, and reads it. The
 * other inputs are that step of each operand that is there. */
static wk_tensors linear_attention_step(wk_tensors inputs, void *operands)
{
    const linear_operands *all = operands;
    wk_tensor *memory = inputs.items[0], *query = inputs.items[1];
    wk_tensor *key = wk_unsqueeze(inputs.items[2], 2), *value = wk_unsqueeze(inputs.items[3], 2);
    if (all->retention)
        memory = wk_mul(memory, wk_unsqueeze(inputs.items[4], 3));
    if (all->rate)
        value = wk_mul(wk_unsqueeze(inputs.items[inputs.count - 1], 2),
                       wk_sub(value, wk_matmul(key, memory)));
    memory = wk_add(memory, wk_mul(wk_transpose(key, 2, 3), value));
    extent groups = extent_along(key, 1);
    query =
        reshape_to(query, EXTENTS(extent_of(query, 0), groups,
                                  extent_div(extent_of(query, 1), groups), extent_of(query, 2)));
    return WK_TENSORS(memory, wk_flatten(wk_matmul(query, memory), 1, 3));
}

/* Gives the last state, and the outputs as [length, batch, features]. */
static wk_tensors scan_linear_attention(linear_operands *all, wk_tensor *state)
{
    wk_tensor *operands[] = {all->query, all->key, all->value, all->retention, all->rate};
    wk_tensor *sequences[COUNT_OF(operands)];
    int count = 0;
    for (int i = 0; i < COUNT_OF(operands); i++) {
        if (operands[i])
            sequences[count++] = wk_permute(operands[i], WK_DIMS(2, 0, 1, 3));
    }
    return wk_scan(linear_attention_step, all, WK_TENSORS(state), (wk_tensors){sequences, count},
                   NULL);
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
    extents shape = EXTENTS(extent_of(all.key, 0), extent_of(all.key, 1), extent_of(all.key, 3),
                            extent_of(all.value, 3));
    double scale = real_attribute(call, "scale", 0);
    scale = scale != 0 ? scale : usual_scale(&all.query);
    if (!check_extents(past, shape, "past_state"))
        return;
    wk_tensors results = scan_linear_attention(&all, past ? wk_type_as(past, all.query)
                                                          : full_of(shape, all.query->dtype, 0));
    wk_tensor *y = wk_mul(wk_transpose(wk_tensor_at(results, 1), 0, 1), wk_scalar(scale));
    call->outputs[0] = wk_type_as(y, call->inputs[QUERY]);
    call->outputs[1] = wk_type_as(wk_tensor_at(results, 0), past ? past : call->inputs[QUERY]);
}

const onnx_operator attention_operators[] = {
    {"Attention", 23, import_attention, 3, .weights = INPUT(QUERY) | INPUT(KEY) | INPUT(VALUE)},
    {"RotaryEmbedding", 23, import_rotary_embedding, 3, .passes_on = INPUT(0)},
    {"LinearAttention", 27, import_linear_attention, .required_inputs = 3},
    {0},
};
