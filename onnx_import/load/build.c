/* Gives each part of the file's graph the record in which the importer analyses and wires it. */
#include <string.h>

#include "onnx_format/decode.h"
#include "onnx_import/load/loader.h"

import_value *new_value(loader *self, import_graph *graph, const char *name)
{
    import_value value = {.name = name, .graph = graph, .member = -1};
    return name ? arena_copy(self->memory, &value, 1, sizeof value) : NULL;
}

value_list new_value_list(loader *self, size_t count)
{
    import_value **items = arena_allocate(self->memory, count, sizeof(import_value *));
    return (value_list){items, items ? (int)count : 0};
}

static const onnx_operator *row_for(const onnx_node *node)
{
    return find_operator(domain_named(node->domain), node->type, node->domain_version);
}

static bool is_constant_node(const onnx_node *node)
{
    return !node->domain && strcmp(node->type, "Constant") == 0;
}

static bool is_built_in(const onnx_node *node)
{
    return is_constant_node(node) || (!node->domain && row_for(node));
}

static void attach_values(loader *self, import_graph *graph, onnx_value *const *originals,
                          int count)
{
    for (int i = 0; i < count && !failed(); i++) {
        onnx_value *original = originals[i];
        import_value *value = original ? new_value(self, graph, original->name) : NULL;
        if (!value)
            continue;
        value->original = original;
        value->declared = original->declared;
        value->source = original->stored;
        value->is_initializer = original->stored;
        original->analysis = value;
    }
}

static value_list attached_values(loader *self, onnx_value *const *originals, int count)
{
    value_list values = new_value_list(self, (size_t)count);
    for (int i = 0; i < values.count; i++)
        values.items[i] = originals[i] ? originals[i]->analysis : NULL;
    return values;
}

static bool define_constant(const import_node *node)
{
    if (node->outputs.count != 1 || node->attribute_count != 1 ||
        node->attributes->kind == ONNX_ATTR_GRAPH)
        return fail(WK_ERROR_FORMAT, "the Constant node \"%s\" must have one output and one value",
                    node->name);
    if (node->outputs.items[0])
        node->outputs.items[0]->source = node->attributes;
    return check_attribute_kind(node, node->attributes);
}

static import_graph *attach_graph(loader *self, onnx_graph *original);

static bool attach_node(loader *self, import_graph *graph, const onnx_node *original)
{
    import_node *node = arena_allocate(self->memory, 1, sizeof *node);
    if (!node)
        return false;
    *node =
        (import_node){.original = original,
                      .type = original->type,
                      .domain = text_or_empty(original->domain),
                      .name = node_label(self->memory, original),
                      .row = row_for(original),
                      .opset = original->domain_version,
                      .inputs = attached_values(self, original->inputs, original->input_count),
                      .outputs = attached_values(self, original->outputs, original->output_count),
                      .attributes = original->attributes,
                      .attribute_count = original->attribute_count,
                      .child_index = -1};
    if (failed())
        return false;
    if (is_constant_node(original))
        return define_constant(node);
    for (int i = 0; i < node->outputs.count; i++) {
        if (node->outputs.items[i])
            node->outputs.items[i]->producer = node;
    }
    for (int i = 0; i < node->attribute_count && !failed(); i++) {
        if (node->attributes[i].kind == ONNX_ATTR_GRAPH)
            attach_graph(self, node->attributes[i].graph);
    }
    graph->nodes[graph->node_count++] = node;
    return !failed();
}

static import_graph *attach_graph(loader *self, onnx_graph *original)
{
    import_graph *graph = original->analysis = arena_allocate(self->memory, 1, sizeof *graph);
    if (!graph)
        return NULL;
    graph->original = original;
    graph->nodes =
        arena_allocate(self->memory, (size_t)original->node_count, sizeof(import_node *));
    attach_values(self, graph, original->initializers, original->initializer_count);
    attach_values(self, graph, original->inputs, original->input_count);
    for (int i = 0; i < original->node_count; i++)
        attach_values(self, graph, original->nodes[i]->outputs, original->nodes[i]->output_count);
    for (int i = 0; i < original->node_count && !failed(); i++)
        attach_node(self, graph, original->nodes[i]);
    graph->inputs = attached_values(self, original->inputs, original->input_count);
    graph->outputs = attached_values(self, original->outputs, original->output_count);
    return failed() ? NULL : graph;
}

bool build_main_graph(loader *self)
{
    const model_decoder decoder = {&self->reader, self->memory, self->options.max_nodes,
                                   self->options.outputs, is_built_in};
    self->program->info.opset = model_opset(self->model);
    onnx_graph *original = decode_model(&decoder, self->model);
    self->graph = original ? attach_graph(self, original) : NULL;
    return self->graph &&
           (self->graph->outputs.count > 0 || fail(WK_ERROR_FORMAT, "the graph has no outputs"));
}
