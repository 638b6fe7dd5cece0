/* Adding constants and nodes to the main graph. */
#include "onnx_import/load/loader.h"

import_value *new_size_constant(loader *self, const char *name, wk_dims sizes)
{
    static const onnx_attribute computed = {.name = "value"};
    import_value *value = new_value(self, self->graph, name);
    wk_tensor *tensor =
        arena_retain(self->memory, int_vector((int_list){sizes.items, sizes.count}));
    if (failed())
        return NULL;
    value->source = &computed;
    value->constant = tensor;
    return value;
}

bool compute_instead(loader *self, import_value *result, const char *type, import_value *first,
                     import_value *second)
{
    int opset = self->program->info.opset;
    import_node *node = arena_allocate(self->memory, 1, sizeof *node);
    const char *name = arena_format(self->memory, "%s/%s", result->name, type);
    value_list inputs = new_value_list(self, second ? 2 : 1), outputs = new_value_list(self, 1);
    if (failed() || !LIST_PUSH(&self->new_nodes, node))
        return false;
    *node = (import_node){.type = type,
                          .domain = "",
                          .name = name,
                          .row = find_operator(DOMAIN_ONNX, type, opset),
                          .opset = opset,
                          .inputs = inputs,
                          .outputs = outputs,
                          .child_index = -1};
    inputs.items[0] = first;
    if (second)
        inputs.items[1] = second;
    *result =
        (import_value){.name = result->name, .graph = self->graph, .producer = node, .member = -1};
    outputs.items[0] = result;
    return true;
}

bool can_add_node(const loader *self, const char *type)
{
    int opset = self->program->info.opset;
    return opset <= WK_HIGHEST_OPSET && find_operator(DOMAIN_ONNX, type, opset);
}

bool add_new_nodes(loader *self)
{
    import_graph *graph = self->graph;
    size_t count = self->new_nodes.count;
    if (count == 0)
        return true;
    import_node **nodes =
        arena_allocate(self->memory, (size_t)graph->node_count + count, sizeof(import_node *));
    if (!nodes)
        return false;
    for (int i = 0; i < graph->node_count; i++)
        nodes[i] = graph->nodes[i];
    for (size_t i = 0; i < count; i++)
        nodes[graph->node_count++] = self->new_nodes.items[i];
    graph->nodes = nodes;
    self->new_nodes.count = 0;
    return true;
}
