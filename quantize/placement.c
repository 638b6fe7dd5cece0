/* Each rounding costs accuracy, so a value is in 8 bits only where that buys speed: where a layer
 * reads it; where a convolution or a clamped product gives it, since ONNX Runtime has no integer
 * form of those with a floating result; and on the way from one layer to the next if each node
 * there has an 8-bit form. So a convolutional network is int8 throughout, while a transformer's
 * norms, attention and residual sums stay exact.
 *
 * A layer that is left gets exact data too. That is what leaving it is for, and ONNX Runtime would
 * round the weights of a layer that has quantized data on both sides. */
#include "quantize/placement.h"

#include <math.h>
#include <string.h>

static bool uses_first_output_alone(const onnx_node *node)
{
    for (int i = 1; i < node->output_count; i++) {
        if (node->outputs[i] && notes_of(node->outputs[i])->reader_count > 0)
            return false;
    }
    return true;
}

static bool resizes_by_picking(const onnx_node *node)
{
    const onnx_attribute *mode =
        onnx_find_attribute(node->attributes, node->attribute_count, "mode");
    return node_is(node, "Resize") && number_attribute(node, "extrapolation_value", 0) == 0 &&
           (!mode || (mode->kind == ONNX_ATTR_STRING && strcmp(mode->string, "nearest") == 0));
}

/* NaN if it is not one constant number. */
static double bound_of(quantizer *self, onnx_value *given, double if_absent)
{
    wk_tensor *bound = given && notes_of(given)->is_constant ? constant_of(self, given) : NULL;
    return !given ? if_absent : bound && bound->numel == 1 ? wk_item(bound) : NAN;
}

static carrier carrier_by_type(quantizer *self, const onnx_node *node)
{
    interval all = {-INFINITY, INFINITY};
    if (node_is(node, "DepthToSpace Expand Flatten Gather MaxPool Reshape Slice SpaceToDepth Split "
                      "Squeeze Tile Transpose Unsqueeze") ||
        resizes_by_picking(node))
        return (carrier){CARRIES_MOVING, 1, all};
    if (node_is(node, "Identity") || (node_is(node, "Dropout") && !input_at(node, 2)))
        return (carrier){CARRIES_CLAMPING, 1, all};
    if (node_is(node, "Relu"))
        return (carrier){CARRIES_CLAMPING, 1, {0, INFINITY}};
    if (node_is(node, "Clip")) {
        interval bounds = {bound_of(self, input_at(node, 1), -INFINITY),
                           bound_of(self, input_at(node, 2), INFINITY)};
        return (carrier){bounds.low < bounds.high ? CARRIES_CLAMPING : CARRIES_NOTHING, 1, bounds};
    }
    return (carrier){node_is(node, "Add AveragePool Concat GlobalAveragePool") ? CARRIES_JOINING
                     : node_is(node, "Elu Gelu HardSwish LeakyRelu Mish Mul Sigmoid")
                         ? CARRIES_GATING
                         : CARRIES_NOTHING,
                     node->input_count, all};
}

carrier carrier_of(quantizer *self, const onnx_node *node)
{
    carrier found = node ? carrier_by_type(self, node) : (carrier){0};
    bool suits = found.kind != CARRIES_NOTHING && node->outputs[0] &&
                 (uses_first_output_alone(node) || node_is(node, "Split"));
    for (int i = 0; suits && i < found.data_count; i++)
        suits = node->inputs[i] && !notes_of(node->inputs[i])->is_constant;
    return suits ? found : (carrier){0};
}

static bool keeps_grid(carrier how)
{
    return how.kind == CARRIES_MOVING || how.kind == CARRIES_CLAMPING;
}

/* Values that 8 bits would ruin --------------------------------------------------------------- */

/* 0 if it was not measured. */
static double width_of_range(const quantizer *self, const onnx_value *value)
{
    interval range =
        value && notes_of(value)->range ? calibrated_range(self, value) : (interval){0};
    return range.high - range.low;
}

