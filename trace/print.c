#include "libtensor/base/text.h"
#include "libtensor/dispatch/transfer.h"
#include "trace/trace_graph.h"

enum {
    SHOWN_DIGITS = 7,
    INDENT = 2
};

static void append_use(text_builder *text, const trace_value *value)
{
    const wk_tensor *constant = value && !value->producer ? value->constant : NULL;
    if (!value)
        text_append(text, "none");
    else if (value->name)
        text_append_masked(text, "\"%s\"", value->name);
    else if (constant && constant->rank == 0 && !is_hollow(constant))
        text_append_number(text, read_real(constant, 0), SHOWN_DIGITS);
    else if (constant)
        text_append(text, "constant %s%s", wk_dtype_name(value->dtype), DIMS_TEXT(value->shape));
    else
        text_append(text, "%%%d", value->index);
}

/* A dynamic size is shown as what it was in the traced call, with a question mark. */
static void append_extent(text_builder *text, extent size)
{
    text_append(text, "%" PRId64 "%s", size.concrete, is_fixed(size) ? "" : "?");
}

static void append_extents(text_builder *text, extents sizes)
{
    text_append(text, "[");
    for (int d = 0; d < sizes.count; d++) {
        text_append(text, "%s", d > 0 ? ", " : "");
        append_extent(text, sizes.items[d]);
    }
    text_append(text, "]");
}

static void append_values(text_builder *text, trace_value *const *values, size_t count,
                          bool with_types)
{
    for (size_t i = 0; i < count; i++) {
        text_append(text, "%s", i > 0 ? ", " : "");
        append_use(text, values[i]);
        if (values[i] && with_types) {
            text_append(text, ": %s", wk_dtype_name(values[i]->dtype));
            append_extents(text, values[i]->sizes);
        }
    }
}

static void append_attribute(text_builder *text, attr_kind kind, const void *value)
{
    switch (kind) {
    case ATTR_BOOL:
        text_append(text, "%s", *(const bool *)value ? "true" : "false");
        break;
    case ATTR_INT:
        text_append(text, "%d", *(const int *)value);
        break;
    case ATTR_INT64:
        text_append(text, "%" PRId64, *(const int64_t *)value);
        break;
    case ATTR_REAL:
        text_append_number(text, *(const double *)value, SHOWN_DIGITS);
        break;
    case ATTR_EXTENT:
        append_extent(text, *(const extent *)value);
        break;
    case ATTR_EXTENTS:
        append_extents(text, *(const extents *)value);
        break;
    case ATTR_DIMS:
        text_append(text, "%s", DIMS_TEXT(*(const wk_dims *)value));
        break;
    }
}

static void append_node(text_builder *text, const trace_node *node, int indent);

static void append_body(text_builder *text, const trace_body *body, int indent)
{
    text_append(text, "%*sbody%s", indent, "", body->input_count > 0 ? " " : "");
    append_values(text, body->inputs, (size_t)body->input_count, true);
    text_append(text, "\n");
    for (int i = 0; i < body->node_count; i++)
        append_node(text, body->nodes[i], indent + INDENT);
    text_append(text, "%*syield ", indent + INDENT, "");
    append_values(text, body->outputs, (size_t)body->output_count, false);
    text_append(text, "\n");
}

static void append_node(text_builder *text, const trace_node *node, int indent)
{
    text_append(text, "%*s", indent, "");
    append_values(text, node->outputs, (size_t)node->output_count, true);
    text_append(text, "%s%s(", node->output_count > 0 ? " = " : "", node->op->name);
    append_values(text, node->inputs, (size_t)node->input_count, false);
    for (const attr_field *field = node->op->fields; field && field->name; field++) {
        text_append(text, "%s%s=", node->input_count > 0 || field != node->op->fields ? ", " : "",
                    field->name);
        append_attribute(text, field->kind, (const char *)node->attrs + field->offset);
    }
    text_append_masked(text, ")%s%s", *node->module_path ? "  in " : "", node->module_path);
    text_append(text, "\n");
    for (int i = 0; i < COUNT_OF(node->bodies) && node->bodies[i]; i++)
        append_body(text, node->bodies[i], indent + INDENT);
}

const char *wk_trace_to_string(const wk_trace *trace)
{
    API_CALL;
    if (!PRESENT(trace))
        return NULL;
    text_builder text = {0};
    text_append(&text, "inputs ");
    append_values(&text, trace->values.items, (size_t)trace->input_count, true);
    text_append(&text, "\n");
    for (size_t i = 0; i < trace->nodes.count; i++)
        append_node(&text, trace->nodes.items[i], 0);
    text_append(&text, "return ");
    append_values(&text, trace->outputs.items, trace->outputs.count, false);
    return text_finish(&text);
}
