#include "onnx_import/run/conversion.h"

#include <stddef.h>
#include <stdio.h>
#include <string.h>

#include "nn/module.h"
#include "onnx_import/load/loader.h"

wk_dtype converted_dtype(const import_state *state)
{
    if (!state->is_in_module)
        return WK_INFER_DTYPE;
    const void *module = (const char *)state - offsetof(wk_module, state);
    return ((const wk_module *)module)->converted_to;
}

static bool is_known_floating(wk_dtype dtype)
{
    return dtype != WK_INFER_DTYPE && is_floating(dtype);
}

wk_dtype widened_to(wk_dtype named, wk_dtype converted)
{
    return is_known_floating(named) && wk_dtype_size(converted) > wk_dtype_size(named) ? converted
                                                                                       : named;
}

#define FLOAT32_BY_DEFAULT                                                                \
    "ConstantOfShape RandomNormal RandomUniform HannWindow HammingWindow BlackmanWindow " \
    "MelWeightMatrix"

/* The first Cast names its dtype in words. */
static wk_dtype dtype_in(const onnx_attribute *attribute)
{
    if (attribute->kind == ONNX_ATTR_TENSOR && attribute->tensor)
        return attribute->tensor->dtype;
    if (attribute->kind == ONNX_ATTR_STRING)
        return strcmp(attribute->string, "FLOAT16") == 0  ? WK_FLOAT16
               : strcmp(attribute->string, "FLOAT") == 0  ? WK_FLOAT32
               : strcmp(attribute->string, "DOUBLE") == 0 ? WK_FLOAT64
                                                          : WK_INFER_DTYPE;
    return attribute->kind == ONNX_ATTR_INT ? dtype_of_onnx_code(attribute->integer)
                                            : WK_INFER_DTYPE;
}

/* WK_INFER_DTYPE if its result follows an input. */
static wk_dtype named_dtype(const import_node *node)
{
    static const char *const names[] = {"to", "dtype", "output_datatype", "value"};
    if (!is_among(node,
                  "Cast EyeLike Bernoulli RandomNormalLike RandomUniformLike " FLOAT32_BY_DEFAULT))
        return WK_INFER_DTYPE;
    for (int i = 0; i < COUNT_OF(names); i++) {
        const onnx_attribute *attribute = find_attribute(node, names[i]);
        if (attribute)
            return dtype_in(attribute);
    }
    return is_among(node, FLOAT32_BY_DEFAULT) ? WK_FLOAT32 : WK_INFER_DTYPE;
}

bool is_widened(const import_node *node, wk_dtype converted)
{
    wk_dtype named = converted == WK_INFER_DTYPE ? WK_INFER_DTYPE : named_dtype(node);
    return widened_to(named, converted) != named;
}

/* The first node whose floating result does not have the dtype `converted`, or NULL. */
static const import_node *find_unconverted(const import_graph *graph, wk_dtype converted)
{
    const import_node *found = NULL;
    for (int n = 0; graph && !found && n < graph->node_count; n++) {
        const import_node *node = graph->nodes[n];
        wk_dtype named = named_dtype(node);
        if (is_known_floating(named) && widened_to(named, converted) != converted)
            return node;
        if (node->child_index >= 0)
            found = find_unconverted(node->child->unit.graph, converted);
        for (int i = 0; !found && i < node->attribute_count; i++)
            found = find_unconverted(subgraph_at(node, i), converted);
    }
    return found;
}

void explain_conversion(const import_state *state)
{
    wk_dtype converted = converted_dtype(state);
    const import_node *node = find_unconverted(state->unit->graph, converted);
    if (!node)
        return;
    const char *named = wk_dtype_name(named_dtype(node)), *wanted = wk_dtype_name(converted);
    char *message = this_thread.error_message;
    snprintf(message + strlen(message), ERROR_MESSAGE_SIZE - strlen(message),
             "; wk_module_to made the weights %s, but nodes such as the %s \"%.100s\" still give "
             "%s, whose precision they may need. Leave the import in %s, or convert the original "
             "model to %s and export that",
             wanted, node->type, node->name, named, named, wanted);
}
