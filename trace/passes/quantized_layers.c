/* Layers on levels. Each rule gives a layer one more of the steps that integer_layer_attrs lists.
 */
#include "trace/passes/quantized.h"

#include <math.h>
#include <string.h>
#include <wick/arithmetic.h>
#include <wick/compare.h>
#include <wick/creation.h>
#include <wick/reduce.h>
#include <wick/view.h>

#include "libtensor/ops/arithmetic.h"
#include "libtensor/ops/copy.h"
#include "libtensor/ops/matmul.h"

/* A layer that is being changed. It has no `op` if there is none. */
typedef struct layer_draft {
    const op_def *op;
    trace_value *inputs[INTEGER_INPUT_COUNT];
    integer_layer_attrs attrs;
    const char *module_path;
} layer_draft;

static bool is_all_zero(wk_tensor *x)
{
    return x && !wk_item_int(wk_any(wk_ne(x, wk_scalar_int(0)), WK_NO_DIMS, false));
}

/* Without zero points of the weight, a kernel has more methods. */
static void become_layer(wk_trace *trace, trace_node *node, layer_draft *layer)
{
    if (is_all_zero(fixed_tensor(layer->inputs[INTEGER_WEIGHT_ZERO])))
        layer->inputs[INTEGER_WEIGHT_ZERO] = NULL;
    node->module_path = layer->module_path;
    node_become(trace, node, layer->op, layer->inputs, INTEGER_INPUT_COUNT, &layer->attrs);
}

/* The dequantize of constant bytes whose factors are single, or lie along `dim`. */
static const trace_node *stored_weight(const trace_value *value, int dim)
{
    const trace_node *node = made_by(value, &dequantize_op);
    const wk_tensor *levels = node ? fixed_tensor(node->inputs[LEVELS_INPUT]) : NULL;
    if (!levels || !holds_bytes(levels->dtype) || levels->rank < 2 || levels->numel == 0 ||
        levels->numel / levels->sizes[dim] > MOST_INTEGER_TERMS ||
        node->inputs[LEVELS_ZERO]->dtype != levels->dtype ||
        node->inputs[LEVELS_SCALE]->dtype != WK_FLOAT32)
        return NULL;
    bool is_along = ((const levels_attrs *)node->attrs)->dim == dim;
    for (int i = LEVELS_SCALE; i <= LEVELS_ZERO; i++) {
        const wk_tensor *factor = fixed_tensor(node->inputs[i]);
        if (!factor || (factor->numel != 1 && !(factor->rank == 1 && is_along)))
            return NULL;
    }
    return node;
}

void make_integer_layer(wk_trace *trace, trace_node *node)
{
    bool is_conv = node->op == &conv_op, is_matmul = node->op == &matmul_op;
    if (!is_conv && !is_matmul && node->op != &linear_op)
        return;
    fixed_grid x = dequantized_from(node->inputs[0]);
    const trace_node *weight = stored_weight(node->inputs[1], is_matmul);
    if (!x.levels || !weight || (is_matmul && node->inputs[1]->shape.count != 2))
        return;
    wk_tensor *levels = weight->inputs[LEVELS_INPUT]->constant;
    wk_tensor *scale = wk_mul(weight->inputs[LEVELS_SCALE]->constant, wk_scalar(x.scale));
    layer_draft layer = {
        is_conv ? &integer_conv_op : &integer_linear_op,
        {[INTEGER_INPUT] = x.levels,
         [INTEGER_WEIGHT] = trace_new_constant(trace, is_matmul ? wk_t(levels) : levels, NULL),
         [INTEGER_WEIGHT_ZERO] = weight->inputs[LEVELS_ZERO],
         [INTEGER_INPUT_ZERO] = node->inputs[0]->producer->inputs[LEVELS_ZERO],
         [INTEGER_SCALE] = trace_new_constant(trace, scale, NULL),
         [INTEGER_BIAS] = is_matmul ? NULL : node->inputs[CONV_BIAS]},
        {.dtype = WK_FLOAT32, .range = {-INFINITY, INFINITY}},
        node->module_path};
    if (is_conv)
        layer.attrs.conv = *(const conv_attrs *)node->attrs;
    become_layer(trace, node, &layer);
}

/* The layer whose result, of that dtype, goes to one node alone. */
static layer_draft sole_integer_layer(const trace_value *value, wk_dtype dtype)
{
    const trace_node *node = made_only_for(value, &integer_conv_op);
    node = node ? node : made_only_for(value, &integer_linear_op);
    if (!node || node->outputs[0]->dtype != dtype)
        return (layer_draft){0};
    layer_draft layer = {node->op, .attrs = *(const integer_layer_attrs *)node->attrs,
                         .module_path = node->module_path};
    memcpy(layer.inputs, node->inputs, sizeof layer.inputs);
    return layer;
}

