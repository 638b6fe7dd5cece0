/* Finding the layers of a graph, with their weights and biases, and those that are to be left. */
#include <math.h>
#include <string.h>

#include "onnx_format/axis_string.h"
#include "onnx_import/analyse/linear.h"
#include "onnx_import/analyse/weights.h"
#include "quantize/quantizer.h"

static bool is_weight(const onnx_value *value)
{
    return value && (notes_of(value)->is_learned || notes_of(value)->is_dequantized);
}

/* Whether a constant is a number for each of a result's last axis, or one for all. */
static bool is_row(quantizer *self, onnx_value *value, int highest_rank)
{
    const wk_tensor *x = notes_of(value)->is_constant ? constant_of(self, value) : NULL;
    return x && x->rank <= highest_rank && (x->rank == 0 || x->numel == x->sizes[x->rank - 1]);
}

/* Gemm ---------------------------------------------------------------------------------------- */

static onnx_value *scaled(quantizer *self, onnx_value *x, double factor, const wk_tensor *like,
                          onnx_value *output)
{
    wk_tensor *number = typed_scalar(factor, like->dtype);
    onnx_value *stored =
        failed() ? NULL : derived_value(self, &(onnx_value){.name = self->stem}, "_factor", number);
    return add_node(self, "Mul", VALUES(x, stored), NULL, output);
}

/* What a Gemm does beyond a linear layer goes to nodes of its own. */
static void simplify_gemm(quantizer *self, onnx_node *node)
{
    onnx_value *x = input_at(node, 0), *weight = input_at(node, 1), *bias = input_at(node, 2);
    double alpha = number_attribute(node, "alpha", 1), beta = number_attribute(node, "beta", 1);
    bool transposes = number_attribute(node, "transA", 0) != 0;
    if (!node_is(node, "Gemm") || !node->outputs[0] || !notes_of(weight)->is_learned ||
        (alpha == 1 && !transposes && (!bias || (beta == 1 && is_row(self, bias, 2))))) {
        keep(self, node);
        return;
    }
    const wk_tensor *like = constant_of(self, weight);
    if (!like)
        return;
    x = transposes ? add_node(self, "Transpose", VALUES(x), NULL, NULL) : x;
    int64_t transposes_weight = number_attribute(node, "transB", 0) != 0;
    onnx_value *y = add_node(self, "Gemm", VALUES(x, weight),
                             WITH(INT_ATTR("transB", transposes_weight)), NULL);
    inherit_name(y, node);
    bool adds = bias && beta != 0;
    y = scaled(self, y, alpha, like, adds ? NULL : node->outputs[0]);
    if (adds)
        add_node(self, "Add", VALUES(y, scaled(self, bias, beta, like, NULL)), NULL,
                 node->outputs[0]);
}

/* Layers -------------------------------------------------------------------------------------- */

static bool swaps_two_axes(const onnx_node *node)
{
    const onnx_attribute *order =
        onnx_find_attribute(node->attributes, node->attribute_count, "perm");
    return node_is(node, "Transpose") && (!order || (order->kind == ONNX_ATTR_INTS &&
                                                     order->count == 2 && order->integers[0] == 1));
}

/* Layers that share a matrix then lead to one constant, whichever way they read it. */
static void follow_to_matrix(weighted_layer *layer)
{
    for (const onnx_node *node; (node = layer->weight->producer); layer->weight = node->inputs[0]) {
        if (swaps_two_axes(node)) {
            layer->is_transposed ^= true;
            layer->channel_axis ^= 1;
        } else if (!node_is(node, "Identity")) {
            return;
        }
    }
}

/* A recurrent node may leave out its first. */
static onnx_value *first_result(const onnx_node *node)
{
    for (int i = 0; node && i < node->output_count; i++) {
        if (node->outputs[i])
            return node->outputs[i];
    }
    return NULL;
}

static onnx_value *first_weight(const onnx_node *node)
{
    for (int i = 0; i < node->input_count; i++) {
        if (is_weight(node->inputs[i]))
            return node->inputs[i];
    }
    return NULL;
}

/* Its weight is NULL if the node is no layer. */
static weighted_layer layer_of(onnx_node *node)
{
    static const char others[] = "Conv ConvTranspose Gemm MatMul Einsum GRU LSTM RNN Attention "
                                 "EmbedLayerNormalization FusedConv FusedGemm FusedMatMul";
    weighted_layer layer = {.kind = LAYER_OTHER,
                            .node = node,
                            .last = node,
                            .input = input_at(node, 0),
                            .output = first_result(node),
                            .bias = input_at(node, 2),
                            .weight = input_at(node, 1)};
    if (node_is(node, "Gather") && number_attribute(node, "axis", 0) == 0) {
        layer.kind = LAYER_EMBEDDING;
        layer.input = node->inputs[1];
        layer.weight = is_weight(node->inputs[0]) ? node->inputs[0] : NULL;
    } else if (node_is(node, "Gemm MatMul") && is_weight(layer.weight)) {
        layer.kind = LAYER_LINEAR;
        layer.channel_axis = number_attribute(node, "transB", 0) == 0;
    } else if (node_is(node, "Conv ConvTranspose") && is_weight(layer.weight)) {
        layer.channel_axis = node_is(node, "ConvTranspose");
        layer.kind = layer.channel_axis ? LAYER_TRANSPOSED_CONVOLUTION : LAYER_CONVOLUTION;
    } else if (node_is(node, "LSTM") && is_weight(layer.weight)) {
        layer.kind = LAYER_LSTM;
        layer.bias = NULL;
    } else {
        layer.weight =
            is_listed(node->type, strlen(node->type), others) ? first_weight(node) : NULL;
    }
    if (layer.weight && (layer.kind == LAYER_LINEAR || layer.kind == LAYER_EMBEDDING))
        follow_to_matrix(&layer);
    return layer;
}

