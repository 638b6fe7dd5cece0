#include "onnx_export/naming.h"

#include <string.h>

#include "libtensor/base/scope.h"

enum {
    LARGEST_HASHED_CONSTANT = 4096
};

/* Two weights that happen to be equal stay apart, since their names differ. */
static uint64_t hash_of_constant(const onnx_value *value)
{
    const wk_tensor *x = value->constant;
    uint64_t hash = hash_bytes((uint64_t)x->dtype, x->sizes, (size_t)x->rank * sizeof *x->sizes);
    if (value->name)
        hash = hash_bytes(hash, value->name, strlen(value->name));
    int64_t count = x->contiguous ? min_int64(x->numel, LARGEST_HASHED_CONSTANT) : x->numel > 0;
    return hash_bytes(hash, x->data, (size_t)(count * element_size(x)));
}

static void use_first_of_equals(map *first_with_hash, onnx_node *const *nodes, int count)
{
    for (int n = 0; n < count; n++) {
        onnx_node *node = nodes[n];
        for (int i = 0; i < node->input_count && !failed(); i++) {
            if (!is_initializer(node->inputs[i]))
                continue;
            uint64_t key = hash_of_constant(node->inputs[i]);
            onnx_value *first = map_get(first_with_hash, key);
            if (!first)
                map_put(first_with_hash, key, node->inputs[i]);
            else if (tensors_identical(first->constant, node->inputs[i]->constant))
                node->inputs[i] = first;
        }
        for (int i = 0; i < node->attribute_count; i++) {
            const onnx_graph *inner = subgraph_at(node, i);
            if (inner)
                use_first_of_equals(first_with_hash, inner->nodes, inner->node_count);
        }
    }
}

static bool merge_equal_constants(lowering *graph)
{
    map first_with_hash = {0};
    use_first_of_equals(&first_with_hash, graph->nodes.items, (int)graph->nodes.count);
    map_free(&first_with_hash);
    return !failed() && lowering_prune(graph);
}

typedef struct name_set {
    arena *memory;
    map uses; /* by a name's hash: how often it was asked for */
} name_set;

static bool is_taken(const name_set *names, const char *name)
{
    return map_get(&names->uses, hash_bytes(0, name, strlen(name)));
}

/* `wish`, or that with the first free number after it. */
static const char *claim_name(name_set *names, const char *wish)
{
    if (!wish)
        return NULL;
    int *uses = map_get(&names->uses, hash_bytes(0, wish, strlen(wish)));
    const char *name = wish;
    while (name && is_taken(names, name))
        name = arena_format(names->memory, "%s_%d", wish, ++*uses);
    uses = name ? arena_allocate(names->memory, 1, sizeof *uses) : NULL;
    return uses && map_put(&names->uses, hash_bytes(0, name, strlen(name)), uses) ? name : NULL;
}

static void name_interface(name_set *names, onnx_value *const *values, const tensor_spec *specs,
                           int count)
{
    for (int i = 0; i < count && !failed(); i++) {
        onnx_value *value = values[i];
        if (is_taken(names, specs[i].name))
            record_error(WK_ERROR_ARGUMENT, "two inputs or outputs are named \"%s\"",
                         specs[i].name);
        value->name = claim_name(names, specs[i].name);
        for (int d = 0; d < specs[i].rank && d < value->rank; d++) {
            if (specs[i].axes[d].name)
                value->axis_names[d] = specs[i].axes[d].name;
        }
    }
}

static void name_node(name_set *names, onnx_node *node);

static void name_subgraph(name_set *names, const onnx_node *owner, const onnx_graph *inner)
{
    for (int i = 0; i < inner->input_count && !failed(); i++)
        inner->inputs[i]->name =
            claim_name(names, arena_format(names->memory, "%s:body_input_%d", owner->name, i));
    for (int i = 0; i < inner->node_count && !failed(); i++)
        name_node(names, inner->nodes[i]);
}

static void name_node(name_set *names, onnx_node *node)
{
    arena *memory = names->memory;
    node->name = claim_name(names, arena_format(memory, "%s/%s", node->module_path, node->type));
    for (int i = 0; i < node->input_count && !failed(); i++) {
        if (node->inputs[i] && !node->inputs[i]->name)
            node->inputs[i]->name =
                claim_name(names, arena_format(memory, "%s:input_%d", node->name, i));
    }
    for (int i = 0; i < node->attribute_count && !failed(); i++) {
        if (subgraph_at(node, i))
            name_subgraph(names, node, subgraph_at(node, i));
    }
    for (int i = 0; i < node->output_count && !failed(); i++) {
        if (node->outputs[i] && !(node->outputs[i]->is_output && node->outputs[i]->name))
            node->outputs[i]->name =
                claim_name(names, arena_format(memory, "%s:%d", node->name, i));
    }
}

bool name_graph(lowering *graph, const tensor_spec *inputs, const tensor_spec *outputs,
                onnx_graph *named)
{
    if (!merge_equal_constants(graph))
        return false;
    *named = (onnx_graph){
        .nodes = graph->nodes.items,
        .inputs = graph->of_trace_value,
        .outputs = graph->outputs,
        .initializers = arena_allocate(graph->memory, graph->values.count, sizeof(onnx_value *)),
        .node_count = (int)graph->nodes.count,
        .input_count = graph->input_count,
        .output_count = graph->output_count};
    name_set names = {.memory = graph->memory};
    name_interface(&names, named->inputs, inputs, named->input_count);
    name_interface(&names, named->outputs, outputs, named->output_count);
    for (size_t i = 0; i < graph->values.count && !failed(); i++) {
        onnx_value *value = graph->values.items[i];
        if (is_initializer(value)) {
            named->initializers[named->initializer_count++] = value;
            value->name = claim_name(&names, value->name);
        }
    }
    for (int i = 0; i < named->node_count && !failed(); i++)
        name_node(&names, named->nodes[i]);
    map_free(&names.uses);
    return !failed();
}
