/* With fixed statistics a batch norm is a scale and a shift for each channel, which the weight and
 * the bias of the layer before it can take over. They are computed in float64. */
#include <math.h>
#include <string.h>
#include <wick/arithmetic.h>
#include <wick/copy.h>
#include <wick/creation.h>
#include <wick/math.h>
#include <wick/reduce.h>
#include <wick/view.h>

#include "libtensor/ops/conv.h"
#include "libtensor/ops/matmul.h"
#include "libtensor/ops/norm.h"
#include "trace/passes/rewrite.h"

static bool has_fixed_parameters(const trace_node *node)
{
    for (int i = 1; i < node->input_count; i++) {
        if (node->inputs[i] && !fixed_tensor(node->inputs[i]))
            return false;
    }
    return true;
}

/* A linear layer's features are the norm's channels only in a matrix. */
static const trace_node *layer_before(const trace_node *norm)
{
    const trace_value *x = norm->inputs[NORM_X];
    const trace_node *layer = made_only_for(x, &conv_op);
    if (!layer)
        layer = made_only_for(x, &conv_transpose_op);
    if (!layer && x->shape.count == 2)
        layer = made_only_for(x, &linear_op);
    return layer && layer->inputs[CONV_WEIGHT] && has_fixed_parameters(layer) ? layer : NULL;
}

static wk_tensor *in_float64(const trace_value *value, double if_absent)
{
    return value ? wk_to(value->constant, WK_FLOAT64) : wk_scalar(if_absent);
}

/* A transpose's weight has its output channels second, within each group. */
static wk_tensor *scaled_weight(const trace_node *layer, wk_tensor *scale)
{
    const trace_value *weight = layer->inputs[CONV_WEIGHT];
    const int64_t *sizes = weight->shape.items;
    int64_t groups = 1, before = 1, channels = sizes[0];
    int64_t after = dims_product(weight->shape, 1, weight->shape.count);
    if (layer->op == &conv_transpose_op) {
        groups = ((const conv_attrs *)layer->attrs)->groups;
        before = sizes[0] / groups;
        channels = sizes[1];
        after /= channels;
    }
    wk_tensor *grouped =
        wk_reshape(in_float64(weight, 0), WK_DIMS(groups, before, channels, after));
    wk_tensor *scaled = wk_mul(grouped, wk_reshape(scale, WK_DIMS(groups, 1, channels, 1)));
    return wk_reshape(scaled, weight->shape);
}

/* float16 has so short a range that folded numbers can overflow, or all lose their precision. */
static bool survives_rounding(wk_tensor *x, wk_dtype dtype)
{
    if (dtype != WK_FLOAT16 || !x || x->numel == 0)
        return true;
    double largest = wk_item(wk_norm(x, INFINITY, WK_NO_DIMS, false));
    return largest == 0 || (largest >= 0x1p-10 && largest <= 65504);
}

/* A layer that had no bias gets "conv.bias" to go with "conv.weight". */
static const char *bias_name(wk_trace *trace, const trace_node *layer)
{
    const char *weight = layer->inputs[CONV_WEIGHT]->name;
    if (layer->inputs[CONV_BIAS] || !weight)
        return layer->inputs[CONV_BIAS] ? layer->inputs[CONV_BIAS]->name : NULL;
    int stem = (int)strlen(weight) - (int)strlen("weight");
    if (stem >= 0 && strcmp(weight + stem, "weight") == 0)
        return arena_format(trace->memory, "%.*sbias", stem, weight);
    return arena_format(trace->memory, "%s_bias", weight);
}

void fold_batch_norm(wk_trace *trace, trace_node *node)
{
    if (node->op != &batch_norm_op || !is_floating_value(node->outputs[0]) ||
        !has_fixed_parameters(node))
        return;
    const trace_node *layer = layer_before(node);
    if (!layer)
        return;
    trace_value *const *norm = node->inputs, *const *own = layer->inputs;
    wk_tensor *eps = wk_scalar(((const norm_attrs *)node->attrs)->eps);
    wk_tensor *deviation = wk_sqrt(wk_add(in_float64(norm[NORM_GIVEN_VARIANCE], 1), eps));
    wk_tensor *scale = wk_div(in_float64(norm[NORM_WEIGHT], 1), deviation);
    wk_tensor *centered =
        wk_sub(in_float64(own[CONV_BIAS], 0), in_float64(norm[NORM_GIVEN_MEAN], 0));
    wk_tensor *shift = wk_add(wk_mul(centered, scale), in_float64(norm[NORM_BIAS], 0));

    wk_tensor *scaled = scaled_weight(layer, scale);
    if (!survives_rounding(scaled, own[CONV_WEIGHT]->dtype) ||
        !survives_rounding(shift, own[CONV_WEIGHT]->dtype))
        return;
    trace_value *weight =
        trace_new_constant(trace, wk_to(scaled, own[CONV_WEIGHT]->dtype), own[CONV_WEIGHT]->name);
    trace_value *bias =
        trace_new_constant(trace, wk_to(shift, own[CONV_WEIGHT]->dtype), bias_name(trace, layer));
    node->module_path = layer->module_path;
    node_become(trace, node, layer->op, TRACE_VALUES(own[CONV_INPUT], weight, bias), layer->attrs);
}
