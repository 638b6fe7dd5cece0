/* Attention, QAttention and MultiHeadAttention, which share their masks. */
#include <float.h>

#include "onnx_import/operators/heads.h"
#include "onnx_import/operators/microsoft/quantized_matmul.h"
#include "onnx_import/operators/tensors.h"

typedef struct attention_request {
    attention_operands heads;  /* with the past keys and values */
    wk_tensor *padding, *bias; /* or NULL */
    wk_tensor *past_key;       /* or NULL */
} attention_request;

static bool check_padding(const import_call *call, const wk_tensor *mask, const wk_tensor *query)
{
    int64_t batch = query->sizes[0];
    if (mask->rank > 3 || (mask->rank == 1 && mask->numel == 3 * batch + 2))
        refuse_node(call, "a mask of the shape %s", SHAPE_TEXT(mask));
    else if (mask->rank < 2 && mask->numel != batch && mask->numel != 2 * batch)
        record_error(WK_ERROR_SHAPE, "the mask %s does not suit a batch of %" PRId64,
                     SHAPE_TEXT(mask), batch);
    return !failed() && check_dtype_in(mask, DTYPES_INTEGER, "the mask");
}

/* Which keys are no padding, as [batch, queries or 1, keys]. A vector holds where each sample's
 * keys end, and after that perhaps where they start. */
static wk_tensor *real_keys(wk_tensor *mask, attention_operands heads)
{
    if (wk_dim(mask) > 1)
        return wk_gt(wk_dim(mask) == 2 ? wk_unsqueeze(mask, 1) : mask, wk_scalar_int(0));
    extent batch = extent_of(heads.query, 0);
    wk_tensor *bounds = wk_cat(WK_TENSORS(mask, wk_zeros_like(mask, NULL)), 0);
    wk_tensor *ends = narrow_to(bounds, 0, fixed_extent(0), batch);
    wk_tensor *starts = narrow_to(bounds, 0, batch, batch);
    wk_tensor *places = positions_along(heads.key, 2);
    return wk_logical_and(wk_ge(places, laid_along(starts, 0, 3)),
                          wk_lt(places, laid_along(ends, 0, 3)));
}

/* Which keys lie after each query. A single query sees all. */
static wk_tensor *later_keys(const attention_request *request)
{
    wk_tensor *count = wk_size_of(request->heads.query, 2),
              *places = positions_along(request->heads.query, 2);
    if (request->past_key)
        places = wk_add(places, wk_size_of(request->past_key, 2));
    wk_tensor *keys = positions_along(request->heads.key, 2);
    return wk_logical_and(wk_gt(keys, wk_unsqueeze(places, 1)), wk_gt(count, wk_scalar_int(1)));
}

/* What is added to the scores, or NULL. As in ONNX Runtime a hidden key only gets a low score, so a
 * query that has nothing else still attends to those. */
static wk_tensor *score_terms(const import_call *call, const attention_request *request)
{
    wk_tensor *terms = NULL, *zero = typed_scalar(0, WK_FLOAT32);
    if (request->padding && check_padding(call, request->padding, request->heads.query)) {
        double low = real_attribute(call, "mask_filter_value", -10000);
        terms = wk_where(wk_unsqueeze(real_keys(request->padding, request->heads), 1), zero,
                         wk_scalar(low));
    }
    if (int_attribute(call, "unidirectional", 0))
        terms = wk_where(later_keys(request), wk_scalar(-FLT_MAX), terms ? terms : zero);
    if (!request->bias || !check_rank(request->bias, 4, 4, "attention_bias"))
        return terms;
    return terms ? wk_add(terms, request->bias) : request->bias;
}

/* `scores` is NULL, or receives them as they are before the softmax. */
static wk_tensor *attend(const import_call *call, const attention_request *request,
                         wk_tensor **scores)
{
    attention_operands heads = request->heads;
    if (!READY(heads.query, heads.key, heads.value))
        return NULL;
    double scale = real_attribute(call, "scale", 0);
    scale = scale != 0 ? scale : usual_scale(&heads.query);
    wk_attention_opts options =
        *WK_OPTS(wk_attention_opts, .attn_mask = score_terms(call, request), .scale = scale);
    if (!scores)
        return merge_heads(
            wk_scaled_dot_product_attention(heads.query, heads.key, heads.value, &options));
    wk_tensor *steps[STEP_COUNT];
    wk_tensor *y = attend_in_steps(heads, &options, 0, NULL, steps);
    *scores = wk_type_as(steps[STEP_MASKED], heads.query);
    return merge_heads(y);
}

static wk_tensor *heads_of(const import_call *call, wk_tensor *x)
{
    return split_heads(x, int_attribute(call, "num_heads", 0), "num_heads");
}