/* Whether the node keeps only a sliver of an input's range, as an activation does after a mask, or
 * a slice of a concatenation. A sum that dwarfs an operand is harmless until then. */
static bool keeps_a_sliver(quantizer *self, const onnx_node *node, const onnx_value *input,
                           const onnx_value *result)
{
    const double fewest_levels = 8;
    double span = width_of_range(self, input), kept = width_of_range(self, result);
    bool is_sliver = kept > 0 && kept < span / UINT8_MAX * fewest_levels;
    bool steps_over_bend = span > UINT8_MAX; /* an activation bends within a step of 1 */
    if (node_is(node, "HardSigmoid LogSoftmax Sigmoid Softmax Tanh"))
        return steps_over_bend;
    carrier how = carrier_of(self, node);
    bool takes_results_grid = notes_of(input)->reader && !node_is(node, "Split");
    return is_sliver &&
           (how.kind == CARRIES_GATING ? steps_over_bend : keeps_grid(how) && !takes_results_grid);
}

/* The values that gave such an input its wide range stay exact with it. */
static void spare_wide_inputs(quantizer *self, onnx_node *node)
{
    int data_count = carrier_of(self, node).data_count;
    for (int i = 0; i < node->output_count; i++) {
        const onnx_value *result = node->outputs[i];
        if (result && isinf(width_of_range(self, result)))
            notes_of(result)->stays_float = true;
        for (int j = 0; result && j < max_int64(data_count, 1) && input_at(node, j); j++) {
            const onnx_value *input = node->inputs[j];
            double span = width_of_range(self, input);
            bool is_source = j < data_count && notes_of(result)->stays_float &&
                             span >= width_of_range(self, result) / 4;
            notes_of(input)->stays_float |=
                is_source || isinf(span) || keeps_a_sliver(self, node, input, result);
        }
    }
}

bool find_drowning_grids(quantizer *self)
{
    return visit_nodes(self, self->graph, spare_wide_inputs, true);
}

/* Placing ------------------------------------------------------------------------------------- */

static void raise_demand(const onnx_value *value, demand wanted)
{
    value_notes *notes = notes_of(value);
    notes->demand = wanted > notes->demand ? wanted : notes->demand;
}

static void pass_demand_back(quantizer *self, onnx_node *node)
{
    const weighted_layer *layer =
        node->output_count > 0 && node->outputs[0] ? notes_of(node->outputs[0])->layer : NULL;
    if (layer && layer->kind <= LAYER_TRANSPOSED_CONVOLUTION) {
        notes_of(layer->input)->feeds_float_layer |= layer->report->left_because != NULL;
        raise_demand(layer->input, layer->report->left_because ? DEMAND_NONE : DEMAND_DIRECT);
    }
    carrier how = carrier_of(self, node);
    for (int i = 0; how.kind != CARRIES_NOTHING && i < node->output_count; i++) {
        const value_notes *result = node->outputs[i] ? notes_of(node->outputs[i]) : NULL;
        if (!result || (result->feeds_float_layer && !keeps_grid(how)))
            continue;
        bool is_gated = how.kind == CARRIES_GATING && result->demand != DEMAND_NONE;
        for (int j = 0; j < how.data_count; j++) {
            notes_of(node->inputs[j])->feeds_float_layer |= result->feeds_float_layer;
            raise_demand(node->inputs[j], is_gated ? DEMAND_THROUGH_GATE : result->demand);
        }
    }
}