/* ONNX Runtime has an integer form of this one alone. */
static bool is_usual_lstm(quantizer *self, const onnx_node *node)
{
    onnx_value *hidden = node->inputs[2];
    const wk_tensor *x = notes_of(hidden)->is_learned ? constant_of(self, hidden) : NULL;
    return x && x->rank == 3 && x->numel > 0 && x->dtype == WK_FLOAT32 &&
           number_attribute(node, "layout", 0) == 0 &&
           !onnx_find_attribute(node->attributes, node->attribute_count, "activations");
}

static bool format_has_form(quantizer *self, const weighted_layer *layer)
{
    wk_quantize_format format = self->options.format;
    switch (layer->kind) {
    case LAYER_CONVOLUTION:
        return format == WK_QUANTIZE_INT8 || format == WK_QUANTIZE_INT8_DYNAMIC;
    case LAYER_TRANSPOSED_CONVOLUTION:
        return format == WK_QUANTIZE_INT8;
    case LAYER_LSTM:
        return format == WK_QUANTIZE_INT8_DYNAMIC && is_usual_lstm(self, layer->node);
    default:
        return layer->kind != LAYER_OTHER;
    }
}

static const char *reason_to_leave(quantizer *self, const weighted_layer *layer)
{
    wk_quantize_format format = self->options.format;
    bool is_int4 = format == WK_QUANTIZE_INT4 || format == WK_QUANTIZE_INT4_STANDARD;
    bool has_matrix = layer->kind == LAYER_LINEAR || layer->kind == LAYER_EMBEDDING;
    const wk_tensor *weight = layer->weight->constant;
    if (notes_of(layer->weight)->is_dequantized)
        return "it is quantized already";
    if (names_adapter(layer->weight->name))
        return "it is an adapter";
    if (!format_has_form(self, layer))
        return node_is(layer->node, "Gemm MatMul") ? "its weight is its first operand"
                                                   : "this format has no such operator";
    if (weight->dtype != WK_FLOAT32 && !(is_int4 && weight->dtype == WK_FLOAT16))
        return arena_format(self->memory,
                            "its weight is %s; convert the model to float32 with wk_module_to",
                            wk_dtype_name(weight->dtype));
    if (weight->numel == 0 || (has_matrix ? weight->rank != 2 : weight->rank < 3))
        return arena_format(self->memory, "its weight has the shape %s", SHAPE_TEXT(weight));
    return layer->bias && !notes_of(layer->bias)->is_constant ? "its bias is not constant" : NULL;
}

static void find_added_bias(quantizer *self, weighted_layer *layer)
{
    onnx_node *add = notes_of(layer->output)->reader;
    if (!node_is(layer->node, "MatMul") || !node_is(add, "Add") || !add->outputs[0])
        return;
    onnx_value *bias = add->inputs[add->inputs[0] == layer->output];
    if (!notes_of(bias)->is_dequantized && is_row(self, bias, 1) &&
        bias->constant->numel == layer->weight->constant->sizes[layer->channel_axis]) {
        layer->bias = bias;
        layer->last = add;
        layer->output = add->outputs[0];
    }
}

/* The "fc" in "fc.weight", or NULL for a name of another form. */
static const char *stem_of(quantizer *self, const onnx_value *value)
{
    size_t length = value ? layer_name_length(value->name) : 0;
    return length ? arena_format(self->memory, "%.*s", (int)length, value->name) : NULL;
}

/* As the importer names a child, but a weight that another layer reads too does not count. */
static const char *name_of(quantizer *self, const weighted_layer *layer)
{
    const char *name = recorded_module_path(self->memory, layer->node);
    if ((!name || !*name) && notes_of(layer->weight)->reader_count == 1)
        name = stem_of(self, layer->weight);
    name = name && *name ? name : stem_of(self, layer->bias);
    return name ? name : layer->node->name ? layer->node->name : layer->weight->name;
}

