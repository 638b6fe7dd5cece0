#include "libtensor/ops/attention.h"

#include <math.h>
#include <wick/arithmetic.h>
#include <wick/compare.h>
#include <wick/copy.h>
#include <wick/math.h>
#include <wick/matmul.h>
#include <wick/random.h>
#include <wick/reduce.h>
#include <wick/softmax.h>

#include "libtensor/base/options.h"
#include "libtensor/base/scope.h"
#include "libtensor/dispatch/apply.h"
#include "libtensor/dispatch/casting.h"
#include "libtensor/dispatch/on_demand.h"
#include "libtensor/ops/creation.h"
#include "libtensor/ops/dynamic.h"
#include "libtensor/ops/shape.h"
#include "libtensor/ops/size_check.h"
#include "libtensor/ops/view.h"

/* The size of dimension -`back`. */
static int64_t size_from_end(const wk_tensor *x, int back)
{
    return x->sizes[x->rank - back];
}

static extent extent_from_end(const wk_tensor *x, int back)
{
    return extent_of(x, x->rank - back);
}

static bool check_operands(const wk_tensor *query, const wk_tensor *key, const wk_tensor *value,
                           bool grouped)
{
    int lowest = grouped ? 3 : 2, highest = WK_MAX_DIMS - grouped;
    if (!check_dtype_in(query, DTYPES_FLOATING, "the query") ||
        !check_same_dtype(key, query, "the key") || !check_same_dtype(value, query, "the value") ||
        !check_rank(query, lowest, highest, "the query") ||
        !check_rank(key, lowest, highest, "the key") ||
        !check_rank(value, lowest, highest, "the value"))
        return false;
    if (size_from_end(query, 1) != size_from_end(key, 1))
        return fail(WK_ERROR_SHAPE,
                    "the query %s and the key %s differ in their number of features",
                    SHAPE_TEXT(query), SHAPE_TEXT(key));
    if (size_from_end(key, 2) != size_from_end(value, 2))
        return fail(WK_ERROR_SHAPE, "the key %s and the value %s differ in length", SHAPE_TEXT(key),
                    SHAPE_TEXT(value));
    return true;
}

/* Broadcasts the leading dimensions of `shape` with those of a key or value. */
static bool join_batch(wk_dims *shape, const wk_tensor *x, const char *role, bool grouped)
{
    wk_dims before = *shape;
    while (shape->count < x->rank)
        *shape = dims_with(*shape, 0, 1);
    for (int back = 3; back <= x->rank; back++) {
        int64_t *size = &shape->items[shape->count - back], own = size_from_end(x, back);
        if (grouped && back == 3) {
            if (own == 0 || *size % own != 0)
                return fail(WK_ERROR_SHAPE,
                            "the %" PRId64 " heads of %s %s do not divide the query's %" PRId64,
                            own, role, SHAPE_TEXT(x), *size);
        } else if (*size == 1) {
            *size = own;
        } else if (own != 1 && own != *size) {
            return fail(WK_ERROR_SHAPE, "the leading dimensions of %s %s do not broadcast with %s",
                        role, SHAPE_TEXT(x), DIMS_TEXT(dims_from(before.items, before.count - 2)));
        }
    }
    return true;
}

static bool check_mask(wk_dims mask, wk_dims scores, const char *role)
{
    return broadcasts_to(mask, scores) ||
           fail(WK_ERROR_SHAPE, "%s %s does not broadcast to the scores %s", role, DIMS_TEXT(mask),
                DIMS_TEXT(scores));
}

/* Checks the four inputs, and finds the result's shape. */
static bool check_attention(wk_tensor *const *inputs, bool grouped, wk_dims *shape)
{
    const wk_tensor *query = inputs[ATTENTION_QUERY], *key = inputs[ATTENTION_KEY];
    const wk_tensor *value = inputs[ATTENTION_VALUE], *mask = inputs[ATTENTION_MASK];
    *shape = shape_of(query);
    if (!check_operands(query, key, value, grouped) || !join_batch(shape, key, "the key", grouped))
        return false;
    shape->items[shape->count - 1] = size_from_end(key, 2);
    if (mask && !check_mask(shape_of(mask), *shape, "the mask"))
        return false;
    if (mask && mask->dtype != WK_BOOL && mask->dtype != WK_FLOAT32 && mask->dtype != query->dtype)
        return fail(WK_ERROR_DTYPE, "the mask is %s, but must be bool, float32 or the query's %s",
                    wk_dtype_name(mask->dtype), wk_dtype_name(query->dtype));
    shape->items[shape->count - 1] = size_from_end(value, 1);
    return join_batch(shape, value, "the value", grouped);
}