/* An operand that goes with the layer's result of `shape`, as the layer takes it, or NULL. */
static trace_value *for_each_filter(wk_trace *trace, const layer_draft *layer, extents shape,
                                    trace_value *operand)
{
    extents own = operand->sizes;
    int dim = layer->op == &integer_conv_op ? 1 : shape.count - 1;
    if (is_fixed_at(extents_product(own, 0, own.count), 1))
        return own.count <= shape.count ? operand : NULL;
    if (!runs_along(own, shape, dim))
        return NULL;
    if (own.count == 1 || !operand->constant)
        return own.count == 1 ? operand : NULL;
    return trace_new_constant(trace, wk_reshape(operand->constant, WK_DIMS(-1)), NULL);
}

void fuse_integer_scale(wk_trace *trace, trace_node *node)
{
    for (int i = 0; i < 2 && node->op == &mul_op; i++) {
        const trace_node *cast = made_only_for(node->inputs[i], &convert_op);
        layer_draft layer = sole_integer_layer(cast ? cast->inputs[0] : NULL, WK_INT32);
        if (!layer.op || node->inputs[i]->dtype != WK_FLOAT32)
            continue;
        layer.inputs[INTEGER_SCALE] =
            for_each_filter(trace, &layer, node->inputs[i]->sizes, node->inputs[1 - i]);
        layer.attrs.dtype = WK_FLOAT32;
        layer.attrs.range = (level_range){-INFINITY, INFINITY};
        if (layer.inputs[INTEGER_SCALE])
            become_layer(trace, node, &layer);
    }
}

void fuse_integer_bias(wk_trace *trace, trace_node *node)
{
    for (int i = 0; i < 2 && node->op == &add_op; i++) {
        bool is_sum = node->inputs[i]->dtype == WK_INT32;
        layer_draft layer = sole_integer_layer(node->inputs[i], is_sum ? WK_INT32 : WK_FLOAT32);
        trace_value **bias = &layer.inputs[is_sum ? INTEGER_ADDEND : INTEGER_BIAS];
        level_range range = layer.attrs.range;
        if (!layer.op || *bias ||
            (!is_sum && (range.lowest > -INFINITY || range.highest < INFINITY)))
            continue;
        *bias = for_each_filter(trace, &layer, node->inputs[i]->sizes, node->inputs[1 - i]);
        if (*bias)
            become_layer(trace, node, &layer);
    }
}

void fuse_integer_clamp(wk_trace *trace, trace_node *node)
{
    level_range range;
    if (!find_clamp(node, &range.lowest, &range.highest))
        return;
    layer_draft layer = sole_integer_layer(node->inputs[0], WK_FLOAT32);
    layer.attrs.range = clamped_to(layer.attrs.range, range);
    if (layer.op)
        become_layer(trace, node, &layer);
}

void fuse_quantize(wk_trace *trace, trace_node *node)
{
    fixed_grid y = quantized_by(node);
    layer_draft layer = sole_integer_layer(y.levels ? node->inputs[0] : NULL, WK_FLOAT32);
    if (!y.levels || !layer.op)
        return;
    for (int i = INTEGER_SCALE; i <= INTEGER_BIAS; i++) {
        if (layer.inputs[i] && !layer.inputs[i]->constant)
            return;
        if (layer.inputs[i])
            layer.inputs[i] = trace_new_constant(
                trace, wk_div(layer.inputs[i]->constant, wk_scalar(y.scale)), NULL);
    }
    layer.attrs.dtype = y.levels->dtype;
    layer.attrs.range = steps_within(y, layer.attrs.range);
    layer.attrs.zero_point = y.zero_point;
    become_layer(trace, node, &layer);
}

void fuse_integer_residual(wk_trace *trace, trace_node *node)
{
    for (int i = 0; i < 2 && node->op == &add_levels_op; i++) {
        layer_draft layer = sole_integer_layer(node->inputs[i], node->inputs[i]->dtype);
        wk_tensor *factors = fixed_tensor(node->inputs[2]);
        if (!layer.op || layer.inputs[INTEGER_RESIDUAL] || !factors)
            continue;
        float own[SUM_FACTOR_COUNT];
        memcpy(own, factors->data, sizeof own);
        own[SUM_FIRST_RATIO] = ((const float *)factors->data)[SUM_FIRST_RATIO + i];
        own[SUM_SECOND_RATIO] = ((const float *)factors->data)[SUM_SECOND_RATIO - i];
        layer.inputs[INTEGER_RESIDUAL] = node->inputs[1 - i];
        layer.inputs[INTEGER_SUM_FACTORS] = trace_new_constant(
            trace, wk_from_array(own, WK_FLOAT32, WK_DIMS(SUM_FACTOR_COUNT), NULL), NULL);
        become_layer(trace, node, &layer);
    }
}
