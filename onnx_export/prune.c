/* Dropping the nodes that no output needs, in subgraphs too. */
#include "onnx_export/lowering.h"

enum {
    UNUSED = -1,
    NEEDED = -2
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
        if (node->outputs[i] && node->outputs[i]->index == NEEDED)
            return true;
    }
    return false;
}

/* Returns how many nodes are left. */
static int keep_needed(onnx_node **nodes, int count)
{
    int first_kept = count;
    for (int n = count - 1; n >= 0; n--) {
        onnx_node *node = nodes[n];
        if (!is_needed(node))
            continue;
        mark_needed(node->inputs, node->input_count);
        for (int i = 0; i < node->attribute_count; i++) {
            onnx_graph *inner = subgraph_at(node, i);
            if (!inner)
                continue;
            mark_needed(inner->outputs, inner->output_count);
            inner->node_count = keep_needed(inner->nodes, inner->node_count);
        }
        nodes[--first_kept] = node;
    }
    for (int n = first_kept; n < count; n++)
        nodes[n - first_kept] = nodes[n];
    return count - first_kept;
}

static void list_values(lowering *graph, onnx_value *const *values, int count)
{
    for (int i = 0; i < count; i++) {
        if (values[i] && values[i]->index < 0 && LIST_PUSH(&graph->values, values[i]))
            values[i]->index = (int)graph->values.count - 1;
    }
}

static void list_nodes(lowering *graph, onnx_node *const *nodes, int count)
{
    for (int n = 0; n < count; n++) {
        onnx_node *node = nodes[n];
        node->index = n;
        list_values(graph, node->inputs, node->input_count);
        for (int i = 0; i < node->attribute_count; i++) {
            const onnx_graph *inner = subgraph_at(node, i);
            if (!inner)
                continue;
            list_values(graph, inner->inputs, inner->input_count);
            list_nodes(graph, inner->nodes, inner->node_count);
        }
        list_values(graph, node->outputs, node->output_count);
    }
}

bool lowering_prune(lowering *graph)
{
    for (; graph->values.count > 0; graph->values.count--)
        graph->values.items[graph->values.count - 1]->index = UNUSED;
    mark_needed(graph->outputs, graph->output_count);
    graph->nodes.count = (size_t)keep_needed(graph->nodes.items, (int)graph->nodes.count);
    list_values(graph, graph->of_trace_value, graph->input_count);
    list_nodes(graph, graph->nodes.items, (int)graph->nodes.count);
    return !failed();
}
