/* Activations go into the norm or the product before them, and their gradients into the backward op
 * on either side. Clamps are applied in registers, and all else by its row, in the cache. A
 * row is a function of the CPU's, so a device's graph gets the clamps alone. */
#include <math.h>

#include "libtensor/ops/activation.h"
#include "libtensor/ops/arithmetic.h"
#include "libtensor/ops/conv.h"
#include "libtensor/ops/matmul.h"
#include "libtensor/ops/norm.h"
#include "libtensor/ops/pool.h"
#include "trace/passes/fusion.h"

/* Any floating function of one value. */
static bound_row find_activation(const trace_node *node)
{
    bool fits = node->input_count == 1 && is_floating_value(node->outputs[0]);
    return fits ? bind_row(node) : (bound_row){0};
}

/* These take (the activation's input, grad). ReLU's takes its output, to the same effect. */
static bool is_gradient_at_input(const op_def *op)
{
    return op == &relu_backward_op || op == &hardtanh_backward_op ||
           op == &leaky_relu_backward_op || op == &elu_backward_op ||
           op == &hardswish_backward_op || op == &gelu_backward_op ||
           op == &gelu_tanh_backward_op || op == &silu_backward_op;
}

bool is_activation_gradient(const trace_node *node)
{
    const op_def *op = node->op;
    return (is_gradient_at_input(op) || op == &sigmoid_backward_op || op == &tanh_backward_op) &&
           extents_same(node->inputs[0]->sizes, node->inputs[1]->sizes);
}

/* ---- Convolutions and linear layers ---- */

static void fuse_layer_activation(wk_trace *trace, trace_node *node)
{
    fused_activation activation = {.is_gradient = is_activation_gradient(node)};
    activation.function = activation.is_gradient ? bind_row(node) : find_activation(node);
    const trace_node *layer =
        activation.function.row ? sole_layer(node->inputs[activation.is_gradient], &fused_linear_op)
                                : NULL;
    if (!layer || (activation.is_gradient && residual_of(layer)))
        return;
    trace_value *residual = activation.is_gradient ? node->inputs[0] : residual_of(layer);
    if (layer->op != &fused_linear_op) {
        conv_attrs attrs = *(const conv_attrs *)layer->attrs;
        if (attrs.activation.function.row)
            return;
        attrs.activation = activation;
        take_layers_place(trace, node, layer, residual, &attrs);
    } else {
        fused_linear_attrs attrs = *(const fused_linear_attrs *)layer->attrs;
        if (attrs.activation.function.row || is_half(node->outputs[0]->dtype))
            return;
        attrs.activation = activation;
        take_layers_place(trace, node, layer, residual, &attrs);
    }
}

/* Only the maxima get a gradient, and the pooled result holds their values in fewer elements. */
void activate_pooled_gradient(wk_trace *trace, trace_node *node)
{
    bool keeps_output = node->op == &relu_backward_op && is_activation_gradient(node);
    const trace_node *backward =
        keeps_output ? made_only_for(node->inputs[1], &max_pool_backward_op) : NULL;
    trace_value *grad = backward ? backward->inputs[0] : NULL;
    const trace_node *pool = backward ? backward->inputs[1]->producer : NULL;
    if (!pool || pool->op != &max_pool_op || pool->inputs[0] != node->inputs[0] ||
        !pool->outputs[0])
        return;
    trace_node *masking = trace_add_node(trace, node, grad->dtype, grad->sizes);
    if (!masking)
        return;
    node_become(trace, masking, node->op, TRACE_VALUES(pool->outputs[0], grad), NULL);
    node_become(trace, node, backward->op, TRACE_VALUES(masking->outputs[0], backward->inputs[1]),
                backward->attrs);
}

/* ---- Norms ---- */

static bool is_channel_norm(const op_def *op)
{
    return op == &batch_norm_op || op == &batch_norm_training_op || op == &group_norm_op;
}

static trace_node *norm_of(const trace_value *y)
{
    trace_node *norm = y && y->producer ? made_by(y, y->producer->op) : NULL;
    return norm && (is_channel_norm(norm->op) || norm->op == &layer_norm_op ||
                    norm->op == &rms_norm_op)
               ? norm
               : NULL;
}

static trace_node *sole_open_norm(const trace_value *y)
{
    trace_node *norm = y->uses == 1 ? norm_of(y) : NULL;
    const norm_attrs *attrs = norm ? norm->attrs : NULL;
    return attrs && !attrs->clamps && !attrs->activation.row ? norm : NULL;
}

/* The norm stays in its place, since its statistics may be used before `node`, which is pruned. */
static void take_over_result(trace_node *norm, const trace_node *node)
{
    node->outputs[0]->replacement = norm->outputs[NORM_Y];
    norm->outputs[NORM_Y]->uses = node->outputs[0]->uses;
}

/* Whether `value` is ready when `node` runs, for one that the graph has listed so far. */
static bool is_made_before(const wk_trace *trace, const trace_value *value, const trace_node *node)
{
    for (size_t i = trace->nodes.count; i-- > 0 && trace->nodes.items[i] != value->producer;) {
        if (trace->nodes.items[i] == node)
            return true;
    }
    return false;
}