static void add_if_layer(quantizer *self, onnx_node *node)
{
    if (!first_result(node) || notes_of(first_result(node))->is_constant)
        return;
    weighted_layer found = layer_of(node);
    if (!found.weight)
        return;
    bool is_float = !notes_of(found.weight)->is_dequantized;
    const wk_tensor *weight = is_float ? constant_of(self, found.weight) : NULL;
    wk_quantized_layer report = {.type = node->type,
                                 .weight_count = weight ? weight->numel : 0,
                                 .left_because = failed() ? NULL : reason_to_leave(self, &found),
                                 .weight_error = NAN,
                                 .error = NAN};
    if (!failed() && !report.left_because)
        find_added_bias(self, &found);
    report.name = name_of(self, &found);
    found.report = arena_copy(self->memory, &report, 1, sizeof report);
    weighted_layer *layer = arena_copy(self->memory, &found, 1, sizeof found);
    if (!failed() && LIST_PUSH(&self->layers, layer))
        notes_of(first_result(node))->layer = notes_of(layer->output)->layer = layer;
}

weighted_layer *layer_at(const onnx_node *node)
{
    const value_notes *notes = first_result(node) ? notes_of(first_result(node)) : NULL;
    return notes && notes->layer && !notes->layer->report->left_because ? notes->layer : NULL;
}

wk_tensor *channels_first(const weighted_layer *layer)
{
    return wk_transpose(layer->weight->constant, 0, layer->channel_axis);
}

wk_tensor *bias_vector(const weighted_layer *layer)
{
    wk_tensor *bias = wk_reshape(layer->bias->constant, WK_DIMS(-1));
    int64_t channels = layer->weight->constant->sizes[layer->channel_axis];
    return layer->kind == LAYER_LINEAR ? wk_expand(bias, WK_DIMS(channels)) : bias;
}

void add_bias(quantizer *self, const weighted_layer *layer, onnx_value *y, onnx_value *bias)
{
    if (bias && add_node(self, "Add", VALUES(y, bias), NULL, layer->output) &&
        layer->last != layer->node)
        inherit_name(layer->output, layer->last);
}

/* What is left -------------------------------------------------------------------------------- */

static bool names_layer(quantizer *self, const char *pattern, const weighted_layer *layer)
{
    const char *names[] = {layer->report->name,
                           layer->node->name,
                           layer->last->name,
                           layer->weight->name,
                           layer->bias ? layer->bias->name : NULL,
                           recorded_module_path(self->memory, layer->node)};
    for (int i = 0; i < COUNT_OF(names); i++) {
        if (matches_name(pattern, names[i]))
            return true;
    }
    return matches_scope(pattern, layer->node->name);
}

static bool skip_named_layers(quantizer *self)
{
    int count;
    const tensor_spec *patterns =
        parse_name_list(self->memory, self->options.skip, "layer", &count);
    for (int i = 0; patterns && i < count; i++) {
        bool found = false;
        for (size_t j = 0; j < self->layers.count; j++) {
            if (names_layer(self, patterns[i].name, self->layers.items[j])) {
                self->layers.items[j]->report->left_because = "it was named to be skipped";
                found = true;
            }
        }
        if (!found)
            return fail(WK_ERROR_ARGUMENT,
                        "cannot skip \"%s\": no layer has such a name; the first is \"%s\"",
                        patterns[i].name, self->layers.items[0]->report->name);
    }
    return !failed();
}

bool count_layers_to_do(quantizer *self)
{
    self->layers_to_do = 0;
    bool suits_static = false;
    for (size_t i = 0; i < self->layers.count; i++) {
        const weighted_layer *layer = self->layers.items[i];
        self->layers_to_do += !layer->report->left_because;
        suits_static |= node_is(layer->node, "Conv ConvTranspose") && !format_has_form(self, layer);
    }
    const wk_quantized_layer *first = self->layers.items[0]->report;
    return self->layers_to_do > 0 || fail(WK_ERROR_UNSUPPORTED,
                                          "no layer is left to quantize: the first, the %s \"%s\", "
                                          "stays as it is because %s%s",
                                          first->type, first->name, first->left_because,
                                          suits_static ? "; for convolutions, use int8" : "");
}

static bool check_weights(quantizer *self)
{
    for (size_t i = 0; i < self->layers.count && !failed(); i++) {
        const weighted_layer *layer = self->layers.items[i];
        onnx_value *second = layer->kind == LAYER_LSTM ? layer->node->inputs[2] : layer->bias;
        if (!layer->report->left_because &&
            !(is_all_finite(layer->weight->constant) &&
              (!second || is_all_finite(constant_of(self, second)))))
            record_error(WK_ERROR_ARGUMENT, "the layer \"%s\" has weights that are not finite",
                         layer->report->name);
    }
    return !failed();
}

bool find_layers(quantizer *self)
{
    if (!rewrite_nodes(self, simplify_gemm) || !visit_nodes(self, self->graph, add_if_layer, false))
        return false;
    if (self->layers.count == 0)
        return fail(
            WK_ERROR_UNSUPPORTED, "the model %s",
            self->has_integer_nodes
                ? "is quantized already; start from its floating original"
                : "has no convolution, linear layer or embedding whose weight is a parameter");
    return skip_named_layers(self) && count_layers_to_do(self) && check_weights(self);
}
