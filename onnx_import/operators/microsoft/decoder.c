/* GroupQueryAttention and RotaryEmbedding, as language models use them. */
#include "libtensor/ops/size_check.h"
#include "onnx_import/operators/heads.h"
#include "onnx_import/operators/tensors.h"

/* The positions [batch, length] of the items in `heads`, from each sample's first. */
static wk_tensor *positions_from(wk_tensor *first, wk_tensor *heads)
{
    wk_tensor *column = wk_unsqueeze(elements_in_a_row(widened_integers(first, "a position")), 1);
    return wk_add(column, positions_along(heads, 2));
}

static rotation rotation_at(wk_tensor *positions, wk_tensor *cosines, wk_tensor *sines)
{
    return (rotation){.cosines = wk_embedding(positions, cosines, NULL),
                      .sines = wk_embedding(positions, sines, NULL)};
}

/* Unless only part of each head is rotated, the caches say how wide a head is. */
static int64_t rotary_head_count(const import_call *call)
{
    int64_t heads = int_attribute(call, "num_heads", 0);
    if (heads != 0 || int_attribute(call, "rotary_embedding_dim", 0) != 0)
        return heads;
    return wk_size(call->inputs[0], 2) / 2 / max_int64(wk_size(call->inputs[2], -1), 1);
}

static void import_rotary_embedding(import_call *call)
{
    wk_tensor *const *in = call->inputs;
    refuse_flag(call, "is_packed_batching");
    if (real_attribute(call, "scale", 1) != 1)
        refuse_node(call, "a scale other than 1");
    bool has_heads = wk_dim(in[0]) == 4;
    wk_tensor *x = has_heads ? in[0] : split_heads(in[0], rotary_head_count(call), "num_heads");
    rotation by = rotation_at(wk_dim(in[1]) == 2 ? in[1] : positions_from(in[1], x), in[2], in[3]);
    by.features = fixed_extent(int_attribute(call, "rotary_embedding_dim", 0));
    by.interleaved = int_attribute(call, "interleaved", 0) != 0;
    wk_tensor *y = rotate_heads(x, by);
    call->outputs[0] = has_heads ? y : merge_heads(y);
}

/* GroupQueryAttention ------------------------------------------------------------------------- */

enum {
    QUERY,
    KEY,
    VALUE,
    PAST_KEY,
    PAST_VALUE,
    LAST_PLACES, /* of each sample's keys, with the new ones */
    LONGEST,     /* the most keys that a sample has */
    COSINES,
    SINES,
    POSITIONS,
    SCORE_BIAS,
    SINKS,
    KEY_SCALE,
    VALUE_SCALE
};

static bool check_group_query_inputs(const import_call *call)
{
    wk_tensor *const *in = call->inputs;
    choice_attribute(call, "k_quant_type", CHOICES("NONE"));
    choice_attribute(call, "v_quant_type", CHOICES("NONE"));
    refuse_flag(call, "kv_cache_bit_width");
    refuse_flag(call, "qk_output");
    refuse_input(call, KEY_SCALE, "k_scale");
    refuse_input(call, VALUE_SCALE, "v_scale");
    if (!in[LAST_PLACES] || !in[LONGEST])
        return fail(WK_ERROR_FORMAT, "seqlens_k or total_sequence_length is omitted");
    if (!in[KEY] != !in[VALUE] || !in[PAST_KEY] != !in[PAST_VALUE])
        return fail(WK_ERROR_FORMAT, "keys and values must come together");
    if (int_attribute(call, "do_rotary", 0) && (!in[COSINES] || !in[SINES]))
        return fail(WK_ERROR_FORMAT, "do_rotary needs cos_cache and sin_cache");
    return !failed() && check_rank(in[QUERY], 3, 3, "the query") &&
           check_extents(elements_in_a_row(in[LAST_PLACES]), EXTENTS(extent_of(in[QUERY], 0)),
                         "seqlens_k");
}

