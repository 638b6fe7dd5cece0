/* Making the modules: each child's nodes move into a graph of their own, a call takes their place,
 * and the constants become parameters and buffers. */
#include <string.h>

#include "nn/module.h"
#include "nn/names.h"
#include "onnx_import/analyse/linear.h"
#include "onnx_import/run/run.h"

static bool count_nodes_and_members(loader *self, import_unit *root)
{
    for (size_t i = 0; i < self->nodes.count; i++) {
        const import_node *owner = self->nodes.items[i]->owner;
        if (!owner)
            continue;
        import_child *child = owner->child;
        child->graph.node_count++;
        child->graph.inputs.count += self->nodes.items[i]->inputs.count;
        if (owner != self->nodes.items[i])
            continue;
        child->index = root->member_count++;
        import_linear *layer = child->unit.linear;
        child->graph.inputs.count += layer != NULL;
        if (layer && layer->own_name)
            layer->own_member = child->unit.member_count++;
    }
    for (size_t i = 0; i < self->constants.count; i++) {
        import_value *value = self->constants.items[i];
        if (is_member(value))
            value->member = (value->owner ? &value->owner->child->unit : root)->member_count++;
        else if (value->constant && !arena_retain(self->memory, unplaced(value->constant)))
            return false;
    }
    return true;
}

/* The counts so far are the room that is needed. */
static bool start_child(loader *self, import_child *child)
{
    import_graph *graph = child->unit.graph = &child->graph;
    child->unit.is_child = true;
    graph->nodes = arena_allocate(self->memory, (size_t)graph->node_count, sizeof(import_node *));
    child->arguments = new_value_list(self, (size_t)graph->inputs.count);
    graph->inputs = new_value_list(self, (size_t)graph->inputs.count);
    graph->node_count = graph->inputs.count = child->arguments.count = 0;
    return !failed();
}

/* What the child reads and does not own becomes its input, unless it is a plain constant. */
static bool move_into_child(loader *self, import_node *node)
{
    import_child *child = node->owner->child;
    import_graph *graph = &child->graph;
    if (!child->unit.graph && !start_child(self, child))
        return false;
    graph->nodes[graph->node_count++] = node;
    for (int i = 0; i < node->inputs.count; i++) {
        import_value *input = node->inputs.items[i];
        if (!input || input->owner == node->owner || (input->source && input->member < 0))
            continue;
        child->arguments.items[child->arguments.count++] = input;
        node->inputs.items[i] = graph->inputs.items[graph->inputs.count++] =
            new_value(self, graph, input->name);
        if (node->inputs.items[i])
            node->inputs.items[i]->outer = input;
    }
    for (int i = 0; node->owner != node && i < node->outputs.count; i++) {
        if (node->outputs.items[i])
            node->outputs.items[i]->graph = graph;
    }
    return !failed();
}

/* An adapter needs the floating data, which an integer product does not read. */
static void pass_data(loader *self, import_child *child, import_linear *layer)
{
    value_list *given = &child->arguments;
    while (layer->data_input < given->count && given->items[layer->data_input] != layer->data)
        layer->data_input++;
    if (layer->data_input < given->count)
        return;
    given->items[given->count++] = layer->data;
    child->graph.inputs.items[child->graph.inputs.count++] =
        new_value(self, &child->graph, layer->data->name);
}

/* The node that the child was made for gives its results, and `call` hands them on. */
static bool finish_child(loader *self, import_node *head, import_node *call)
{
    import_child *child = head->child;
    import_graph *graph = &child->graph;
    if (child->unit.linear)
        pass_data(self, child, child->unit.linear);
    *call = (import_node){.type = head->type,
                          .name = child->name,
                          .inputs = child->arguments,
                          .outputs = new_value_list(self, (size_t)head->outputs.count),
                          .module_path = head->module_path,
                          .child = child,
                          .child_index = child->index};
    graph->outputs = new_value_list(self, (size_t)head->outputs.count);
    graph->outputs.count = call->outputs.count = 0;
    for (int i = 0; i < head->outputs.count && !failed(); i++) {
        import_value *outer = head->outputs.items[i];
        import_value *inner = outer ? new_value(self, graph, outer->name) : NULL;
        if (!inner)
            continue;
        inner->producer = head;
        outer->producer = call;
        head->outputs.items[i] = graph->outputs.items[graph->outputs.count++] = inner;
        call->outputs.items[call->outputs.count++] = outer;
    }
    return !failed() && schedule_unit(self, &child->unit);
}

