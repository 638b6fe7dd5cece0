/* Which constants belong to quantization. They never train: runtimes rely on how scales relate, as
 * that a bias's is the product of the data's and the weight's, and a step may make one negative. */
#include "onnx_import/analyse/master_weights.h"
#include "onnx_import/analyse/weights.h"

/* Whether `value` is integer levels as floats, perhaps less a zero point, that await a scale. */
static bool is_unscaled(const import_value *value)
{
    const import_node *node = value->producer;
    node = is_type(node, "Sub") ? node->inputs.items[0]->producer : node;
    if (is_type(node, "Cast"))
        return is_quantized_weight(node->inputs.items[0]);
    const import_value *scale = is_type(node, "DequantizeLinear") ? node->inputs.items[1] : NULL;
    return is_floating_constant(scale) && scale->constant->numel == 1 &&
           wk_item(scale->constant) == 1;
}

static bool is_dynamic_scale(const import_value *value)
{
    const import_node *node = value->producer;
    return is_type(node, "DynamicQuantizeLinear") && node->outputs.count > 1 &&
           node->outputs.items[1] == value;
}

static bool is_quantized_input(const import_node *node, int index)
{
    const onnx_operator *row = node->row;
    if (row->quantized)
        return is_in_set(row->quantized, index);
    if (is_among(node, "Mul Sub") && index < 2) {
        const import_value *other = node->inputs.items[1 - index];
        if (other && (is_dynamic_scale(other) || (!node->varies && is_unscaled(other))))
            return true;
    }
    const import_value *result = node->outputs.count ? node->outputs.items[0] : NULL;
    return !node->varies && result && result->is_quantized &&
           is_in_set(row->passes_on | row->operands, index);
}

/* Below this opset, an export would widen the levels. */
static int opset_for_levels(const import_node *node)
{
    enum {
        FIRST_WITH_BLOCKS = 21 /* and with 4 and 16 bits */
    };
    const import_value *levels =
        is_type(node, "DequantizeLinear") ? as_stored(node->inputs.items[0]) : NULL;
    if (!levels || !levels->source || !levels->source->message)
        return 0;
    int64_t type = stored_element_type(levels);
    const onnx_attribute *block = find_attribute(node, "block_size");
    bool is_new = (block && block->integer > 0) || is_nibble_type(type) ||
                  type == onnx_dtype_code(WK_INT16) || type == onnx_dtype_code(WK_UINT16);
    return is_new ? FIRST_WITH_BLOCKS : 0;
}

void find_quantization(const loader *self)
{
    for (size_t i = self->nodes.count; i-- > 0;) {
        const import_node *node = self->nodes.items[i];
        self->program->quantizes_data |= node->varies && is_type(node, "DequantizeLinear");
        if (opset_for_levels(node))
            self->program->opsets.preferred = opset_for_levels(node);
        for (int j = 0; node->row && j < node->inputs.count; j++) {
            if (node->inputs.items[j] && is_quantized_input(node, j))
                node->inputs.items[j]->is_quantized = true;
        }
    }
}