static bool carrier_gives_int8(quantizer *self, const onnx_node *node)
{
    carrier how = carrier_of(self, node);
    if (how.kind == CARRIES_NOTHING)
        return false;
    const value_notes *result = notes_of(node->outputs[0]);
    bool meets_int8 = false;
    for (int i = 0; i < how.data_count; i++) {
        const value_notes *input = notes_of(node->inputs[i]);
        if (input->stays_float)
            return false;
        meets_int8 |= input->is_int8 && input->graph == result->graph;
    }
    bool is_free = how.kind == CARRIES_MOVING ||
                   (how.kind == CARRIES_CLAMPING && notes_of(node->inputs[0])->reader);
    return meets_int8 && (is_free || (result->demand != DEMAND_NONE && !result->feeds_float_layer));
}

static void pass_int8_on(quantizer *self, onnx_node *node)
{
    const weighted_layer *layer = layer_at(node);
    bool is_int8 = carrier_gives_int8(self, node);
    if (layer && layer->last == node && layer->kind != LAYER_EMBEDDING) {
        const value_notes *result = notes_of(layer->output);
        is_int8 = !result->feeds_float_layer &&
                  (layer->kind == LAYER_CONVOLUTION || result->demand == DEMAND_DIRECT ||
                   node_is(result->reader, "Clip Relu"));
    }
    for (int i = 0; i < node->output_count; i++) {
        if (node->outputs[i])
            notes_of(node->outputs[i])->is_int8 = is_int8 &&
                                                  !notes_of(node->outputs[i])->stays_float &&
                                                  (i == 0 || node_is(node, "Split"));
    }
}

bool place_int8(quantizer *self)
{
    return visit_nodes(self, self->graph, pass_demand_back, true) &&
           visit_nodes(self, self->graph, pass_int8_on, false);
}

/* Grids --------------------------------------------------------------------------------------- */

bool lies_within(const grid *levels, interval bounds)
{
    const double slack = 0.501; /* of a step: the zero point was rounded */
    return (slack - levels->zero_point) * levels->scale >= bounds.low &&
           (UINT8_MAX - slack - levels->zero_point) * levels->scale <= bounds.high;
}

/* A value that was always 0 gets a plain range, within what clamps allow. */
static grid *new_grid(quantizer *self, const onnx_value *value, interval bounds)
{
    interval range = calibrated_range(self, value);
    if (range.high - range.low < UINT8_MAX * LEAST_SCALE)
        range = (interval){0, bounds.high > UINT8_MAX * LEAST_SCALE ? fmin(bounds.high, 1) : 1};
    grid made = {.scale = (float)((range.high - range.low) / UINT8_MAX)};
    made.zero_point = (int)fmin(rint(-range.low / made.scale), UINT8_MAX);
    made.scale_value = derived_value(self, value, "_scale", typed_scalar(made.scale, WK_FLOAT32));
    made.zero_value =
        derived_value(self, value, "_zero_point", typed_scalar(made.zero_point, WK_UINT8));
    return failed() ? NULL : arena_copy(self->memory, &made, 1, sizeof made);
}

/* Rounding commutes with moving and clamping. So a value with one such reader takes the grid of
 * that one's result: it is rounded once, and its levels are spent on what survives. */
const grid *grid_of(quantizer *self, const onnx_value *value)
{
    interval bounds = {-INFINITY, INFINITY};
    const onnx_value *last = value;
    while (!notes_of(last)->grid) {
        const onnx_node *reader = notes_of(last)->reader;
        carrier how = carrier_of(self, reader);
        if (!(keeps_grid(how) || node_is(reader, "Concat")) || node_is(reader, "Split") ||
            how.kind == CARRIES_NOTHING || !notes_of(reader->outputs[0])->is_int8)
            break;
        interval next = calibrated_range(self, reader->outputs[0]);
        if (!keeps_grid(how) && (next.low < bounds.low || next.high > bounds.high))
            break;
        bounds = (interval){fmax(bounds.low, how.bounds.low), fmin(bounds.high, how.bounds.high)};
        last = reader->outputs[0];
    }
    if (!notes_of(last)->grid)
        notes_of(last)->grid = new_grid(self, last, bounds);
    return notes_of(value)->grid = notes_of(last)->grid;
}