/* Without a key, the first input has the heads of all three side by side. */
static attention_operands new_heads(const import_call *call)
{
    wk_tensor *const *in = call->inputs;
    int64_t heads = int_attribute(call, "num_heads", 0);
    int64_t groups = int_attribute(call, "kv_num_heads", 0);
    if (heads < 1 || groups < 1 || heads > INT32_MAX || heads % groups != 0) {
        record_error(WK_ERROR_ARGUMENT,
                     "num_heads is %" PRId64 ", which is no multiple of kv_num_heads, %" PRId64,
                     heads, groups);
        return (attention_operands){0};
    }
    if (in[KEY])
        return (attention_operands){split_heads(in[QUERY], heads, "num_heads"),
                                    split_heads(in[KEY], groups, "kv_num_heads"),
                                    split_heads(in[VALUE], groups, "kv_num_heads")};
    wk_tensor *all = split_heads(in[QUERY], heads + 2 * groups, "the number of packed heads");
    return (attention_operands){wk_narrow(all, 1, 0, heads), wk_narrow(all, 1, heads, groups),
                                wk_narrow(all, 1, heads + groups, groups)};
}

static wk_tensor *is_first_call(const import_call *call, wk_tensor *query)
{
    return wk_eq(wk_reshape(call->inputs[LONGEST], WK_NO_DIMS), wk_size_of(query, 2));
}

/* Where the new items go in the cache, as [batch, length]. They are each sample's last, except in
 * the first call, where they are all there is and may end in padding. */
static wk_tensor *new_places(const import_call *call, wk_tensor *query)
{
    wk_tensor *length = wk_size_of(query, 2);
    wk_tensor *last = widened_integers(call->inputs[LAST_PLACES], "seqlens_k");
    wk_tensor *first = wk_add(wk_sub(last, length), wk_scalar_int(1));
    return positions_from(wk_masked_fill(first, is_first_call(call, query), 0), query);
}

/* The first call counts on from the first of the given positions, and ignores the others. */
static wk_tensor *given_positions(const import_call *call, wk_tensor *query)
{
    wk_tensor *given = call->inputs[POSITIONS];
    wk_tensor *counted = positions_from(wk_select(elements_in_a_row(given), 0, 0), query);
    return wk_where(is_first_call(call, query), counted, given);
}

static void rotate_query_and_key(const import_call *call, attention_operands *heads,
                                 wk_tensor *places)
{
    wk_tensor *const *in = call->inputs;
    wk_tensor *positions = in[POSITIONS] ? given_positions(call, heads->query) : places;
    rotation by = rotation_at(positions, in[COSINES], in[SINES]);
    by.features = extent_times(extent_along(in[COSINES], -1), 2);
    by.interleaved = int_attribute(call, "rotary_interleaved", 0) != 0;
    heads->query = rotate_heads(heads->query, by);
    heads->key = rotate_heads(heads->key, by);
}

/* The past up to the new items, then those, and zeros for the rest of the longest sample, or of a
 * past that has room for more. */
static wk_tensor *updated_cache(const import_call *call, wk_tensor *past, wk_tensor *x,
                                wk_tensor *places)
{
    if (past && (!check_rank(past, 4, 4, "the past") || !check_same_dtype(past, x, "the past")))
        return NULL;
    wk_tensor *cache =
        lengthened(past ? past : x, 2, extent_input(call, LONGEST, fixed_extent(0)), 0);
    places = unsqueeze_axes(places, 1U << 1 | 1U << 3);
    wk_tensor *all_places = wk_unsqueeze(positions_along(cache, 2), 1);
    cache = wk_masked_fill(cache, wk_ge(all_places, wk_narrow(places, 2, 0, 1)), 0);
    return wk_scatter(cache, 2, expand_to(places, extents_of(x)), x);
}

static bool check_goes_at_end(wk_dims found, wk_dims expected, const char *role)
{
    (void)role;
    return dims_equal(found, expected) ||
           fail(WK_ERROR_SHAPE,
                "the new tokens are to lie from %" PRId64 " to %" PRId64
                ", but a plan appends them to "
                "the %" PRId64 " in its cache; mend the mask or the lengths, or shorten the cache "
                "with wk_plan_set_state",
                found.items[0], found.items[1], expected.items[0]);
}

