/* Which nodes become child modules: those that apply weights to the data, and those that follow the
 * mode. Each takes along the constants that it alone uses, and the nodes that prepare them. */
#include <string.h>

#include "nn/names.h"
#include "onnx_import/analyse/linear.h"
#include "onnx_import/analyse/weights.h"

static bool reads_parameter(const import_node *node)
{
    for (int i = 0; i < node->inputs.count; i++) {
        if (node->inputs.items[i] && node->inputs.items[i]->carries_parameter)
            return true;
    }
    return false;
}

static void choose_heads(const loader *self)
{
    for (size_t i = 0; i < self->nodes.count; i++) {
        import_node *node = self->nodes.items[i];
        bool weighted = reads_parameter(node);
        for (int j = 0; weighted && !node->varies && j < node->outputs.count; j++) {
            if (node->outputs.items[j])
                node->outputs.items[j]->carries_parameter = true;
        }
        bool ends_layer = node->linear && node->linear->last == node;
        if (node->row && !has_subgraph(node) &&
            ((weighted && node->varies) || ends_layer || node->row->follows_mode))
            node->owner = node;
        node->held_in_eval = self->options.hold_batch_norms && is_type(node, "BatchNormalization");
    }
}

/* A product with weights and the Add of its bias are one layer, as are an integer product and the
 * nodes that scale it. */
static bool is_product_for(const import_node *head, const import_value *value)
{
    if (head->linear)
        return value->producer && value->producer->linear == head->linear;
    return is_type(head, "Add") &&
           (is_type(value->producer, "MatMul") || is_type(value->producer, "Mul")) &&
           value->producer->owner == value->producer && head->owner == head;
}

/* Going backwards, each use of a value by a child is counted off. One with no other uses is that
 * child's own. */
static void claim_inputs(const import_node *node, const import_graph *graph)
{
    for (int i = 0; i < node->inputs.count; i++) {
        import_value *input = node->inputs.items[i];
        if (!input || (input->varies && !is_product_for(node, input)) ||
            (input->producer && input->graph != graph))
            continue;
        if (!input->owner)
            input->owner = node->owner;
        if (input->owner == node->owner)
            input->use_count--;
    }
}

static import_node *owner_of(const import_value *value)
{
    return value->use_count == 0 ? value->owner : NULL;
}

/* The child that all of a node's outputs go to, or NULL. */
static import_node *common_owner(const import_node *node)
{
    import_node *owner = NULL;
    for (int i = 0; i < node->outputs.count; i++) {
        const import_value *output = node->outputs.items[i];
        if (!output || (output->use_count == 0 && !output->owner))
            continue;
        if (!owner_of(output) || (owner && owner != output->owner))
            return NULL;
        owner = output->owner;
    }
    return owner;
}

static void assign_owners(const loader *self)
{
    for (size_t i = self->nodes.count; i-- > 0;) {
        import_node *node = self->nodes.items[i];
        import_node *owner = node->row && !node->row->follows_mode ? common_owner(node) : NULL;
        node->owner = owner ? owner : node->owner;
        const import_graph *graph = NULL;
        for (int j = 0; j < node->outputs.count; j++) {
            if (node->outputs.items[j]) {
                node->outputs.items[j]->owner = owner;
                graph = node->outputs.items[j]->graph;
            }
        }
        if (node->owner)
            claim_inputs(node, graph);
    }
    for (size_t i = 0; i < self->constants.count; i++)
        self->constants.items[i]->owner = owner_of(self->constants.items[i]);
}

static const char *layer_type(const import_node *head)
{
    for (int i = 0; i < head->inputs.count; i++) {
        const import_value *input = head->inputs.items[i];
        if (input && input->varies && input->owner == head)
            return input->producer->type;
    }
    return head->type;
}

bool take_name(loader *self, map *taken, const char **name)
{
    const char *wanted = *name;
    for (size_t number = taken->count; *name && names_find(taken, *name); number++)
        *name = arena_format(self->memory, "%s_%zu", wanted, number);
    return *name && names_add(taken, (const void *)name);
}

size_t layer_name_length(const char *name)
{
    const char *dot = strrchr(name, '.');
    return dot && dot[1] && !strpbrk(name, "/:") ? (size_t)(dot - name) : 0;
}

static bool is_member_of_layer(const char *name, const char *layer)
{
    size_t length = strlen(layer);
    return strncmp(name, layer, length) == 0 && name[length] == '.' && name[length + 1];
}

/* A child is named as its weights suggest, and else as its node is. */
static bool name_children(loader *self)
{
    for (size_t i = 0; i < self->constants.count && !failed(); i++) {
        const import_value *value = self->constants.items[i];
        import_child *child = value->owner && value->is_parameter ? value->owner->child : NULL;
        size_t length = layer_name_length(value->name);
        if (!child || child->name || length == 0 ||
            names_find_start(&self->taken_names, value->name, length))
            continue;
        child->name = arena_format(self->memory, "%.*s", (int)length, value->name);
        take_name(self, &self->taken_names, &child->name);
    }
    for (size_t i = 0; i < self->nodes.count && !failed(); i++) {
        import_child *child = self->nodes.items[i]->child;
        if (child && !child->name) {
            child->name = self->nodes.items[i]->name;
            take_name(self, &self->taken_names, &child->name);
        }
    }
    for (size_t i = 0; i < self->constants.count && !failed(); i++) {
        const import_value *value = self->constants.items[i];
        if (value->owner && is_member(value))
            value->owner->child->prefixes_members &=
                is_member_of_layer(value->name, value->owner->child->name);
    }
    return !failed();
}

bool plan_children(loader *self)
{
    if (!find_linear_layers(self))
        return false;
    choose_heads(self);
    assign_owners(self);
    for (size_t i = 0; i < self->nodes.count && !failed(); i++) {
        import_node *node = self->nodes.items[i];
        if (node->owner == node)
            node->child = arena_copy(
                self->memory, &(import_child){.type = layer_type(node), .prefixes_members = true},
                1, sizeof *node->child);
    }
    /* Subgraphs may repeat a name. The main graph's are taken first, and so never change. */
    for (int pass = 0; pass < 2; pass++) {
        for (size_t i = 0; i < self->constants.count && !failed(); i++) {
            import_value *value = self->constants.items[i];
            if (is_member(value) && (value->graph == self->graph) == (pass == 0))
                take_name(self, &self->taken_names, &value->name);
        }
    }
    return !failed() && name_children(self) && name_linear_layers(self);
}
