/* Finding linear layers: products of the data with a matrix that is a parameter or quantized. */
#include "onnx_import/analyse/linear.h"

#include <math.h>
#include <string.h>

#include "onnx_import/analyse/weights.h"

enum {
    MOST_STEPS = 8 /* from a constant to the weight that is made from it */
};

static bool is_fused(const import_node *node, const char *types)
{
    return node && node->row && domain_named(node->domain) == DOMAIN_MICROSOFT &&
           is_listed(node->type, strlen(node->type), types);
}

static import_value *input_at(const import_node *node, int index)
{
    return node && index < node->inputs.count ? node->inputs.items[index] : NULL;
}

static import_node *producer_at(const import_node *node, int index)
{
    return input_at(node, index) ? input_at(node, index)->producer : NULL;
}

/* Of a scale, which may be another's that was rearranged. */
static wk_dtype dtype_at(const import_node *node, int index)
{
    for (int steps = 0; steps < MOST_STEPS; steps++, index = 0) {
        const import_node *producer = producer_at(node, index);
        if (is_type(producer, "Cast"))
            return dtype_attribute(&(import_call){.node = producer}, "to", WK_FLOAT32);
        if (!is_among(producer, "Identity Transpose Reshape Flatten Squeeze Unsqueeze Slice Split"))
            break;
        node = producer;
    }
    const import_value *value = constant_behind(input_at(node, index));
    return value ? value->constant->dtype : WK_INFER_DTYPE;
}

/* The weight ---------------------------------------------------------------------------------- */

/* Runs a node that gives views of `x`, and whose other inputs are constants. */
static wk_tensor *view_through(const import_value *result, wk_tensor *x)
{
    const import_node *node = result->producer;
    wk_tensor *inputs[OPERATOR_SLOTS] = {x}, *outputs[OPERATOR_SLOTS] = {0};
    if (node->inputs.count > OPERATOR_SLOTS || node->outputs.count > OPERATOR_SLOTS)
        return NULL;
    for (int i = 1; i < node->inputs.count; i++) {
        const import_value *constant = constant_behind(input_at(node, i));
        if (input_at(node, i) && !constant)
            return NULL;
        inputs[i] = constant ? constant->constant : NULL;
    }
    node->row->run(&(import_call){node->row, node, .opset = node->opset, .inputs = inputs,
                                  .outputs = outputs, .input_count = node->inputs.count,
                                  .output_count = node->outputs.count});
    for (int i = 0; i < node->outputs.count && !failed(); i++) {
        if (node->outputs.items[i] == result)
            return outputs[i];
    }
    return NULL;
}

/* A view of the layer's source in the shape of `value`, or NULL. It computes no element. */
static wk_tensor *follow_weight(import_linear *layer, import_value *value, int steps)
{
    if (value && value->constant) {
        layer->source = value;
        layer->dtype = value->constant->dtype;
        return value->constant;
    }
    const import_node *node = value && steps < MOST_STEPS ? value->producer : NULL;
    wk_tensor *x = node && node->row ? follow_weight(layer, input_at(node, 0), steps + 1) : NULL;
    if (!x || is_type(node, "Identity"))
        return x;
    if (is_among(node, "Transpose Slice Split"))
        return view_through(value, x);
    import_call call = {.node = node};
    if (is_type(node, "Cast")) {
        layer->dtype = dtype_attribute(&call, "to", WK_FLOAT32);
        layer->is_plain &= is_floating(layer->dtype);
        return x;
    }
    layer->is_plain = false;
    if (is_type(node, "Reshape") && x->contiguous)
        return view_through(value, x);
    if (strcmp(node->type, "DequantizeLinear") == 0) {
        int64_t type = int_attribute(&call, "output_dtype", 0);
        layer->dtype = type ? dtype_of_onnx_code(type) : dtype_at(node, 1);
        return x;
    }
    bool scales = is_among(node, "Mul Sub") && input_at(node, 1)->is_quantized;
    return scales || strcmp(node->type, "QuantizeLinear") == 0 ? x : NULL;
}

/* Whether the matrix `view` is a block of `whole`, and which. */
static bool find_block(const wk_tensor *whole, const wk_tensor *view, weight_block *block)
{
    if (whole->rank != 2 || view->storage != whole->storage)
        return false;
    int64_t width = whole->sizes[1], offset = view->offset - whole->offset;
    for (int turned = 0; turned < 2; turned++) {
        int64_t rows = view->sizes[turned], columns = view->sizes[!turned];
        if ((rows == 1 || view->strides[turned] == width) &&
            (columns == 1 || view->strides[!turned] == 1) && offset % width + columns <= width) {
            *block = (weight_block){
                {offset / width, offset % width}, {rows, columns}, block->is_transposed != turned};
            return true;
        }
    }
    return false;
}