/* The output's rows are dense, and lie in the order of the model's. */
static bool describe_rows_like(op_call *call, int index, wk_dims shape, const wk_tensor *model)
{
    wk_tensor *output = describe_output(call, index, model->dtype, shape);
    if (!output || model->rank != output->rank)
        return output;
    int order[WK_MAX_DIMS];
    tensor_memory_order(model, order);
    if (order[model->rank - 1] == model->rank - 1)
        tensor_order_as(output, order);
    return true;
}

static bool infer_attention(op_call *call)
{
    const attention_attrs *attrs = call->attrs;
    wk_dims shape;
    return check_attention(call->inputs, attrs->grouped, &shape) &&
           describe_rows_like(call, 0, shape, call->inputs[ATTENTION_QUERY]);
}

static void attention_sizes(const op_call *call, extents *outputs)
{
    const attention_attrs *attrs = call->attrs;
    extents shape = extents_of(call->inputs[ATTENTION_QUERY]);
    for (int i = ATTENTION_KEY; i <= ATTENTION_VALUE; i++) {
        extents batch = extents_of(call->inputs[i]);
        for (int back = 1; back <= (attrs->grouped ? 3 : 2); back++)
            batch.items[batch.count - back] = fixed_extent(1);
        shape = extents_broadcast(shape, batch);
    }
    shape.items[shape.count - 1] = extent_from_end(call->inputs[ATTENTION_VALUE], 1);
    outputs[0] = shape;
}

static bool infer_attention_backward(op_call *call)
{
    wk_dims shape = shape_of(call->inputs[ATTENTION_GRAD]);
    for (int i = ATTENTION_QUERY; i <= ATTENTION_VALUE; i++) {
        shape.items[shape.count - 2] = size_from_end(call->inputs[i], 2);
        shape.items[shape.count - 1] = size_from_end(call->inputs[i], 1);
        if (!describe_rows_like(call, i, shape, call->inputs[i]))
            return false;
    }
    return true;
}

static void attention_backward_sizes(const op_call *call, extents *outputs)
{
    for (int i = ATTENTION_QUERY; i <= ATTENTION_VALUE; i++) {
        outputs[i] = extents_of(call->inputs[ATTENTION_GRAD]);
        for (int back = 1; back <= 2; back++)
            outputs[i].items[outputs[i].count - back] = extent_from_end(call->inputs[i], back);
    }
}

#define ATTENTION_ATTRS                                                                 \
    ATTRS(attention_attrs, ATTR(attention_attrs, scale), ATTR(attention_attrs, causal), \
          ATTR(attention_attrs, grouped))

const op_def attention_op = {"attention", ATTENTION_ATTRS, .infer = infer_attention,
                             .size_rule = attention_sizes};
const op_def attention_backward_op = {"attention_backward", OP_UNOBSERVED, ATTENTION_ATTRS,
                                      .infer = infer_attention_backward,
                                      .size_rule = attention_backward_sizes};

static wk_tensor *widened(wk_tensor *x)
{
    return x && is_half(x->dtype) ? wk_to(x, WK_FLOAT32) : x;
}

wk_tensor *attention_operand(wk_tensor *x, const wk_tensor *query, const attention_attrs *attrs)
{
    if (!attrs->grouped)
        return widened(x);
    extent heads = extent_from_end(query, 3);
    extent group = extent_div(heads, extent_from_end(x, 3));
    extents shape = extents_of(x);
    wk_tensor *repeated =
        expand_to(wk_unsqueeze(widened(x), -3), extents_with(shape, x->rank - 2, group));
    shape.items[x->rank - 3] = heads;
    return reshape_to(repeated, shape);
}

