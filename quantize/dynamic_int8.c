/* Layers that quantize their data at each call, in the nodes that ONNX Runtime fuses. */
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
    const byte_weight *weight = byte_weight_of(self, layer, (weight_form){.axis = 0});
    if (!weight)
        return;
    wk_tensor *middle = typed_scalar(-INT8_MIN, WK_UINT8);
    int rank = layer->weight->constant->rank - 1; /* of one sample of the result */
    onnx_value *levels = derived_value(self, layer->weight, "_quantized",
                                       wk_to(wk_add(weight->levels->constant, middle), WK_UINT8));
    onnx_value *zero_point = derived_value(self, layer->weight, "_zero_point", middle);
    onnx_value *scales = derived_value(self, layer->weight, "_scale",
                                       along_channels(weight->scales->constant, rank, 0));
    onnx_value *bias = layer->bias ? derived_value(self, layer->bias, "",
                                                   along_channels(bias_vector(layer), rank, 0))
                                   : NULL;
    onnx_value *sums = add_node(self, "ConvInteger",
                                VALUES(x->levels, levels, x->zero_point, zero_point), NULL, NULL);
    if (!sums)
        return;
    sums->producer->attributes = layer->node->attributes;
    sums->producer->attribute_count = layer->node->attribute_count;
    scale_sums(self, layer, sums, scales, bias);
}

void write_dynamic_layer(quantizer *self, weighted_layer *layer)
{
    if (layer->kind == LAYER_EMBEDDING)
        write_int8_embedding(self, layer);
    else if (layer->kind == LAYER_LINEAR)
        write_product(self, layer, quantize_by_range(self, layer->input));
    else
        write_convolution(self, layer, quantize_by_range(self, layer->input));
}
