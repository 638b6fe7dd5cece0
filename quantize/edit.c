/* Replacing the nodes of a graph and of its subgraphs. */
#include <string.h>

#include "onnx_export/tidy.h"
#include "quantize/quantizer.h"

typedef struct node_list {
    LIST_OF(onnx_node *) all;
} node_list;

void keep(quantizer *self, onnx_node *node)
{
    if (!failed() && !LIST_PUSH(&self->nodes->all, node))
        return;
}

static onnx_value *new_value(quantizer *self, const char *name)
{
    onnx_value value = {name, .rank = ONNX_UNKNOWN_RANK,
                        .analysis = arena_allocate(self->memory, 1, sizeof(value_notes))};
    return failed() ? NULL : arena_copy(self->memory, &value, 1, sizeof value);
}

onnx_value *derived_value(quantizer *self, const onnx_value *origin, const char *suffix,
                          wk_tensor *elements)
{
    onnx_value *value =
        failed() ? NULL : new_value(self, arena_format(self->memory, "%s%s", origin->name, suffix));
    if (!value || !elements)
        return value;
    value->constant = arena_retain(self->memory, wk_contiguous(elements));
    return !failed() && LIST_PUSH(&self->new_constants, value) ? value : NULL;
}

onnx_value *add_node(quantizer *self, const char *type, onnx_value *const *inputs, int input_count,
                     const onnx_attribute *attributes, onnx_value *output)
{
    arena *memory = self->memory;
    const char *dot = strrchr(type, '.');
    onnx_node model = {dot ? dot + 1 : type, dot ? "com.microsoft" : NULL, 1,
                       .input_count = input_count, .output_count = 1};
    while (model.input_count > 0 && !inputs[model.input_count - 1])
        model.input_count--;
    while (attributes && attributes[model.attribute_count].name)
        model.attribute_count++;
    output = output ? output : new_value(self, NULL);
    if (failed())
        return NULL;
    model.name = arena_format(memory, "%s_%s", self->stem, model.type);
    model.inputs = arena_copy(memory, inputs, (size_t)input_count, sizeof(onnx_value *));
    model.outputs = arena_copy(memory, &output, 1, sizeof(onnx_value *));
    model.attributes =
        arena_copy(memory, attributes, (size_t)model.attribute_count, sizeof *attributes);
    output->producer = arena_copy(memory, &model, 1, sizeof model);
    keep(self, output->producer);
    return failed() ? NULL : output;
}

void inherit_name(onnx_value *value, const onnx_node *old)
{
    if (failed())
        return;
    value->producer->name = old->name ? old->name : value->producer->name;
    value->producer->notes = old->notes;
}

/* Those from `first` on. They come last, so that the old ones keep their names. */
static void add_new_constants(quantizer *self, onnx_graph *graph, size_t first)
{
    size_t count = (size_t)graph->initializer_count + self->new_constants.count - first;
    onnx_value **all = failed() ? NULL : arena_allocate(self->memory, count, sizeof *all);
    if (!all)
        return;
    for (int i = 0; i < graph->initializer_count; i++)
        all[i] = graph->initializers[i];
    for (size_t i = first; i < self->new_constants.count; i++)
        all[graph->initializer_count++] = self->new_constants.items[i];
    graph->initializers = all;
    self->new_constants.count = first;
}

/* New constants go to the main graph, so that branches share them. But ONNX Runtime fails to load
 * standard 4-bit weights from outside the graph that reads them. */
static void rewrite_graph(quantizer *self, onnx_graph *graph, node_visitor *rewrite)
{
    node_list nodes = {0};
    size_t first_constant = graph == self->graph ? 0 : self->new_constants.count;
    for (int n = 0; n < graph->node_count && !failed(); n++) {
        onnx_node *node = graph->nodes[n];
        for (int i = 0; i < node->attribute_count; i++) {
            if (graph_at(node, i))
                rewrite_graph(self, graph_at(node, i), rewrite);
        }
        self->open_graph = graph;
        self->nodes = &nodes;
        self->stem = node->name ? node->name : node->type;
        wk_scope *scope = wk_scope_open();
        if (!failed())
            rewrite(self, node);
        wk_scope_close(scope);
    }
    self->nodes = NULL;
    graph->nodes = arena_copy(self->memory, nodes.all.items, nodes.all.count, sizeof(onnx_node *));
    graph->node_count = (int)nodes.all.count;
    memory_free((void *)nodes.all.items);
    if (graph == self->graph || self->options.format == WK_QUANTIZE_INT4_STANDARD)
        add_new_constants(self, graph, first_constant);
}

bool rewrite_nodes(quantizer *self, node_visitor *rewrite)
{
    rewrite_graph(self, self->graph, rewrite);
    if (failed())
        return false;
    prune_graph(self->graph);
    return name_parts(self->memory, self->graph) && survey_values(self);
}