static bool describe_weight(import_linear *layer)
{
    const wk_tensor *view = follow_weight(layer, input_at(layer->product, 1), 0);
    if (!view || view->rank != 2 || view->numel == 0)
        return false;
    const wk_tensor *whole = layer->source->constant;
    layer->block = (weight_block){{0}, {view->sizes[0], view->sizes[1]}, !layer->takes_rows};
    layer->is_plain =
        layer->is_plain && layer->source->is_parameter && find_block(whole, view, &layer->block);
    memcpy(layer->source_sizes, whole->sizes, sizeof layer->source_sizes);
    return layer->source->is_parameter || !is_floating(whole->dtype);
}

/* The forms of a layer ------------------------------------------------------------------------ */

static bool is_floating_product(import_linear *layer)
{
    import_call call = {.node = layer->product};
    if (!is_type(call.node, "MatMul")) {
        if (int_attribute(&call, "transA", 0) || int_attribute(&call, "transBatchA", 0))
            return false;
        layer->takes_rows = int_attribute(&call, "transB", 0);
        layer->gain = real_attribute(&call, "alpha", 1);
    }
    layer->is_plain = true;
    return isnormal(layer->gain) && describe_weight(layer);
}

static bool is_packed_product(import_linear *layer)
{
    import_call call = {.node = layer->product};
    int64_t rows = int_attribute(&call, "N", 0), depth = int_attribute(&call, "K", 0);
    layer->block = (weight_block){.sizes = {rows, depth}};
    layer->source = (import_value *)constant_behind(input_at(call.node, 1));
    layer->dtype = dtype_at(call.node, 2);
    return layer->source && rows > 0 && depth > 0;
}

/* `scale` is that of the data, and shows that the result is brought back to its units. */
static bool is_integer_product(import_linear *layer, const import_node *scale)
{
    if (scale) {
        if (!is_type(scale, "DynamicQuantizeLinear") || scale != producer_at(layer->product, 0))
            return false;
        layer->data = input_at(scale, 0);
    }
    bool has_weight = describe_weight(layer);
    layer->dtype = WK_FLOAT32;
    return has_weight;
}

/* Mul(Cast(MatMulInteger(levels, weight)), Mul(scale, weight's scale)), in any order. */
static bool is_rescaled_product(import_linear *layer)
{
    int side = !is_type(producer_at(layer->last, 0), "Cast");
    const import_node *cast = producer_at(layer->last, side);
    const import_node *scales = producer_at(layer->last, !side);
    layer->product = producer_at(cast, 0);
    if (!is_type(cast, "Cast") || !is_type(scales, "Mul") ||
        !is_type(layer->product, "MatMulInteger"))
        return false;
    const import_node *scale = producer_at(scales, !input_at(scales, 0)->varies);
    return scale && is_integer_product(layer, scale);
}

bool names_adapter(const char *weight)
{
    return strstr(weight, "lora_A") || strstr(weight, "lora_B");
}

static bool is_linear(import_linear *layer)
{
    const import_node *node = layer->last;
    if (is_among(node, "Gemm MatMul") || is_fused(node, "FusedMatMul"))
        return is_floating_product(layer);
    if (is_fused(node, "MatMulNBits"))
        return is_packed_product(layer);
    if (is_fused(node, "DynamicQuantizeMatMul"))
        return is_integer_product(layer, NULL);
    if (is_fused(node, "MatMulIntegerToFloat"))
        return producer_at(node, 2) && is_integer_product(layer, producer_at(node, 2));
    return is_type(node, "Mul") && is_rescaled_product(layer);
}

/* A node that is wrong is reported when it runs. */
static void look_at(loader *self, import_node *node)
{
    import_linear layer = {
        .product = node, .last = node, .data = input_at(node, 0), .gain = 1, .own_member = -1};
    wk_scope *scope = wk_scope_open();
    errors_mute();
    bool found = is_linear(&layer) && !failed() && !names_adapter(layer.source->name) &&
                 layer.data && layer.data->varies && layer.dtype != WK_INFER_DTYPE &&
                 is_floating(layer.dtype);
    errors_unmute(wk_error() != WK_ERROR_MEMORY);
    wk_scope_close(scope);
    if (!found || layer.product->linear)
        return;
    node->linear = layer.product->linear = arena_copy(self->memory, &layer, 1, sizeof layer);
    for (int i = 0; node != layer.product && i < 2; i++)
        producer_at(node, i)->linear = node->linear;
}

bool find_linear_layers(loader *self)
{
    for (size_t i = 0; i < self->nodes.count && !failed(); i++) {
        import_node *node = self->nodes.items[i];
        if (node->varies && node->row && node->outputs.count == 1 && node->outputs.items[0] &&
            node->inputs.count > 1 && !has_subgraph(node))
            look_at(self, node);
    }
    return !failed();
}
