/* From lowered nodes to a graph that can be written. */
#include <string.h>

#include "onnx_export/lowering.h"
#include "onnx_export/tidy.h"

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

typedef struct initializer_set {
    LIST_OF(onnx_value *) values; /* in the order of their first use */
    map by_address, by_hash;
} initializer_set;

static onnx_value *first_of_equals(initializer_set *set, onnx_value *value)
{
    if (map_get(&set->by_address, (uintptr_t)value))
        return value;
    uint64_t key = value->constant ? hash_of_constant(value) : (uintptr_t)value;
    onnx_value *first = map_get(&set->by_hash, key);
    if (first && tensors_identical(first->constant, value->constant))
        return first;
    if (LIST_PUSH(&set->values, value) && map_put(&set->by_address, (uintptr_t)value, value))
        map_put(&set->by_hash, key, value);
    return value;
}

static void gather_initializers(initializer_set *set, const onnx_graph *graph)
{
    for (int n = 0; n < graph->node_count; n++) {
        onnx_node *node = graph->nodes[n];
        for (int i = 0; i < node->input_count && !failed(); i++) {
            onnx_value *value = node->inputs[i];
            if (is_initializer(value) || (value && value->stored && !value->producer))
                node->inputs[i] = first_of_equals(set, value);
        }
        for (int i = 0; i < node->attribute_count; i++) {
            if (graph_at(node, i))
                gather_initializers(set, graph_at(node, i));
        }
    }
}

static void apply_specs(onnx_value *const *values, const tensor_spec *specs, int count)
{
    for (int i = 0; i < count; i++) {
        values[i]->name = specs[i].name;
        for (int d = 0; d < specs[i].rank && d < values[i]->rank; d++) {
            if (specs[i].axes[d].name)
                values[i]->axis_names[d] = specs[i].axes[d].name;
        }
    }
}

bool finish_graph(lowering *graph, const tensor_spec *inputs, const tensor_spec *outputs,
                  onnx_graph *finished)
{
    *finished = (onnx_graph){.nodes = graph->nodes.items,
                             .inputs = graph->of_trace_value,
                             .outputs = graph->outputs,
                             .node_count = (int)graph->nodes.count,
                             .input_count = graph->input_count,
                             .output_count = graph->output_count};
    prune_graph(finished);
    initializer_set set = {0};
    gather_initializers(&set, finished);
    finished->initializers =
        arena_copy(graph->memory, set.values.items, set.values.count, sizeof(onnx_value *));
    finished->initializer_count = (int)set.values.count;
    memory_free((void *)set.values.items);
    map_free(&set.by_address);
    map_free(&set.by_hash);
    apply_specs(finished->inputs, inputs, finished->input_count);
    apply_specs(finished->outputs, outputs, finished->output_count);
    return !failed() && name_parts(graph->memory, finished);
}
