#include "onnx_export/lowering.h"

#include <string.h>

#include "libtensor/base/object.h"
#include "libtensor/base/scope.h"

enum {
    UNUSED = -1,
    NEEDED = -2
};

/* No operator that symbolics use directly has changed its form since this opset. So an op that
 * needs an operator which is not allowed can be written as for an earlier opset, down to this. */
enum {
    OLDEST_COMPATIBLE_OPSET = 13
};

static void destroy_lowering(void *self)
{
    lowering *graph = self;
    memory_free(graph->nodes.items);
    memory_free(graph->values.items);
    memory_free(graph->held.items);
    release(graph->memory);
}

/* `marked` is the value's twin in the main trace, which knows what varies. */
static onnx_value *describe(onnx_value *value, const trace_value *traced, const trace_value *marked)
{
    if (!value)
        return NULL;
    value->dtype = traced->dtype;
    value->rank = traced->shape.count;
    memcpy(value->sizes, traced->shape.items, sizeof value->sizes);
    value->dynamic_dims = marked->dynamic_dims;
    if (!marked->dynamic_dims && marked->producer && node_shape_is_from_data(marked->producer))
        value->dynamic_dims = (1U << value->rank) - 1;
    return value;
}

typedef struct trace_pair {
    const wk_trace *traced, *marked;
} trace_pair;

static onnx_value *value_for(lowering *graph, trace_pair traces, const trace_value *traced)
{
    if (!traced)
        return NULL;
    onnx_value **known = &graph->of_trace_value[traced->index];
    if (*known)
        return *known;
    const trace_value *marked = traces.marked->values.items[traced->index];
    if (marked->dynamic_dims)
        return fail_null(WK_ERROR_TRACE,
                         "the model makes a tensor %s from host memory whose shape changes with a "
                         "dynamic axis; make it with ops, such as wk_arange",
                         DIMS_TEXT(marked->shape));
    *known = describe(new_onnx_value(graph), traced, marked);
    if (*known) {
        (*known)->constant = marked->varies ? traced->constant : marked->constant;
        (*known)->name = marked->name;
    }
    return *known;
}

static bool is_weight(const onnx_value *value)
{
    return value && value->constant &&
           (value->producer || (value->name && is_floating(value->dtype)));
}

/* Ops on weights stay in the file, so that each weight is there once, under its own name. */
static bool is_folded_away(const lowering *graph, const trace_node *marked)
{
    for (int i = 0; i < marked->output_count; i++) {
        if (marked->outputs[i] && !marked->outputs[i]->constant)
            return false;
    }
    for (int i = 0; i < marked->input_count; i++) {
        const trace_value *input = marked->inputs[i];
        if (node_reads_input(marked, i) && ((input->name && is_floating(input->dtype)) ||
                                            is_weight(graph->of_trace_value[input->index])))
            return false;
    }
    return true;
}

static void write_as_for(export_call *call, int opset)
{
    call->opset = opset;
    call->row = find_symbolic(call->op, opset);
    if (call->row)
        call->row->write(call);
    else
        refuse(call, "ONNX has no operators for it at this opset");
}

static void run_symbolic(export_call *call)
{
    export_target *target = call->lowering->target;
    for (int opset = target->opset; target->allowed_operators && opset >= OLDEST_COMPATIBLE_OPSET;
         opset--) {
        errors_mute();
        write_as_for(call, opset);
        bool refused = *target->refusal;
        errors_unmute(refused);
        if (!refused)
            return;
        *target->refusal = '\0';
    }
    write_as_for(call, target->opset);
}

static void bind_outputs(const export_call *call, const trace_node *node, const trace_node *marked)
{
    for (int i = 0; i < node->output_count && !failed(); i++) {
        onnx_value *output = call->outputs[i];
        if (!node->outputs[i] || (!output && !call->expected[i]))
            continue;
        if (!output) {
            record_error(WK_ERROR_TRACE, "the symbolic of %s gave no result %d",
                         node_description(node), i);
            return;
        }
        if (output->rank == ONNX_UNKNOWN_RANK)
            describe(output, node->outputs[i], marked->outputs[i])->constant =
                marked->outputs[i]->constant;
        call->lowering->of_trace_value[node->outputs[i]->index] = output;
        if (node_shape_is_from_data(marked))
            (void)LIST_PUSH(&call->lowering->held, output);
    }
}