/* A plan keeps a cache in place that only grows, as that of one sample with no spare room does. */
static bool only_appends(const import_call *call, wk_tensor *key, wk_tensor *places)
{
    wk_tensor *past = call->inputs[PAST_KEY];
    if (!key || !is_tracing_for_plan() || !past || past->rank != 4 || past->dtype != key->dtype ||
        is_fixed(extent_of(past, 2)) || !is_fixed_at(extent_of(key, 0), 1))
        return false;
    errors_mute();
    extent first, length = extent_of(past, 2);
    bool appends = extent_in(wk_select(places, 1, 0), "the first place", &first) &&
                   check_sizes_with(check_goes_at_end,
                                    EXTENTS(first, extent_input(call, LONGEST, fixed_extent(0))),
                                    EXTENTS(length, extent_add(length, extent_of(key, 2))), NULL);
    errors_unmute(wk_error() != WK_ERROR_MEMORY);
    return appends;
}

static wk_tensor *causal_mask(const import_call *call, wk_tensor *places, wk_tensor *cache)
{
    extent count = extent_along(cache, 2);
    wk_tensor *keys = positions_below(count);
    wk_tensor *own = unsqueeze_axes(places, 1U << 1 | 1U << 3);
    wk_tensor *last = laid_along(elements_in_a_row(call->inputs[LAST_PLACES]), 0, 4);
    wk_tensor *visible = wk_le(keys, wk_minimum(own, last));
    int64_t window = int_attribute(call, "local_window_size", -1);
    if (window >= 0)
        visible = wk_logical_and(visible, wk_lt(wk_sub(own, keys), wk_scalar_int(window)));
    wk_tensor *bias = call->inputs[SCORE_BIAS];
    return bias ? restricted(lengthened(bias, -1, count, 0), visible) : visible;
}

static void import_group_query_attention(import_call *call)
{
    wk_tensor *const *in = call->inputs;
    if (!check_group_query_inputs(call))
        return;
    attention_operands heads = new_heads(call);
    wk_tensor *places = new_places(call, heads.query);
    if (int_attribute(call, "do_rotary", 0))
        rotate_query_and_key(call, &heads, places);
    if (failed())
        return;
    bool appends = only_appends(call, heads.key, places);
    call->outputs[1] = heads.key = appends ? wk_cat(WK_TENSORS(in[PAST_KEY], heads.key), 2)
                                           : updated_cache(call, in[PAST_KEY], heads.key, places);
    call->outputs[2] = heads.value = appends
                                         ? wk_cat(WK_TENSORS(in[PAST_VALUE], heads.value), 2)
                                         : updated_cache(call, in[PAST_VALUE], heads.value, places);
    double scale = real_attribute(call, "scale", 0), softcap = real_attribute(call, "softcap", 0);
    scale = scale != 0 ? scale : usual_scale(&heads.query);
    wk_attention_opts options =
        *WK_OPTS(wk_attention_opts, .attn_mask = causal_mask(call, places, heads.key),
                 .enable_gqa = true, .scale = scale);
    wk_tensor *sinks = in[SINKS], *steps[STEP_COUNT];
    if (!sinks && int_attribute(call, "smooth_softmax", 0) == 1)
        sinks = typed_scalar(0, WK_FLOAT32);
    call->outputs[0] =
        merge_heads(sinks || softcap > 0 ? attend_in_steps(heads, &options, softcap, sinks, steps)
                                         : wk_scaled_dot_product_attention(heads.query, heads.key,
                                                                           heads.value, &options));
}

const onnx_operator microsoft_decoder_operators[] = {
    {"RotaryEmbedding", 1, import_rotary_embedding, 4, .passes_on = INPUT(0),
     .attributes = "interleaved is_packed_batching num_heads rotary_embedding_dim scale"},
    {"GroupQueryAttention", 1, import_group_query_attention, 1, .optional_inputs = VALUE_SCALE,
     .weights = INPUT(SINKS), .operands = INPUT(SCORE_BIAS),
     .attributes = "do_rotary k_quant_type kv_cache_bit_width kv_num_heads local_window_size "
                   "num_heads qk_output rotary_interleaved scale smooth_softmax softcap "
                   "v_quant_type"},
    {0},
};
