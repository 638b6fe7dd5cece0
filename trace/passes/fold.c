/* Constant folding, with the kernels that ran the ops in the first place. */
#include <wick/autocast.h>
#include <wick/creation.h>

#include "libtensor/base/scope.h"
#include "libtensor/dispatch/apply.h"
#include "libtensor/ops/view.h"
#include "trace/trace_graph.h"

static int64_t element_count(const trace_value *value)
{
    return dims_product(value->shape, 0, value->shape.count);
}

static bool can_fold(const trace_node *node, int64_t largest)
{
    if (!node->op->infer || node->bodies[0] || node->output_count == 0)
        return false;
    for (int i = 0; i < node->input_count; i++) {
        const trace_value *input = node->inputs[i];
        if (!input)
            continue;
        if (node_reads_input(node, i) && !input->constant)
            return false;
        largest = max_int64(largest, element_count(input));
    }
    for (int i = 0; i < node->output_count; i++) {
        const trace_value *output = node->outputs[i];
        if (output && (is_variable(output) || element_count(output) > largest))
            return false;
    }
    return true;
}

/* An input whose shape alone matters is stood in for by a tensor that takes no memory. */
static wk_tensor *tensor_for(const trace_value *value)
{
    if (!value || value->constant)
        return value ? value->constant : NULL;
    return wk_expand(wk_zeros(WK_NO_DIMS, WK_OPTS(wk_tensor_opts, .dtype = value->dtype)),
                     value->shape);
}

static void fold_node(wk_trace *trace, const trace_node *node)
{
    wk_scope *scope = wk_scope_open();
    wk_set_autocast(WK_FLOAT32); /* the graph has its casts */
    wk_tensor **tensors =
        scope_allocate((size_t)node->input_count + (size_t)node->output_count, sizeof(wk_tensor *));
    for (int i = 0; tensors && i < node->input_count; i++)
        tensors[i] = tensor_for(node->inputs[i]);
    if (tensors && apply_multi(node->op, tensors, node->input_count, node->attrs,
                               tensors + node->input_count, node->output_count)) {
        for (int i = 0; i < node->output_count; i++) {
            if (node->outputs[i] &&
                check_traced_shape(node->outputs[i], tensors[node->input_count + i]))
                node->outputs[i]->constant =
                    arena_retain(trace->memory, tensors[node->input_count + i]);
        }
    }
    wk_scope_close(scope);
}

static void fold_nodes(wk_trace *trace, trace_node *const *nodes, size_t count, int64_t largest,
                       const op_def *kept)
{
    for (size_t i = 0; i < count && !failed(); i++) {
        if (nodes[i]->op != kept && can_fold(nodes[i], largest))
            fold_node(trace, nodes[i]);
        for (int j = 0; j < COUNT_OF(nodes[i]->bodies) && nodes[i]->bodies[j]; j++)
            fold_nodes(trace, nodes[i]->bodies[j]->nodes, (size_t)nodes[i]->bodies[j]->node_count,
                       largest, kept);
    }
}

bool trace_fold_constants(wk_trace *trace, int64_t largest, const op_def *kept)
{
    fold_nodes(trace, trace->nodes.items, trace->nodes.count, largest, kept);
    return !failed();
}
