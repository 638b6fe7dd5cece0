/* Pruning and naming a copied graph. A value's `index` says how far it has come. */
#include <string.h>

#include "nn/names.h"
#include "onnx_import/write/finishing.h"

enum {
    UNUSED = 0,
    NEEDED,
    NAMED
};

static onnx_graph *graph_at(const onnx_node *node, int index)
{
    return node->attributes[index].kind == ONNX_ATTR_GRAPH ? node->attributes[index].graph : NULL;
}

static void mark_needed(onnx_value *const *values, int count)
{
    for (int i = 0; i < count; i++) {
        if (values[i])
            values[i]->index = NEEDED;
    }
}

static bool is_needed(const onnx_node *node)
{
    for (int i = 0; i < node->output_count; i++) {
        if (node->outputs[i] && node->outputs[i]->index != UNUSED)
            return true;
    }
    return false;
}

void prune_graph(onnx_graph *graph)
{
    mark_needed(graph->outputs, graph->output_count);
    for (int n = graph->node_count - 1; n >= 0; n--) {
        const onnx_node *node = graph->nodes[n];
        if (!is_needed(node))
            continue;
        mark_needed(node->inputs, node->input_count);
        for (int i = 0; i < node->attribute_count; i++) {
            if (graph_at(node, i))
                prune_graph(graph_at(node, i));
        }
    }
    int nodes = 0, initializers = 0;
    for (int n = 0; n < graph->node_count; n++) {
        if (is_needed(graph->nodes[n]))
            graph->nodes[nodes++] = graph->nodes[n];
    }
    for (int i = 0; i < graph->initializer_count; i++) {
        if (graph->initializers[i]->index != UNUSED || graph->initializers[i]->is_updated)
            graph->initializers[initializers++] = graph->initializers[i];
    }
    graph->node_count = nodes;
    graph->initializer_count = initializers;
}

bool is_allowed(const char *type, const char *operators)
{
    static const char separators[] = ", \t\n";
    for (const char *word = operators; word && *word; word += strspn(word, separators)) {
        size_t length = strcspn(word, separators);
        if (length == strlen(type) && strncmp(word, type, length) == 0)
            return true;
        word += length;
    }
    return !operators;
}

bool uses_only(const onnx_graph *graph, const char *operators)
{
    for (int n = 0; n < graph->node_count; n++) {
        const onnx_node *node = graph->nodes[n];
        if (!is_allowed(node->type, operators))
            return false;
        for (int i = 0; i < node->attribute_count; i++) {
            if (graph_at(node, i) && !uses_only(graph_at(node, i), operators))
                return false;
        }
    }
    return true;
}

typedef struct namer {
    arena *memory;
    map values, nodes;
} namer;

static void take_name(const namer *self, map *taken, const char **name)
{
    const char *wanted = *name;
    for (size_t number = taken->count; *name && names_find(taken, *name); number++)
        *name = arena_format(self->memory, "%s_%zu", wanted, number);
    if (*name)
        names_add(taken, (const void *)name);
}

static void name_values(namer *self, onnx_value *const *values, int count, bool only_named)
{
    for (int i = 0; i < count && !failed(); i++) {
        onnx_value *value = values[i];
        if (!value || value->index == NAMED || (only_named && !value->name))
            continue;
        value->index = NAMED;
        value->name = value->name ? value->name : "wick";
        take_name(self, &self->values, &value->name);
    }
}

static void name_graph_parts(namer *self, onnx_graph *graph)
{
    for (int pass = 0; pass < 2; pass++) {
        name_values(self, graph->inputs, graph->input_count, pass == 0);
        name_values(self, graph->initializers, graph->initializer_count, pass == 0);
        for (int n = 0; n < graph->node_count; n++)
            name_values(self, graph->nodes[n]->outputs, graph->nodes[n]->output_count, pass == 0);
    }
    map_free(&self->nodes);
    self->nodes = (map){0};
    for (int n = 0; n < graph->node_count && !failed(); n++)
        take_name(self, &self->nodes, &graph->nodes[n]->name);
    for (int n = 0; n < graph->node_count; n++) {
        for (int i = 0; i < graph->nodes[n]->attribute_count && !failed(); i++) {
            if (graph_at(graph->nodes[n], i))
                name_graph_parts(self, graph_at(graph->nodes[n], i));
        }
    }
}

static void name_interface(namer *self, onnx_value *const *values, int count)
{
    for (int i = 0; i < count && !failed(); i++) {
        if (values[i]->index != NAMED && names_find(&self->values, values[i]->name))
            record_error(WK_ERROR_ARGUMENT, "two inputs or outputs are named \"%s\"",
                         values[i]->name);
        name_values(self, &values[i], 1, false);
    }
}

bool name_parts(arena *memory, onnx_graph *graph)
{
    namer self = {.memory = memory};
    name_interface(&self, graph->inputs, graph->input_count);
    name_interface(&self, graph->outputs, graph->output_count);
    name_graph_parts(&self, graph);
    map_free(&self.values);
    map_free(&self.nodes);
    return !failed();
}