static bool split_graph(loader *self, import_graph *graph)
{
    int count = 0;
    for (int i = 0; i < graph->node_count; i++) {
        import_node *node = graph->nodes[i];
        for (int j = 0; j < node->attribute_count; j++) {
            if (subgraph_at(node, j) && !split_graph(self, subgraph_at(node, j)))
                return false;
        }
        if (node->owner && !move_into_child(self, node))
            return false;
        if (node->owner == node && !finish_child(self, node, &node->child->call))
            return false;
        if (!node->owner || node->owner == node)
            graph->nodes[count++] = node->owner ? &node->child->call : node;
    }
    graph->node_count = count;
    return true;
}

static void *member_field(wk_module *module, int index)
{
    return (void *)&((import_state *)wk_module_state(module))->members[index];
}

/* A child whose name continues its group's goes by the rest. Any other keeps all of its name. */
static bool add_child(loader *self, wk_module *parent, const char *group, import_child *child)
{
    size_t length = group ? strlen(group) : 0;
    bool continues = group && strncmp(child->name, group, length) == 0 &&
                     child->name[length] == '.' && child->name[length + 1];
    const char *name = continues ? child->name + length + 1 : child->name;
    while (name && names_find(&parent->members_by_name, name)) {
        name = arena_format(self->memory, "%s_", name);
        child->prefixes_members = false;
    }
    child->module = failed() ? NULL : new_imported_module(self->program, &child->unit, child->type);
    return child->module &&
           module_add_member(parent, (member){name, MEMBER_CHILD, .value = child->module,
                                              .field = member_field(parent, child->index),
                                              .unprefixed = !child->prefixes_members,
                                              .skips_groups = group && !continues});
}

static void add_children(loader *self, wk_module *parent, const char *group,
                         const import_graph *graph)
{
    for (int i = 0; i < graph->node_count && !failed(); i++) {
        const import_node *node = graph->nodes[i];
        for (int j = 0; j < node->attribute_count; j++) {
            if (subgraph_at(node, j))
                add_children(self, parent, group, subgraph_at(node, j));
        }
        import_child *child = node->child_index >= 0 ? node->child : NULL;
        if (child && add_child(self, parent, group, child) && child->unit.is_group)
            add_children(self, child->module, child->name, &child->graph);
    }
}

/* Operators read shapes, pads, scales and the like on the host, which a device would hold up. */
static bool stays_on_host(const import_value *value)
{
    int64_t count = value->constant->numel;
    return !value->is_parameter && value->role <= ROLE_OPERAND &&
           count <= (value->role == ROLE_NONE || !is_floating(value->constant->dtype)
                         ? 2 * WK_MAX_DIMS
                         : 1);
}

static void add_tensor(wk_module *root, import_value *value)
{
    const import_child *child = value->owner ? value->owner->child : NULL;
    wk_module *module = child ? child->module : root;
    const char *name =
        value->name + (child && child->prefixes_members ? strlen(child->name) + 1 : 0);
    wk_tensor **field = member_field(module, value->member);
    if (value->is_parameter)
        wk_register_parameter(module, name, field, value->constant);
    else
        wk_register_buffer(module, name, field, value->constant,
                           value->is_initializer || value->role == ROLE_STATISTIC);
    if (stays_on_host(value))
        unplaced(value->constant);
    if (value->is_frozen && !failed())
        wk_requires_grad_(*field, false);
    value->constant = NULL;
}

wk_module *assemble_module(loader *self)
{
    import_unit *unit =
        arena_copy(self->memory, &(import_unit){.graph = self->graph}, 1, sizeof *unit);
    if (!unit || !count_nodes_and_members(self, unit) || !split_graph(self, self->graph) ||
        !nest_children(self, unit) || !schedule_unit(self, unit))
        return NULL;
    wk_module *root = new_imported_module(self->program, unit, "OnnxModel");
    add_children(self, root, NULL, self->graph);
    for (size_t i = 0; i < self->constants.count && !failed(); i++) {
        if (self->constants.items[i]->member >= 0)
            add_tensor(root, self->constants.items[i]);
    }
    return failed() ? NULL : root;
}
