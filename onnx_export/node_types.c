/* Following dtypes from node to node, so that none gets one that its operator's schema forbids. */
#include <string.h>

#include "onnx_export/lowering.h"
#include "onnx_format/schema.h"

static const schema *schema_of(lowering *graph, const char *type)
{
    uint64_t key = hash_bytes(0, type, strlen(type));
    schema *known = map_get(&graph->schemas, key);
    if (known)
        return known;
    schema found = find_schema(type, graph->target->opset);
    known = arena_copy(graph->memory, &found, 1, sizeof found);
    return known && map_put(&graph->schemas, key, known) ? known : NULL;
}

/* WK_INFER_DTYPE where only a subgraph or an attribute of another name says. */
static wk_dtype dtype_of_output(const onnx_node *node, const schema *version, const formal *output)
{
    for (int i = 0; output->variable && i < node->input_count; i++) {
        const formal *input = formal_at(&version->inputs, i);
        if (input && node->inputs[i] && input->variable == output->variable)
            return node->inputs[i]->dtype;
    }
    const onnx_attribute *named =
        onnx_find_attribute(node->attributes, node->attribute_count, "to");
    named = named ? named : onnx_find_attribute(node->attributes, node->attribute_count, "dtype");
    if (named)
        return dtype_of_onnx_code(named->integer);
    return __builtin_popcountll(output->types) == 1
               ? dtype_of_onnx_code(__builtin_ctzll(output->types))
               : WK_INFER_DTYPE;
}

static void check_operand(export_call *call, const onnx_node *node, const formal *wanted,
                          const onnx_value *value)
{
    if (wanted && value && value->dtype != WK_INFER_DTYPE &&
        !(wanted->types >> onnx_dtype_code(value->dtype) & 1))
        refuse(call, "%s does not take or give %s", node->type, wk_dtype_name(value->dtype));
}

void follow_dtypes(export_call *call, const onnx_node *node)
{
    const schema *version = schema_of(call->lowering, node->type);
    for (int i = 0; version && i < node->input_count; i++)
        check_operand(call, node, formal_at(&version->inputs, i), node->inputs[i]);
    for (int i = 0; version && i < node->output_count; i++) {
        const formal *wanted = formal_at(&version->outputs, i);
        if (wanted)
            node->outputs[i]->dtype = dtype_of_output(node, version, wanted);
        check_operand(call, node, wanted, node->outputs[i]);
    }
}