/* Attends within `projected`, which has the features of the query, key and value side by side.
 * `past` and the node's second output have the keys and values stacked. */
static void attend_to_self(import_call *call, wk_tensor *projected, wk_tensor *past,
                           attention_request request)
{
    refuse_flag(call, "do_rotary");
    refuse_flag(call, "past_present_share_buffer");
    int64_t third = wk_size(projected, -1) / 3;
    wk_dims widths = dims_attribute(call, "qkv_hidden_sizes", WK_DIMS(third, third, third));
    if (widths.count != 3)
        record_error(WK_ERROR_ARGUMENT, "qkv_hidden_sizes must have 3 items");
    wk_tensors parts = wk_split_with_sizes(projected, widths, -1);
    if (failed() || (past && !check_rank(past, 5, 5, "past")))
        return;
    request.past_key = past ? wk_select(past, 0, 0) : NULL;
    wk_tensor *past_value = past ? wk_select(past, 0, 1) : NULL;
    request.heads.query = heads_of(call, parts.items[0]);
    request.heads.key = after_past(request.past_key, heads_of(call, parts.items[1]));
    request.heads.value = after_past(past_value, heads_of(call, parts.items[2]));
    call->outputs[0] = attend(call, &request, NULL);
    if (wants_output(call, 1))
        call->outputs[1] = wk_stack(WK_TENSORS(request.heads.key, request.heads.value), 0);
}

/* `rotary_embedding_dim` matters only with `do_rotary`. */
static void import_attention(import_call *call)
{
    wk_tensor *const *in = call->inputs;
    refuse_input(call, 6, "past_sequence_length");
    attend_to_self(call, wk_linear(in[0], wk_t(in[1]), in[2]), in[4],
                   (attention_request){.padding = in[3], .bias = in[5]});
}

static void import_quantized_attention(import_call *call)
{
    wk_tensor *const *in = call->inputs;
    quantization x = {integer_input(call, 0), in[3], in[6]}, weights = {in[1], in[4], in[7]};
    attend_to_self(call, wk_type_as(dequantized_product(x, weights, in[2]), in[2]), in[8],
                   (attention_request){.padding = in[5]});
}

enum {
    QUERY,
    KEY,
    VALUE,
    BIASES,
    PADDING,
    SCORE_BIAS,
    PAST_KEY,
    PAST_VALUE
};

/* Keys and values that come as heads are from an earlier call, and have their bias already. */
static wk_tensor *biased_heads(const import_call *call, int index)
{
    wk_tensor *x = call->inputs[index], *biases = call->inputs[BIASES];
    if (index != QUERY && wk_dim(x) == 4)
        return x;
    extent start = extent_times(extent_along(call->inputs[QUERY], -1), index);
    return heads_of(call, biases ? wk_add(x, narrow_to(biases, 0, start, extent_along(x, -1))) : x);
}

static void import_multi_head_attention(import_call *call)
{
    wk_tensor *const *in = call->inputs;
    refuse_input(call, 8, "past_sequence_length");
    refuse_input(call, 9, "cache_indirection");
    if (!in[KEY] || !in[VALUE])
        refuse_node(call, "a key and a value that are packed into one input");
    if (failed())
        return;
    attention_request request = {
        .padding = in[PADDING], .bias = in[SCORE_BIAS], .past_key = in[PAST_KEY]};
    request.heads.query = biased_heads(call, QUERY);
    call->outputs[1] = request.heads.key = after_past(in[PAST_KEY], biased_heads(call, KEY));
    call->outputs[2] = request.heads.value = after_past(in[PAST_VALUE], biased_heads(call, VALUE));
    call->outputs[0] = attend(call, &request, wants_output(call, 3) ? &call->outputs[3] : NULL);
}

#define SHARED_ATTRIBUTES "mask_filter_value num_heads scale unidirectional"

const onnx_operator microsoft_attention_operators[] = {
    {"Attention", 1, import_attention, 2, .optional_inputs = 5, .weights = INPUT(1) | INPUT(2),
     .operands = INPUT(5),
     .attributes = SHARED_ATTRIBUTES
     " do_rotary past_present_share_buffer qkv_hidden_sizes rotary_embedding_dim"},
    {"QAttention", 1, import_quantized_attention, 5, .optional_inputs = 4,
     .attributes = SHARED_ATTRIBUTES " do_rotary past_present_share_buffer",
     .quantized = INPUT(1) | INPUT(3) | INPUT(4) | INPUT(6) | INPUT(7)},
    {"MultiHeadAttention", 1, import_multi_head_attention, 1, .optional_inputs = 9,
     .weights = INPUT(QUERY) | INPUT(KEY) | INPUT(VALUE) | INPUT(BIASES),
     .operands = INPUT(SCORE_BIAS), .attributes = SHARED_ATTRIBUTES},
    {0},
};
