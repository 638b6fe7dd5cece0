/* Weights in 8 bits, on a symmetric grid for each channel. */
#include <math.h>

#include "quantize/quantizer.h"
#include "trace/trace_graph.h"

/* The largest step count of a bias. The sum of the products takes the other half of an int32. */
#define BIAS_LIMIT 0x1p30

/* For a weight that is all zeros: fine enough for its bias, and with room to learn. */
#define SCALE_OF_ZEROS 0x1p-14

wk_tensor *along_channels(wk_tensor *factors, int rank, int axis)
{
    for (int later = axis + 1; factors && factors->rank > 0 && later < rank; later++)
        factors = wk_unsqueeze(factors, -1);
    return factors;
}

/* A channel of zeros takes the others' scale. A bias is counted in steps of the data's scale times
 * the weight's, so a large one makes the latter coarser. */
static wk_tensor *scales_for(wk_tensor *weight, int axis, wk_tensor *bias, double data_scale)
{
    wk_dims others = {0};
    for (int d = 0; d < weight->rank; d++) {
        if (d != axis)
            others = dims_with(others, others.count, d);
    }
    wk_tensor *reach =
        wk_maximum(wk_amax(weight, others, false), wk_neg(wk_amin(weight, others, false)));
    wk_tensor *scales = wk_div(reach, wk_scalar(INT8_MAX));
    double largest = wk_item(wk_max(scales));
    scales = wk_masked_fill(scales, wk_lt(scales, wk_scalar(LEAST_SCALE)),
                            largest < LEAST_SCALE ? SCALE_OF_ZEROS : largest);
    if (!bias)
        return scales;
    bias = axis == NO_AXIS ? wk_max(wk_abs(bias)) : wk_abs(bias);
    return wk_maximum(scales, wk_div(bias, wk_scalar(data_scale * BIAS_LIMIT)));
}

static byte_weight *round_weight(quantizer *self, const weighted_layer *layer, wk_tensor *weight,
                                 wk_tensor *scales, weight_form form)
{
    wk_tensor *steps = along_channels(scales, weight->rank, form.axis);
    wk_tensor *levels = wk_round_(wk_div(weight, steps));
    wk_tensor *zero_points = form.is_unsigned ? typed_scalar(-INT8_MIN, WK_UINT8)
                                              : wk_to(wk_zeros_like(scales, NULL), WK_INT8);
    wk_tensor *stored =
        wk_type_as(form.is_unsigned ? wk_add(levels, zero_points) : levels, zero_points);
    const char *ending = layer->is_transposed ? "_transposed_quantized" : "_quantized";
    byte_weight made = {.is_transposed = form.is_transposed, .axis = form.axis};
    made.levels = derived_value(self, layer->weight, ending, stored);
    made.scales = derived_value(self, layer->weight, "_scale", scales);
    made.zero_points = derived_value(self, layer->weight, "_zero_point", zero_points);
    made.error = relative_norm(wk_sub_(wk_mul_(levels, steps), weight), weight);
    note_master(self, made.levels, weight);
    return failed() ? NULL : arena_copy(self->memory, &made, 1, sizeof made);
}

const byte_weight *byte_weight_of(quantizer *self, const weighted_layer *layer, weight_form form)
{
    wk_tensor *weight =
        form.is_transposed ? wk_t(layer->weight->constant) : layer->weight->constant;
    wk_tensor *scales = weight ? scales_for(weight, form.axis, form.bias, form.data_scale) : NULL;
    if (!scales)
        return NULL;
    byte_weight **kept = &notes_of(layer->weight)->bytes;
    while (*kept && !((*kept)->is_transposed == form.is_transposed && (*kept)->axis == form.axis &&
                      tensors_identical((*kept)->scales->constant, scales)))
        kept = &(*kept)->next;
    if (!*kept)
        *kept = round_weight(self, layer, weight, scales, form);
    if (*kept)
        layer->report->weight_error = (*kept)->error;
    return *kept;
}

void note_master(quantizer *self, const onnx_value *levels, wk_tensor *exact)
{
    if (self->options.trainable && !failed() &&
        !LIST_PUSH(&self->masters, (master){levels, {.tensor = arena_retain(self->memory, exact)}}))
        return;
}

/* Only the rows that are picked are dequantized, so the scales go with the columns. */
void write_int8_embedding(quantizer *self, weighted_layer *layer)
{
    bool has_axis = self->export.opset >= FIRST_OPSET_WITH_AXES;
    const byte_weight *table = byte_weight_of(
        self, layer, (weight_form){layer->is_transposed, .axis = has_axis ? 1 : NO_AXIS});
    if (!table)
        return;
    onnx_value *rows = add_node(self, "Gather", VALUES(table->levels, layer->input), NULL, NULL);
    inherit_name(rows, layer->node);
    add_node(self, "DequantizeLinear", VALUES(rows, table->scales, table->zero_points),
             has_axis ? WITH(INT_ATTR("axis", -1)) : NULL, layer->output);
}
