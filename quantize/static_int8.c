/* Writing a calibrated model as pairs of QuantizeLinear and DequantizeLinear around floating nodes.
 * placement.c says where. */
#include "quantize/placement.h"

static void add_pair(quantizer *self, const onnx_value *value, onnx_value *exact,
                     onnx_value *result)
{
    const grid *levels = grid_of(self, value);
    if (!levels)
        return;
    rounded_value *rounded = &notes_of(value)->rounded;
    *rounded = (rounded_value){self->open_graph, .scale = levels->scale_value,
                               .zero_point = levels->zero_value};
    rounded->levels =
        add_node(self, "QuantizeLinear", VALUES(exact, rounded->scale, rounded->zero_point), NULL,
                 derived_value(self, value, "_quantized", NULL));
    rounded->dequantized =
        add_node(self, "DequantizeLinear",
                 VALUES(rounded->levels, rounded->scale, rounded->zero_point), NULL, result);
}

/* A value that is not int8 stays exact for its other readers. */
static onnx_value *rounded_input(quantizer *self, onnx_value *value)
{
    if (notes_of(value)->rounded.graph != self->open_graph)
        add_pair(self, value, value, derived_value(self, value, "_dequantized", NULL));
    return notes_of(value)->rounded.dequantized;
}

/* Keeps a node. Each int8 output comes out of a pair instead, so its readers need no change. */
static void keep_and_round(quantizer *self, onnx_node *node)
{
    keep(self, node);
    for (int i = 0; i < node->output_count; i++) {
        onnx_value *value = node->outputs[i];
        onnx_value *exact =
            value && notes_of(value)->is_int8 ? derived_value(self, value, "_exact", NULL) : NULL;
        if (!exact)
            continue;
        exact->producer = node;
        node->outputs[i] = exact;
        add_pair(self, value, exact, value);
    }
}

void write_static_node(quantizer *self, onnx_node *node)
{
    onnx_value *output = node->output_count > 0 ? node->outputs[0] : NULL;
    if (!output || !notes_of(output)->is_int8) {
        keep(self, node);
        return;
    }
    carrier how = carrier_of(self, node);
    const value_notes *first = notes_of(node->inputs[0]);
    for (int i = 0; i < how.data_count; i++)
        node->inputs[i] = rounded_input(self, node->inputs[i]);
    bool vanishes =
        !failed() && how.kind == CARRIES_CLAMPING && lies_within(first->grid, how.bounds);
    for (int i = 0; (vanishes || how.kind == CARRIES_MOVING) && i < node->output_count; i++) {
        if (node->outputs[i])
            notes_of(node->outputs[i])->grid = first->grid;
    }
    if (!vanishes) {
        keep_and_round(self, node);
        return;
    }
    rounded_value same = first->rounded;
    same.dequantized = add_node(self, "DequantizeLinear",
                                VALUES(same.levels, same.scale, same.zero_point), NULL, output);
    notes_of(output)->rounded = same;
}

/* Layers -------------------------------------------------------------------------------------- */

/* The channels of a grouped ConvTranspose lie along no axis of its weight. */
const byte_weight *static_weight_of(quantizer *self, const weighted_layer *layer)
{
    const grid *data = grid_of(self, layer->input);
    if (!data)
        return NULL;
    bool has_axis = layer->kind != LAYER_TRANSPOSED_CONVOLUTION ||
                    number_attribute(layer->node, "group", 1) == 1;
    return byte_weight_of(
        self, layer,
        (weight_form){layer->is_transposed,
                      has_axis ? layer->channel_axis ^ layer->is_transposed : NO_AXIS,
                      layer->bias ? bias_vector(layer) : NULL, .data_scale = data->scale});
}

static onnx_value *integer_bias(quantizer *self, const weighted_layer *layer,
                                const byte_weight *weight)
{
    wk_tensor *exact = bias_vector(layer);
    wk_tensor *steps =
        wk_mul(weight->scales->constant, wk_scalar(notes_of(layer->input)->grid->scale));
    onnx_value *levels = derived_value(self, layer->bias, "_quantized",
                                       wk_to(wk_round(wk_div(exact, steps)), WK_INT32));
    onnx_value *scales = derived_value(self, layer->bias, "_scale", steps);
    note_master(self, levels, exact);
    return add_node(self, "DequantizeLinear", VALUES(levels, scales), WITH(INT_ATTR("axis", 0)),
                    NULL);
}

void write_static_layer(quantizer *self, weighted_layer *layer)
{
    if (layer->kind == LAYER_EMBEDDING) {
        write_int8_embedding(self, layer);
        return;
    }
    const byte_weight *weight = static_weight_of(self, layer);
    if (!weight)
        return;
    onnx_node *node = layer->node, *last = layer->last;
    node->inputs[0] = rounded_input(self, layer->input);
    node->inputs[1] = add_node(
        self, "DequantizeLinear", VALUES(weight->levels, weight->scales, weight->zero_points),
        weight->axis == NO_AXIS ? NULL : WITH(INT_ATTR("axis", weight->axis)), NULL);
    if (layer->bias)
        last->inputs[last == node ? 2 : last->inputs[1] == layer->bias] =
            integer_bias(self, layer, weight);
    if (last != node)
        keep(self, node);
    keep_and_round(self, last);
}
