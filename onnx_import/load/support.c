/* What is checked before any weight is read: that wick has each operator and element type, and that
 * each node has the inputs and attribute types that its operator needs. */
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "nn/names.h"
#include "onnx_import/load/loader.h"

enum {
    NOTE_SIZE = 512
};

typedef struct findings {
    arena *memory;
    LIST_OF(const char *) names;
    map seen;
} findings;

static void note(findings *found, const char *format, ...) WK_PRINTF_LIKE(2, 3);

static void note(findings *found, const char *format, ...)
{
    char line[NOTE_SIZE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    const char *text = arena_format(found->memory, "%s", line);
    if (!text || names_find(&found->seen, text))
        return;
    const char **entry = arena_copy(found->memory, (const void *)&text, 1, sizeof text);
    if (entry && LIST_PUSH(&found->names, text))
        names_add(&found->seen, (const void *)entry);
}

static void check_element_type(findings *found, int64_t code)
{
    if (dtype_of_onnx_code(code) == WK_INFER_DTYPE)
        note(found, "the element type %s", onnx_dtype_name(code));
}

static void check_declared(findings *found, value_list values)
{
    for (int i = 0; i < values.count; i++) {
        const WkOnnx__Type *type = values.items[i]->declared;
        const WkOnnx__TensorType *tensor = type ? type->tensor_type : NULL;
        if (tensor && tensor->elem_type != 0)
            check_element_type(found, tensor->elem_type);
        if (tensor && tensor->shape && tensor->shape->n_dims > WK_MAX_DIMS)
            note(found, "tensors of more than 8 dimensions");
        if (type && (type->sequence_type || type->map_type))
            note(found, "%s inputs or outputs", type->map_type ? "map" : "sequence");
        if (type && (type->optional_type || type->sparse_tensor_type))
            note(found, "%s inputs or outputs", type->optional_type ? "optional" : "sparse");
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
    for (int i = 0; !*node->domain && i < node->attribute_count; i++) {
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
        if (type && type->kind == ONNX_ATTR_INT && type->integer != 0 &&
            !(is_nibble_type(type->integer) && is_type(node, "QuantizeLinear")))
            check_element_type(found, type->integer);
    }
    for (int i = 0; i < node->attribute_count; i++) {
        const WkOnnx__Attribute *stored = node->attributes[i].message;
        if (stored && stored->tensor)
            check_element_type(found, stored->tensor->data_type);
    }
}

/* Only the readers in the set `allowed` know that the bytes which they get stand for 4 bits. */
static void check_nibbles(findings *found, value_list values, unsigned allowed, const char *reader)
{
    for (int i = 0; i < values.count; i++) {
        const import_value *value = values.items[i];
        int64_t code = value && value->source ? stored_element_type(value) : 0;
        if (is_nibble_type(code) && !is_in_set(allowed, i))
            note(found, "%.200s of the element type %s", reader, onnx_dtype_name(code));
    }
}

static void check_parts_are_known(findings *found, const import_node *node, const char *name)
{
    const onnx_operator *row = node->row;
    for (int i = 0; i < node->attribute_count; i++) {
        if (!knows_attribute(row, node->attributes[i].name))
            note(found, "%s with the attribute %.100s", name, node->attributes[i].name);
    }
    for (int i = row->required_inputs + row->optional_inputs;
         row->required_inputs != VARIADIC && i < node->inputs.count; i++) {
        if (node->inputs.items[i]) {
            note(found, "%s with input %d", name, i);
            break;
        }
    }
}

static void check_operator(findings *found, const import_node *node)
{
    char name[NOTE_SIZE / 2];
    snprintf(name, sizeof name, "%.99s%s%.150s", node->domain, *node->domain ? "." : "",
             node->type);
    operator_domain domain = domain_named(node->domain);
    if (node->row) {
        check_node(node);
        check_result_type(found, node);
        check_nibbles(found, node->inputs, node->row->nibbles, name);
        for (int i = 0; i < node->attribute_count; i++) {
            if (subgraph_at(node, i))
                check_nibbles(found, subgraph_at(node, i)->outputs, 0, "an output");
        }
        if (domain != DOMAIN_ONNX)
            check_parts_are_known(found, node, name);
    } else if (domain == DOMAIN_ONNX && node->opset > WK_HIGHEST_OPSET) {
        note(found, "opset %d", node->opset);
    } else if (find_operator(domain, node->type, highest_opset(domain))) {
        note(found, "%s at opset %d", name, node->opset);
    } else {
        note(found, "%s", name);
    }
}

bool check_support(loader *self)
{
    findings found = {.memory = self->memory};
    for (size_t i = 0; i < self->nodes.count && !failed(); i++)
        check_operator(&found, self->nodes.items[i]);
    for (size_t i = 0; i < self->constants.count; i++) {
        int64_t code = stored_element_type(self->constants.items[i]);
        if (!is_nibble_type(code))
            check_element_type(&found, code);
    }
    check_nibbles(&found, self->graph->outputs, 0, "an output");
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
