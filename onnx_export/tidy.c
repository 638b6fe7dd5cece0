#include "onnx_export/tidy.h"

#include <string.h>

#include "libtensor/base/map.h"

/* A value's `index` says how far it has come. */
enum {
    UNUSED = 0,
    NEEDED,
    NAMED
};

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

static bool is_in_list(const char *type, const char *operators)
{
    static const char separators[] = ", \t\n";
    for (const char *word = operators; word && *word; word += strspn(word, separators)) {
        size_t length = strcspn(word, separators);
        if (length == strlen(type) && strncmp(word, type, length) == 0)
            return true;
        word += length;
    }
    return false;
}

bool is_allowed(const char *type, const char *operators)
{
    return !operators || is_in_list(type, operators);
}

bool is_rewritten(const char *type, const wk_export_opts *options)
{
    return is_in_list(type, options->rewritten_operators) ||
           is_in_list("*", options->rewritten_operators);
}

bool may_copy(const onnx_graph *graph, const wk_export_opts *options)
{
    for (int n = 0; n < graph->node_count; n++) {
        const onnx_node *node = graph->nodes[n];
        if (!is_allowed(node->type, options->allowed_operators) ||
            is_rewritten(node->type, options))
            return false;
        for (int i = 0; i < node->attribute_count; i++) {
            if (graph_at(node, i) && !may_copy(graph_at(node, i), options))
                return false;
        }
    }
    return true;
}

typedef struct namer {
    arena *memory;
    map values, nodes; /* by a name's hash: how often it was asked for again */
} namer;

static int *find_name(const map *taken, const char *name)
{
    return map_get(taken, hash_bytes(0, name, strlen(name)));
}

/* `wish`, or that with the first free number after it. */
static const char *claim_name(arena *memory, map *taken, const char *wish)
{
    int *uses = wish ? find_name(taken, wish) : NULL;
    const char *name = wish;
    while (uses && name && find_name(taken, name))
        name = arena_format(memory, "%s_%d", wish, ++*uses);
    uses = name ? arena_allocate(memory, 1, sizeof *uses) : NULL;
    return uses && map_put(taken, hash_bytes(0, name, strlen(name)), uses) ? name : NULL;
}

/* A value with no name is called after its node and its role there, or waits if there is none. */
static void name_values(namer *self, onnx_value *const *values, int count, const onnx_node *node,
                        const char *role)
{
    for (int i = 0; i < count && !failed(); i++) {
        onnx_value *value = values[i];
        if (!value || value->index == NAMED || (!value->name && !node))
            continue;
        const char *wish = value->name
                               ? value->name
                               : arena_format(self->memory, "%s:%s%d",
                                              node->name ? node->name : node->type, role, i);
        value->name = claim_name(self->memory, &self->values, wish);
        value->index = NAMED;
    }
}

static void name_graph(namer *self, onnx_graph *graph, const onnx_node *owner)
{
    name_values(self, graph->inputs, graph->input_count, owner, "body_input_");
    name_values(self, graph->initializers, graph->initializer_count, NULL, NULL);
    for (int n = 0; n < graph->node_count; n++)
        name_values(self, graph->nodes[n]->outputs, graph->nodes[n]->output_count, NULL, NULL);
    for (int n = 0; n < graph->node_count && !failed(); n++) {
        onnx_node *node = graph->nodes[n];
        if (!node->name && node->module_path)
            node->name = arena_format(self->memory, "%s/%s", node->module_path, node->type);
        node->name = claim_name(self->memory, &self->nodes, node->name);
        name_values(self, node->inputs, node->input_count, node, "input_");
        name_values(self, node->outputs, node->output_count, node, "");
    }
    for (int n = 0; n < graph->node_count; n++) {
        for (int i = 0; i < graph->nodes[n]->attribute_count && !failed(); i++) {
            if (graph_at(graph->nodes[n], i))
                name_graph(self, graph_at(graph->nodes[n], i), graph->nodes[n]);
        }
    }
}

static void name_interface(namer *self, onnx_value *const *values, int count)
{
    for (int i = 0; i < count && !failed(); i++) {
        if (values[i]->index != NAMED && find_name(&self->values, values[i]->name))
            record_error(WK_ERROR_ARGUMENT, "two inputs or outputs are named \"%s\"",
                         values[i]->name);
        name_values(self, &values[i], 1, NULL, NULL);
    }
}

bool name_parts(arena *memory, onnx_graph *graph)
{
    namer self = {.memory = memory};
    name_interface(&self, graph->inputs, graph->input_count);
    name_interface(&self, graph->outputs, graph->output_count);
    name_graph(&self, graph, NULL);
    map_free(&self.values);
    map_free(&self.nodes);
    return !failed();
}
