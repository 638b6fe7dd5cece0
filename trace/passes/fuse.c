/* The passes of an inference plan, and the rules that give a convolution or a linear layer the ops
 * that follow it: a bias, a residual and a clamp, which it applies while its sums are in registers.
 */
#include <math.h>
#include <wick/arithmetic.h>
#include <wick/copy.h>
#include <wick/view.h>

#include "libtensor/ops/activation.h"
#include "libtensor/ops/arithmetic.h"
#include "libtensor/ops/conv.h"
#include "libtensor/ops/copy.h"
#include "libtensor/ops/matmul.h"
#include "libtensor/ops/view.h"
#include "trace/passes/fusion.h"
#include "trace/passes/quantized.h"

enum {
    FEWEST_FUSED_FEATURES = 5 /* for fewer, a plain linear layer has methods that waste no lanes */
};

void cut_off_constant(wk_trace *trace, trace_node *node)
{
    (void)trace;
    for (int i = 0; i < node->output_count; i++) {
        if (node->outputs[i] && node->outputs[i]->constant) {
            node->outputs[i]->producer = NULL;
            node->outputs[i] = NULL;
        }
    }
}

/* Values never change, so a copy of one is not needed. */
static void skip_identity(wk_trace *trace, trace_node *node)
{
    (void)trace;
    const op_def *op = node->op;
    bool keeps_values = op == &convert_op || op == &detach_op || op == &contiguous_op ||
                        op == &copy_op || op == &reshape_op;
    trace_value *x = keeps_values ? node->inputs[op == &copy_op] : NULL, *y = node->outputs[0];
    if (x && y && x->dtype == y->dtype && same_sizes(x, y))
        y->replacement = x;
}

/* A trace multiplies or divides halves by a number between two conversions, and the kernel needs
 * neither. */
static void scale_halves_directly(wk_trace *trace, trace_node *node)
{
    const trace_value *wide = node->op == &convert_op ? node->inputs[0] : NULL;
    const trace_node *scaling = wide && wide->dtype == WK_FLOAT32 ? wide->producer : NULL;
    if (!scaling || !(scaling->op->flags & OP_WIDE_NUMBERS) || !node->outputs[0] ||
        !is_half(node->outputs[0]->dtype))
        return;
    for (int i = 0; i < 2; i++) {
        const trace_node *widening = made_by(scaling->inputs[i], &convert_op);
        trace_value *inputs[] = {scaling->inputs[0], scaling->inputs[1]};
        if (widening && widening->inputs[0]->dtype == node->outputs[0]->dtype &&
            inputs[1 - i]->shape.count == 0) {
            inputs[i] = widening->inputs[0];
            node_become(trace, node, scaling->op, inputs, 2, NULL);
            return;
        }
    }
}

/* A file has a linear layer on more than two dimensions as one on a matrix, between two reshapes.
 */
static void unflatten_linear(wk_trace *trace, trace_node *node)
{
    const trace_node *layer =
        node->op == &reshape_op ? made_only_for(node->inputs[0], &linear_op) : NULL;
    const trace_node *flattening = layer ? made_by(layer->inputs[0], &reshape_op) : NULL;
    if (!flattening || !node->outputs[0])
        return;
    trace_value *x = flattening->inputs[0];
    extents from = x->sizes, weight = layer->inputs[1]->sizes;
    if (from.count == 0 || !extent_same(from.items[from.count - 1], weight.items[1]))
        return;
    from.items[from.count - 1] = weight.items[0];
    if (!extents_same(from, node->outputs[0]->sizes))
        return;
    node->module_path = layer->module_path;
    node_become(trace, node, &linear_op, TRACE_VALUES(x, layer->inputs[1], layer->inputs[2]), NULL);
}

static void matmul_to_linear(wk_trace *trace, trace_node *node)
{
    wk_tensor *matrix = node->op == &matmul_op ? fixed_tensor(node->inputs[1]) : NULL;
    if (matrix && matrix->rank == 2 && is_floating(matrix->dtype))
        node_become(
            trace, node, &linear_op,
            TRACE_VALUES(node->inputs[0], trace_new_constant(trace, wk_t(matrix), NULL), NULL),
            NULL);
}

const trace_node *sole_layer(const trace_value *value, const op_def *linear)
{
    const trace_node *layer = made_only_for(value, &conv_op);
    if (!layer)
        layer = made_only_for(value, &conv_transpose_op);
    return layer ? layer : made_only_for(value, linear);
}

bool runs_along(extents own, extents shape, int dim)
{
    int place = dim - shape.count + own.count;
    if (own.count > shape.count || place < 0 || !are_fixed(own))
        return false;
    int64_t count = own.items[place].concrete;
    return count > 0 && is_fixed_at(shape.items[dim], count) &&
           is_fixed_at(extents_product(own, 0, own.count), count);
}

static void fuse_bias(wk_trace *trace, trace_node *node)
{
    for (int i = 0; i < 2 && node->op == &add_op && is_floating_value(node->outputs[0]); i++) {
        const trace_node *layer = sole_layer(node->inputs[i], &linear_op);
        wk_tensor *addend = fixed_tensor(node->inputs[1 - i]);
        extents shape = node->inputs[i]->sizes;
        if (!layer || !addend ||
            !runs_along(node->inputs[1 - i]->sizes, shape,
                        layer->op == &linear_op ? shape.count - 1 : 1))
            continue;
        const trace_value *old = layer->inputs[CONV_BIAS];
        if (old && !fixed_tensor(old))
            continue;
        wk_tensor *vector = wk_reshape(addend, WK_DIMS(-1));
        trace_value *bias =
            trace_new_constant(trace, old ? wk_add(vector, old->constant) : vector, NULL);
        node->module_path = layer->module_path;
        node_become(trace, node, layer->op,
                    TRACE_VALUES(layer->inputs[CONV_INPUT], layer->inputs[CONV_WEIGHT], bias),
                    layer->attrs);
    }
}

