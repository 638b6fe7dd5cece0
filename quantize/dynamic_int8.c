/* Layers that quantize their data at each call, in the nodes that ONNX Runtime fuses. */
#include <math.h>
#include <string.h>

#include "quantize/quantizer.h"

/* The layers that read one value share these. */
static const rounded_value *quantize_by_range(quantizer *self, onnx_value *x)
{
    rounded_value *rounded = &notes_of(x)->rounded;
    if (rounded->graph == self->open_graph)
        return rounded;
    *rounded = (rounded_value){.graph = self->open_graph};
    rounded->levels = derived_value(self, x, "_quantized", NULL);
    rounded->scale = derived_value(self, x, "_scale", NULL);
    rounded->zero_point = derived_value(self, x, "_zero_point", NULL);
    if (!add_node(self, "DynamicQuantizeLinear", VALUES(x), NULL, rounded->levels))
        return rounded;
    onnx_node *node = rounded->scale->producer = rounded->zero_point->producer =
        rounded->levels->producer;
    onnx_value *outputs[] = {rounded->levels, rounded->scale, rounded->zero_point};
    node->outputs = arena_copy(self->memory, outputs, COUNT_OF(outputs), sizeof(onnx_value *));
    node->output_count = COUNT_OF(outputs);
    return rounded;
}

static void scale_sums(quantizer *self, const weighted_layer *layer, onnx_value *sums,
                       onnx_value *weight_scales, onnx_value *bias)
{
    inherit_name(sums, layer->node);
    onnx_value *real = add_node(self, "Cast", VALUES(sums),
                                WITH(INT_ATTR("to", onnx_dtype_code(WK_FLOAT32))), NULL);
    onnx_value *scales = add_node(
        self, "Mul", VALUES(notes_of(layer->input)->rounded.scale, weight_scales), NULL, NULL);
    add_bias(self, layer,
             add_node(self, "Mul", VALUES(real, scales), NULL, bias ? NULL : layer->output), bias);
}

static void write_product(quantizer *self, const weighted_layer *layer, const rounded_value *x)
{
    const byte_weight *weight =
        byte_weight_of(self, layer, (weight_form){layer->channel_axis == 0, .axis = 1});
    if (!weight)
        return;
    onnx_value *sums =
        add_node(self, "MatMulInteger",
                 VALUES(x->levels, weight->levels, x->zero_point, weight->zero_points), NULL, NULL);
    scale_sums(self, layer, sums, weight->scales, layer->bias);
}

/* Most releases of ONNX Runtime have ConvInteger for unsigned weights alone. */
static void write_convolution(quantizer *self, const weighted_layer *layer, const rounded_value *x)
{
    const byte_weight *weight = byte_weight_of(self, layer, (weight_form){.is_unsigned = true});
    if (!weight)
        return;
    int rank = layer->weight->constant->rank - 1; /* of one sample of the result */
    onnx_value *scales = derived_value(self, layer->weight, "_scale",
                                       along_channels(weight->scales->constant, rank, 0));
    onnx_value *bias = layer->bias ? derived_value(self, layer->bias, "",
                                                   along_channels(bias_vector(layer), rank, 0))
                                   : NULL;
    onnx_value *sums =
        add_node(self, "ConvInteger",
                 VALUES(x->levels, weight->levels, x->zero_point, weight->zero_points), NULL, NULL);
    if (!sums)
        return;
    sums->producer->attributes = layer->node->attributes;
    sums->producer->attribute_count = layer->node->attribute_count;
    scale_sums(self, layer, sums, scales, bias);
}

/* The file has [directions, gates, inputs], and the new node takes each matrix transposed. */
static byte_weight gate_weights(quantizer *self, weighted_layer layer, onnx_value *weight)
{
    const int64_t *sizes = weight->constant->sizes;
    onnx_value rows = *weight;
    rows.constant = wk_flatten(weight->constant, 0, 1);
    layer.weight = &rows;
    const byte_weight *flat = rows.constant ? byte_weight_of(self, &layer, (weight_form){0}) : NULL;
    if (!flat)
        return (byte_weight){0};
    wk_dims gates = WK_DIMS(sizes[0], sizes[1]);
    wk_tensor *levels = wk_reshape(flat->levels->constant, dims_with(gates, 2, -1));
    byte_weight made = {.error = flat->error};
    made.levels = derived_value(self, weight, "_quantized", wk_transpose(levels, 1, 2));
    made.scales = derived_value(self, weight, "_scale", wk_reshape(flat->scales->constant, gates));
    made.zero_points =
        derived_value(self, weight, "_zero_point", wk_reshape(flat->zero_points->constant, gates));
    return made;
}

static void write_lstm(quantizer *self, weighted_layer *layer)
{
    const onnx_node *old = layer->node;
    byte_weight input = gate_weights(self, *layer, layer->weight);
    byte_weight hidden = gate_weights(self, *layer, old->inputs[2]);
    layer->report->weight_error = fmax(input.error, hidden.error);
    layer->report->weight_count += old->inputs[2]->constant->numel;
    if (!add_node(self, "com.microsoft.DynamicQuantizeLSTM",
                  VALUES(layer->input, input.levels, hidden.levels, input_at(old, 3),
                         input_at(old, 4), input_at(old, 5), input_at(old, 6), input_at(old, 7),
                         input.scales, input.zero_points, hidden.scales, hidden.zero_points),
                  NULL, layer->output))
        return;
    inherit_name(layer->output, old);
    onnx_node *node = layer->output->producer;
    node->outputs = old->outputs;
    node->output_count = old->output_count;
    node->attributes = old->attributes;
    for (int i = 0; i < old->attribute_count; i++) {
        if (strcmp(old->attributes[i].name, "layout") != 0)
            node->attributes[node->attribute_count++] = old->attributes[i];
    }
}

void write_dynamic_layer(quantizer *self, weighted_layer *layer)
{
    if (layer->kind == LAYER_EMBEDDING)
        write_int8_embedding(self, layer);
    else if (layer->kind == LAYER_LSTM)
        write_lstm(self, layer);
    else if (layer->kind == LAYER_LINEAR)
        write_product(self, layer, quantize_by_range(self, layer->input));
    else
        write_convolution(self, layer, quantize_by_range(self, layer->input));
}