static void fuse_norm_residual(wk_trace *trace, trace_node *node)
{
    for (int i = 0; i < 2 && node->op == &add_op && node->outputs[0]; i++) {
        trace_value *y = node->inputs[i], *residual = node->inputs[1 - i];
        trace_node *norm = sole_open_norm(y);
        if (!norm || !is_channel_norm(norm->op) || norm->input_count > NORM_RESIDUAL ||
            !extents_same(y->sizes, residual->sizes) || !is_made_before(trace, residual, norm))
            continue;
        trace_value *inputs[NORM_RESIDUAL + 1] = {[NORM_RESIDUAL] = residual};
        for (int j = 0; j < norm->input_count; j++)
            inputs[j] = norm->inputs[j];
        node_become(trace, norm, norm->op, inputs, COUNT_OF(inputs), norm->attrs);
        take_over_result(norm, node);
        return;
    }
}

static void fuse_norm_activation(wk_trace *trace, trace_node *node)
{
    bool has_operand = node->input_count > 0 && node->inputs[0] && node->outputs[0];
    trace_node *norm = has_operand ? sole_open_norm(node->inputs[0]) : NULL;
    if (!norm)
        return;
    norm_attrs attrs = *(const norm_attrs *)norm->attrs;
    attrs.clamps = is_channel_norm(norm->op) && find_clamp(node, &attrs.lowest, &attrs.highest);
    if (!attrs.clamps && !trace->device && !is_half(node->inputs[0]->dtype))
        attrs.activation = find_activation(node);
    if (!attrs.clamps && !attrs.activation.row)
        return;
    node_become(trace, norm, norm->op, norm->inputs, norm->input_count, &attrs);
    take_over_result(norm, node);
}

static bool is_backward_of(const trace_node *backward, const trace_node *norm)
{
    const norm_attrs *attrs = norm->attrs;
    trace_value *const *saved = backward->inputs;
    if (saved[NORM_X] != norm->inputs[NORM_X] || saved[NORM_WEIGHT] != norm->inputs[NORM_WEIGHT])
        return false;
    if (!attrs->fixed)
        return saved[NORM_SAVED_MEAN] == norm->outputs[NORM_MEAN];
    return saved[NORM_SAVED_MEAN] == norm->inputs[NORM_GIVEN_MEAN] &&
           saved[NORM_SAVED_INVERSE_STD] == norm->inputs[NORM_GIVEN_VARIANCE] &&
           attrs->eps == ((const norm_attrs *)backward->attrs)->eps;
}

void fuse_norm_gradient(wk_trace *trace, trace_node *node)
{
    if (node->op != &channel_norm_backward_op && node->op != &layer_norm_backward_op)
        return;
    trace_value *const *own = node->inputs;
    const trace_node *gradient = own[NORM_GRAD]->uses == 1 ? own[NORM_GRAD]->producer : NULL;
    if (!gradient || !is_gradient_at_input(gradient->op) || !is_activation_gradient(gradient) ||
        is_half(own[NORM_X]->dtype))
        return;
    bool rectifies = gradient->op == &relu_backward_op;
    const trace_node *relu = rectifies ? made_by(gradient->inputs[0], &relu_op) : NULL;
    const trace_node *norm = norm_of((relu ? relu : gradient)->inputs[0]);
    norm_attrs attrs = *(const norm_attrs *)node->attrs;
    attrs.activation = bind_row(gradient);
    if (!norm || !attrs.activation.row || !is_backward_of(node, norm))
        return;
    attrs.clamps = rectifies || gradient->op == &hardtanh_backward_op;
    if (trace->device && (!attrs.clamps || node->op != &channel_norm_backward_op))
        return;
    if (attrs.clamps) {
        attrs.lowest = rectifies ? 0 : ((const hardtanh_attrs *)gradient->attrs)->low;
        attrs.highest = rectifies ? NAN : ((const hardtanh_attrs *)gradient->attrs)->high;
    }
    node_become(trace, node, node->op,
                TRACE_VALUES(own[NORM_X], own[NORM_WEIGHT], gradient->inputs[1],
                             own[NORM_SAVED_MEAN], own[NORM_SAVED_INVERSE_STD],
                             norm->inputs[NORM_BIAS]),
                &attrs);
}

bool trace_fuse_elementwise(wk_trace *trace)
{
    static rewrite_rule *const activations[] = {expand_power, fuse_layer_activation,
                                                fuse_norm_residual, fuse_norm_activation, NULL};
    static rewrite_rule *const chains[] = {fuse_chain, NULL};
    static rewrite_rule *const without_rows[] = {expand_power, fuse_norm_residual,
                                                 fuse_norm_activation, NULL};
    if (trace->device)
        return trace_rewrite(trace, without_rows);
    return trace_rewrite(trace, activations) && trace_rewrite(trace, chains);
}