static void lower_node(lowering *graph, trace_pair traces, size_t index, const bool *is_used)
{
    const trace_node *node = traces.traced->nodes.items[index];
    const trace_node *marked = traces.marked->nodes.items[index];
    if (is_folded_away(graph, marked))
        return;
    wk_scope *scope = wk_scope_open();
    onnx_value **inputs = scope_allocate((size_t)node->input_count, sizeof(onnx_value *));
    onnx_value **outputs = scope_allocate((size_t)node->output_count, sizeof(onnx_value *));
    const onnx_value **expected = scope_allocate((size_t)node->output_count, sizeof(onnx_value *));
    for (int i = 0; i < node->input_count && !failed(); i++)
        inputs[i] = value_for(graph, traces, node->inputs[i]);
    for (int i = 0; i < node->output_count && !failed(); i++) {
        if (node->outputs[i] && is_used[node->outputs[i]->index])
            expected[i] = describe(scope_allocate(1, sizeof(onnx_value)), node->outputs[i],
                                   marked->outputs[i]);
    }
    export_call call = {.lowering = graph,
                        .opset = graph->target->opset,
                        .op = node->op,
                        .attrs = node->attrs,
                        .inputs = inputs,
                        .input_count = node->input_count,
                        .expected = expected,
                        .outputs = outputs,
                        .output_count = node->output_count};
    graph->module_path = node->module_path;
    if (!failed())
        run_symbolic(&call);
    bind_outputs(&call, node, marked);
    wk_scope_close(scope);
}

static const bool *find_used_values(const wk_trace *trace)
{
    bool *is_used = scope_allocate(trace->values.count, sizeof *is_used);
    for (size_t i = 0; is_used && i < trace->nodes.count; i++) {
        const trace_node *node = trace->nodes.items[i];
        if (node_shape_is_from_data(node))
            is_used[node->outputs[0]->index] = true;
        for (int j = 0; j < node->input_count; j++) {
            if (node->inputs[j])
                is_used[node->inputs[j]->index] = true;
        }
    }
    for (size_t i = 0; is_used && i < trace->outputs.count; i++)
        is_used[trace->outputs.items[i]->index] = true;
    return is_used;
}

/* An output needs a name of its own, and so a node of its own. */
static void bind_graph_outputs(lowering *graph, trace_pair traces)
{
    graph->module_path = "";
    export_call call = {.lowering = graph, .opset = graph->target->opset};
    for (int i = 0; i < graph->output_count && !failed(); i++) {
        const trace_value *traced = traces.traced->outputs.items[i];
        onnx_value *output = value_for(graph, traces, traced);
        if (output && (!output->producer || output->is_output))
            output = emit(&call, "Identity", VALUES(output), NULL);
        graph->outputs[i] = describe(output, traced, traces.marked->outputs.items[i]);
        if (output)
            output->is_output = true;
    }
}

lowering *lower_probe(const probe_set *probes, int which, export_target *target)
{
    trace_pair traces = {probes->items[which].trace, probes->main};
    const wk_trace *trace = traces.traced;
    lowering *graph = failed() ? NULL : wk_handle_new(sizeof *graph, destroy_lowering);
    arena *memory = graph ? retain(arena_new()) : NULL;
    if (!memory)
        return NULL;
    *graph = (lowering){
        .memory = memory,
        .target = target,
        .of_trace_value = arena_allocate(memory, trace->values.count, sizeof(onnx_value *)),
        .outputs = arena_allocate(memory, trace->outputs.count, sizeof(onnx_value *)),
        .input_count = trace->input_count,
        .output_count = (int)trace->outputs.count};
    const bool *is_used = find_used_values(trace);
    for (int i = 0; i < trace->input_count && !failed(); i++)
        graph->of_trace_value[i] =
            describe(new_onnx_value(graph), trace->values.items[i], traces.marked->values.items[i]);
    for (size_t i = 0; i < trace->nodes.count && !failed(); i++)
        lower_node(graph, traces, i, is_used);
    bind_graph_outputs(graph, traces);
    return !failed() && lowering_prune(graph) ? graph : NULL;
}

static void mark_needed(onnx_value *const *values, int count)
{
    for (int i = 0; i < count; i++) {
        if (values[i])
            values[i]->index = NEEDED;
    }
}

static void list_values(lowering *graph, onnx_value *const *values, int count)
{
    for (int i = 0; i < count; i++) {
        if (values[i] && values[i]->index < 0 && LIST_PUSH(&graph->values, values[i]))
            values[i]->index = (int)graph->values.count - 1;
    }
}

bool lowering_prune(lowering *graph)
{
    for (; graph->values.count > 0; graph->values.count--)
        graph->values.items[graph->values.count - 1]->index = UNUSED;
    mark_needed(graph->outputs, graph->output_count);
    mark_needed(graph->held.items, (int)graph->held.count);
    for (size_t i = graph->nodes.count; i-- > 0;) {
        onnx_node *node = graph->nodes.items[i];
        node->index = UNUSED;
        for (int j = 0; j < node->output_count; j++)
            node->index =
                node->outputs[j] && node->outputs[j]->index == NEEDED ? NEEDED : node->index;
        if (node->index == NEEDED)
            mark_needed(node->inputs, node->input_count);
    }

    list_values(graph, graph->of_trace_value, graph->input_count);
    size_t kept = 0;
    for (size_t i = 0; i < graph->nodes.count; i++) {
        onnx_node *node = graph->nodes.items[i];
        if (node->index != NEEDED)
            continue;
        node->index = (int)kept;
        graph->nodes.items[kept++] = node;
        list_values(graph, node->inputs, node->input_count);
        list_values(graph, node->outputs, node->output_count);
    }
    graph->nodes.count = kept;
    return !failed();
}