wk_tensor *attention_weights(wk_tensor *query, wk_tensor *key, wk_tensor *mask,
                             const attention_attrs *attrs)
{
    wk_scope *scope = wk_scope_open();
    wk_tensor *scaled = wk_mul(widened(query), wk_scalar(attrs->scale));
    wk_tensor *scores = wk_matmul(scaled, wk_transpose(key, -2, -1));
    if (scores && attrs->causal) {
        extents square = EXTENTS(extent_from_end(scores, 2), extent_from_end(scores, 1));
        wk_tensor *future = wk_triu(full_on(device_to_meet(scores), square, WK_BOOL, 1), 1);
        scores = wk_masked_fill(scores, future, -INFINITY);
    }
    if (!mask)
        return wk_scope_return(scope, wk_softmax(scores, -1));
    scores = mask->dtype == WK_BOOL ? wk_where(mask, scores, wk_scalar(-INFINITY))
                                    : wk_add(scores, widened(mask));

    /* Filling before the softmax too keeps NaN out of the gradient. */
    wk_tensor *sees_nothing = wk_all(wk_eq(scores, wk_scalar(-INFINITY)), WK_DIMS(-1), true);
    wk_tensor *weights = wk_softmax(wk_masked_fill(scores, sees_nothing, 0), -1);
    return wk_scope_return(scope, wk_masked_fill(weights, sees_nothing, 0));
}

static wk_tensor *attend_with_dropout(wk_tensor *const *inputs, const attention_attrs *attrs,
                                      double p)
{
    wk_tensor *query = inputs[ATTENTION_QUERY];
    wk_tensor *key = attention_operand(inputs[ATTENTION_KEY], query, attrs);
    wk_tensor *value = attention_operand(inputs[ATTENTION_VALUE], query, attrs);
    if (key && inputs[ATTENTION_MASK]) {
        extents scores = extents_broadcast(extents_part(extents_of(query), 0, query->rank - 2),
                                           extents_part(extents_of(key), 0, key->rank - 2));
        scores.items[scores.count++] = extent_from_end(query, 2);
        scores.items[scores.count++] = extent_from_end(key, 2);
        keep_size_check(check_mask, extents_of(inputs[ATTENTION_MASK]), scores, "the mask");
    }
    wk_tensor *weights = attention_weights(query, key, inputs[ATTENTION_MASK], attrs);
    return wk_to(wk_matmul(wk_dropout(weights, p, true), value), query->dtype);
}

/* Scales by the inverse root of the number of features. An attribute cannot follow a dynamic one,
 * so then the query is scaled instead. */
static void use_default_scale(wk_tensor **inputs, attention_attrs *attrs)
{
    wk_tensor *query = inputs[ATTENTION_QUERY];
    extent features =
        extent_of_equals(extent_from_end(query, 1), extent_from_end(inputs[ATTENTION_KEY], 1));
    features = extent_max(features, fixed_extent(1));
    if (is_fixed(features)) {
        attrs->scale = 1 / sqrt((double)read_extent(features, NULL));
        return;
    }
    attrs->scale = 1;
    inputs[ATTENTION_QUERY] = wk_div(query, wk_sqrt(wk_to(extent_tensor(features), WK_FLOAT64)));
}

void wk_attention_opts_init(wk_attention_opts *opts, size_t size)
{
    DEFAULT_OPTS(wk_attention_opts, opts, size, .scale = NAN);
}

wk_tensor *wk_scaled_dot_product_attention(wk_tensor *query, wk_tensor *key, wk_tensor *value,
                                           const wk_attention_opts *opts)
{
    API_CALL;
    wk_attention_opts options = READ_OPTS(wk_attention_opts, opts);
    if (!READY(query, key, value) || !OPTIONAL(options.attn_mask))
        return NULL;
    wk_scope *scope = wk_scope_open();
    /* The kernel reads a mask as float32, so one that is so already stays. */
    wk_tensor *none = NULL, **mask = options.attn_mask && is_half(options.attn_mask->dtype)
                                         ? &options.attn_mask
                                         : &none;
    AUTOCAST(OP_AUTOCAST_HALF, &query, &key, &value, mask);
    wk_tensor *inputs[] = {query, key, value, options.attn_mask};
    wk_dims shape;
    if (failed() || !check_attention(inputs, options.enable_gqa, &shape))
        return wk_scope_return(scope, NULL);
    attention_attrs attrs = {options.scale, options.is_causal, options.enable_gqa};
    if (isnan(attrs.scale))
        use_default_scale(inputs, &attrs);
    if (query->dtype == WK_FLOAT64 && options.attn_mask && options.attn_mask->dtype == WK_FLOAT32)
        inputs[ATTENTION_MASK] = wk_to(options.attn_mask, WK_FLOAT64);
    if (failed())
        return wk_scope_return(scope, NULL);
    return wk_scope_return(scope, options.dropout_p != 0
                                      ? attend_with_dropout(inputs, &attrs, options.dropout_p)
                                      : apply(with_attention_kernels(&attention_op), inputs,
                                              COUNT_OF(inputs), &attrs));
}
