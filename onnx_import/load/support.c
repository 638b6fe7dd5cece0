/* What is checked before any weight is read: that wick has each operator and element type, and that
 * each node has the inputs and attribute types that its operator needs. */
#include <stdio.h>
#include <string.h>

#include "nn/names.h"
#include "onnx_import/load/loader.h"

typedef struct findings {
    arena *memory;
    LIST_OF(const char *) names;
    map seen;
} findings;

static void note(findings *found, const char *prefix, const char *name)
{
    const char *text = arena_format(found->memory, "%.100s%.200s", prefix, name);
    if (!text || names_find(&found->seen, text))
        return;
    const char **entry = arena_copy(found->memory, (const void *)&text, 1, sizeof text);
    if (entry && LIST_PUSH(&found->names, text))
        names_add(&found->seen, (const void *)entry);
}

static void check_element_type(findings *found, int64_t code)
{
    if (dtype_of_onnx_code(code) == WK_INFER_DTYPE)
        note(found, "the element type ", onnx_dtype_name(code));
}

static void check_declared(findings *found, value_list values)
{
    for (int i = 0; i < values.count; i++) {
        const WkOnnx__Type *type = values.items[i]->declared;
        const WkOnnx__TensorType *tensor = type ? type->tensor_type : NULL;
        if (tensor && tensor->elem_type != 0)
            check_element_type(found, tensor->elem_type);
        if (tensor && tensor->shape && tensor->shape->n_dims > WK_MAX_DIMS)
            note(found, "", "tensors of more than 8 dimensions");
        if (type && (type->sequence_type || type->map_type))
            note(found, type->map_type ? "map" : "sequence", " values");
        if (type && (type->optional_type || type->sparse_tensor_type))
            note(found, type->optional_type ? "optional" : "sparse", " values");
    }
}

static bool check_node(const import_node *node)
{
    int required = node->row->required_inputs;
    if (required == VARIADIC)
        required = node->inputs.count > 0 ? node->inputs.count : 1;
    for (int i = 0; i < required; i++) {
        if (i >= node->inputs.count || !node->inputs.items[i])
            return fail(WK_ERROR_FORMAT, "the %s node \"%s\" lacks input %d", node->type,
                        node->name, i);
    }
    for (int i = 0; i < node->attribute_count; i++) {
        if (!check_attribute_kind(node, &node->attributes[i]))
            return false;
    }
    return true;
}

/* These attributes name the element type of a result, unless they are 0. */
static void check_result_type(findings *found, const import_node *node)
{
    static const char *const names[] = {"to", "dtype", "output_dtype", "output_datatype"};
    for (int i = 0; i < COUNT_OF(names); i++) {
        const onnx_attribute *type = find_attribute(node, names[i]);
        if (type && type->kind == ONNX_ATTR_INT && type->integer != 0)
            check_element_type(found, type->integer);
    }
}

static void check_operator(findings *found, const import_node *node)
{
    if (node->row) {
        check_node(node);
        check_result_type(found, node);
        return;
    }
    operator_domain domain = domain_named(node->domain);
    const char *name = *node->domain
                           ? arena_format(found->memory, "%.99s.%.200s", node->domain, node->type)
                           : node->type;
    char opset[32];
    snprintf(opset, sizeof opset, " at opset %d", node->opset);
    if (domain == DOMAIN_ONNX && node->opset > WK_HIGHEST_OPSET)
        note(found, "", opset + strlen(" at "));
    else if (find_operator(domain, node->type, highest_opset(domain)))
        note(found, text_or_empty(name), opset);
    else
        note(found, "", text_or_empty(name));
}

bool check_support(loader *self)
{
    findings found = {.memory = self->memory};
    for (size_t i = 0; i < self->nodes.count && !failed(); i++)
        check_operator(&found, self->nodes.items[i]);
    for (size_t i = 0; i < self->constants.count; i++)
        check_element_type(&found, stored_element_type(self->constants.items[i]));
    check_declared(&found, self->graph->inputs);
    check_declared(&found, self->graph->outputs);
    self->program->info.unsupported =
        (wk_names){arena_copy(self->memory, (const void *)found.names.items, found.names.count,
                              sizeof(char *)),
                   (int64_t)found.names.count};
    memory_free((void *)found.names.items);
    map_free(&found.seen);
    return !failed();
}