static void make_linear_fused(wk_trace *trace, trace_node *node)
{
    const wk_tensor *weight =
        node->op == &linear_op ? fixed_tensor(node->inputs[CONV_WEIGHT]) : NULL;
    if (!weight || weight->sizes[0] < FEWEST_FUSED_FEATURES)
        return;
    trace_value *bias = node->inputs[CONV_BIAS];
    if (!bias || is_fixed_at(bias->sizes.items[0], weight->sizes[0]))
        node_become(trace, node, &fused_linear_op,
                    TRACE_VALUES(node->inputs[CONV_INPUT], node->inputs[CONV_WEIGHT], bias, NULL),
                    &(fused_linear_attrs){0});
}

static bool already_clamps(const trace_node *layer)
{
    return layer->op == &fused_linear_op ? ((const fused_linear_attrs *)layer->attrs)->clamps
                                         : ((const conv_attrs *)layer->attrs)->clamps;
}

trace_value *residual_of(const trace_node *layer)
{
    return layer->input_count > CONV_RESIDUAL ? layer->inputs[CONV_RESIDUAL] : NULL;
}

void take_layers_place(wk_trace *trace, trace_node *node, const trace_node *layer,
                       trace_value *residual, const void *attrs)
{
    trace_value *const *own = layer->inputs;
    node->module_path = layer->module_path;
    node_become(trace, node, layer->op,
                TRACE_VALUES(own[CONV_INPUT], own[CONV_WEIGHT], own[CONV_BIAS], residual), attrs);
}

void fuse_residual(wk_trace *trace, trace_node *node)
{
    for (int i = 0; i < 2 && node->op == &add_op && is_floating_value(node->outputs[0]); i++) {
        const trace_node *layer = sole_layer(node->inputs[i], &fused_linear_op);
        if (layer && !residual_of(layer) && !already_clamps(layer) &&
            same_sizes(node->inputs[0], node->inputs[1]))
            take_layers_place(trace, node, layer, node->inputs[1 - i], layer->attrs);
    }
}

/* The range that a node clamps its first input to. A bound is NaN if it does no such thing. */
static hardtanh_attrs clamped_range(const trace_node *node)
{
    const op_def *op = node->op;
    if (op == &relu_op)
        return (hardtanh_attrs){0, INFINITY};
    if (op == &hardtanh_op)
        return *(const hardtanh_attrs *)node->attrs;
    if (op == &clamp_op)
        return (hardtanh_attrs){fixed_number(node->inputs[1]), fixed_number(node->inputs[2])};
    if (op == &clamp_min_op || op == &maximum_op)
        return (hardtanh_attrs){fixed_number(node->inputs[1]), INFINITY};
    if (op == &clamp_max_op || op == &minimum_op)
        return (hardtanh_attrs){-INFINITY, fixed_number(node->inputs[1])};
    return (hardtanh_attrs){NAN, NAN};
}

bool find_clamp(const trace_node *node, double *lowest, double *highest)
{
    hardtanh_attrs range = clamped_range(node);
    if (node->varying_attrs || isnan(range.low) || isnan(range.high) ||
        !same_sizes(node->inputs[0], node->outputs[0]))
        return false;
    *lowest = range.low;
    *highest = range.high;
    return true;
}

static void narrow_clamp(bool *clamps, double *lowest, double *highest, level_range range)
{
    range = clamped_to(
        *clamps ? (level_range){*lowest, *highest} : (level_range){-INFINITY, INFINITY}, range);
    *lowest = range.lowest;
    *highest = range.highest;
    *clamps = true;
}

void fuse_clamp(wk_trace *trace, trace_node *node)
{
    level_range range;
    const trace_node *layer = find_clamp(node, &range.lowest, &range.highest)
                                  ? sole_layer(node->inputs[0], &fused_linear_op)
                                  : NULL;
    if (!layer)
        return;
    if (layer->op == &fused_linear_op) {
        fused_linear_attrs attrs = *(const fused_linear_attrs *)layer->attrs;
        narrow_clamp(&attrs.clamps, &attrs.lowest, &attrs.highest, range);
        take_layers_place(trace, node, layer, residual_of(layer), &attrs);
    } else {
        conv_attrs attrs = *(const conv_attrs *)layer->attrs;
        narrow_clamp(&attrs.clamps, &attrs.lowest, &attrs.highest, range);
        take_layers_place(trace, node, layer, residual_of(layer), &attrs);
    }
}

bool trace_simplify(wk_trace *trace)
{
    static rewrite_rule *const simplify[] = {cut_off_constant, unflatten_linear, skip_identity,
                                             scale_halves_directly, NULL};
    return trace_fold_constants(trace, INT64_MAX, &dequantize_op) && trace_rewrite(trace, simplify);
}

bool trace_fuse_for_inference(wk_trace *trace)
{
    static rewrite_rule *const recognize[] = {matmul_to_linear,
                                              fuse_bias,
                                              fold_batch_norm,
                                              recognize_norm,
                                              recognize_norm_affine,
                                              recognize_activation,
                                              recognize_attention,
                                              recognize_grouped_heads,
                                              NULL};
    static rewrite_rule *const fuse[] = {make_linear_fused, fuse_residual, fuse_clamp, NULL};
    return trace_simplify(trace) && trace_compute_in_levels(trace) &&
           trace_rewrite(trace, recognize) && trace_rewrite(trace, fuse);
}
