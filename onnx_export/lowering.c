#include "onnx_export/lowering.h"

#include <string.h>

#include "libtensor/base/object.h"
#include "libtensor/base/scope.h"
#include "libtensor/ops/copy.h"
#include "libtensor/ops/levels.h"
#include "onnx_export/positions.h"

/* No operator that symbolics use directly has changed its form since this opset. So an op that
 * needs an operator which is not allowed can be written as for an earlier opset, down to this. */
enum {
    OLDEST_COMPATIBLE_OPSET = 13
};

static void destroy_lowering(void *self)
{
    lowering *graph = self;
    memory_free(graph->nodes.items);
    map_free(&graph->axis_names);
    map_free(&graph->schemas);
    map_free(&graph->sizes);
    release(graph->memory);
}

static onnx_value *describe(const lowering *graph, onnx_value *value, const trace_value *traced)
{
    if (!value)
        return NULL;
    value->dtype = traced->dtype;
    value->rank = traced->shape.count;
    value->shape = traced->sizes;
    value->dynamic_dims = 0;
    for (int d = 0; d < value->rank; d++) {
        extent size = traced->sizes.items[d];
        value->sizes[d] = size.concrete;
        value->dynamic_dims |= (unsigned)!is_fixed(size) << d;
        value->axis_names[d] = is_fixed(size) ? NULL : map_get(&graph->axis_names, size.formula);
    }
    return value;
}

onnx_value *lowered_value(lowering *graph, const trace_value *traced)
{
    if (!traced)
        return NULL;
    onnx_value **known = &graph->of_trace_value[traced->index];
    if (*known)
        return *known;
    if (!traced->constant)
        return fail_null(WK_ERROR_TRACE, "a size of the result of %s is needed to compute it",
                         node_description(traced->producer));
    *known = describe(graph, new_onnx_value(graph), traced);
    if (*known) {
        (*known)->constant = traced->constant;
        (*known)->name = traced->name;
    }
    return *known;
}

static bool is_weight(const onnx_value *value)
{
    return value && value->constant &&
           (value->producer || (value->name && is_floating(value->dtype)));
}

static bool widens_quantized_weight(const trace_node *node)
{
    const trace_value *input = node->op == &convert_op ? node->inputs[0] : NULL;
    return node->op == &dequantize_op || (input && input->name && holds_bytes(input->dtype));
}

/* Ops on weights stay in the file, so that each weight is there once, under its own name. */
static bool is_folded_away(const lowering *graph, const trace_node *node)
{
    for (int i = 0; i < node->output_count; i++) {
        if (node->outputs[i] && !node->outputs[i]->constant)
            return false;
    }
    for (int i = 0; i < node->input_count; i++) {
        const trace_value *input = node->inputs[i];
        if (node_reads_input(node, i) && ((input->name && is_floating(input->dtype)) ||
                                          is_weight(graph->of_trace_value[input->index])))
            return false;
    }
    return node->output_count > 0 && !widens_quantized_weight(node);
}

static void count_uses(lowering *graph, trace_node *const *nodes, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        const trace_node *node = nodes[i];
        for (int j = 0; j < node->input_count; j++) {
            if (node->inputs[j])
                graph->use_counts[node->inputs[j]->index]++;
        }
        for (int j = 0; j < COUNT_OF(node->bodies) && node->bodies[j]; j++)
            count_uses(graph, node->bodies[j]->nodes, (size_t)node->bodies[j]->node_count);
    }
}

bool is_sole_use_of_initializer(const export_call *call, int index)
{
    return is_initializer(call->inputs[index]) &&
           call->lowering->use_counts[call->node->inputs[index]->index] == 1;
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
    for (int opset = target->opset;
         target->allowed_operators && !call->node->bodies[0] && opset >= OLDEST_COMPATIBLE_OPSET;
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

onnx_value *varying_attribute(export_call *call, const double *field)
{
    size_t offset = (size_t)((const char *)field - (const char *)call->attrs);
    unsigned bit = 1;
    for (const varying_attr *attr = call->node->varying_attrs; attr; attr = attr->next, bit <<= 1) {
        if (attr->offset == offset) {
            call->used_varying_attrs |= bit;
            return lowered_value(call->lowering, attr->value);
        }
    }
    return NULL;
}

static void check_varying_attrs_were_used(export_call *call)
{
    unsigned bit = 1;
    for (const varying_attr *attr = call->node->varying_attrs; attr; attr = attr->next, bit <<= 1) {
        const attr_field *field = call->op->fields;
        while (field->offset != attr->offset)
            field++;
        if (!(call->used_varying_attrs & bit))
            refuse(call,
                   "its %s changes with a size that the model read, and must be fixed; compute "
                   "that with ops on wk_size_of instead",
                   field->name);
    }
}

static void bind_outputs(const export_call *call)
{
    const trace_node *node = call->node;
    for (int i = 0; i < node->output_count && !failed(); i++) {
        onnx_value *output = call->outputs[i];
        if (!node->outputs[i] || (!output && !call->expected[i]))
            continue;
        if (!output) {
            record_error(WK_ERROR_TRACE, "the symbolic of %s gave no result %d",
                         node_description(node), i);
            return;
        }
        if (output->rank == ONNX_UNKNOWN_RANK && !node->outputs[i]->opaque)
            describe(call->lowering, output, node->outputs[i])->constant =
                node->outputs[i]->constant;
        call->lowering->of_trace_value[node->outputs[i]->index] = output;
        if (call->expected[i])
            offer_sizes(call->lowering, output);
    }
}

/* Such a result is not computed, since ONNX Runtime's optimizer mistakes empty constants: it drops
 * an Add of one, say, and the broadcasting with it. */
static bool is_always_empty(const trace_node *node, const trace_value *result)
{
    for (int d = 0; d < result->sizes.count; d++) {
        const formula *size = formula_of(result->sizes.items[d]);
        if (size && size->source == result)
            return false;
    }
    return !node->bodies[0] && !node->varying_attrs && !result->opaque &&
           is_fixed_at(extents_product(result->sizes, 0, result->sizes.count), 0);
}

static void lower_node(lowering *graph, const trace_node *node)
{
    if (is_folded_away(graph, node))
        return;
    wk_scope *scope = wk_scope_open();
    onnx_value **inputs = scope_allocate((size_t)node->input_count, sizeof(onnx_value *));
    onnx_value **outputs = scope_allocate((size_t)node->output_count, sizeof(onnx_value *));
    const onnx_value **expected = scope_allocate((size_t)node->output_count, sizeof(onnx_value *));
    for (int i = 0; i < node->input_count && !failed(); i++)
        inputs[i] = lowered_value(graph, node->inputs[i]);
    for (int i = 0; i < node->output_count && !failed(); i++) {
        if (node->outputs[i] && node->outputs[i]->is_used)
            expected[i] = describe(graph, scope_allocate(1, sizeof(onnx_value)), node->outputs[i]);
    }
    export_call call = {.lowering = graph,
                        .opset = graph->target->opset,
                        .op = node->op,
                        .attrs = node->attrs,
                        .node = node,
                        .inputs = inputs,
                        .input_count = node->input_count,
                        .expected = expected,
                        .outputs = outputs,
                        .output_count = node->output_count};
    graph->module_path = node->module_path;
    const trace_value *result = node->output_count == 1 ? node->outputs[0] : NULL;
    if (!failed() && result && is_always_empty(node, result))
        outputs[0] = onnx_empty(&call, result->dtype, result->sizes);
    else if (!failed())
        run_symbolic(&call);
    check_varying_attrs_were_used(&call);
    bind_outputs(&call);
    wk_scope_close(scope);
}

static bool open_scope(lowering *graph)
{
    graph_scope scope = {graph->scope, graph->scope_count++, .first_node = graph->nodes.count};
    graph_scope *kept = arena_copy(graph->memory, &scope, 1, sizeof scope);
    graph->scope = kept ? kept : graph->scope;
    return kept;
}

static onnx_value **describe_inputs(lowering *graph, trace_value *const *inputs, int count)
{
    onnx_value **values = arena_allocate(graph->memory, (size_t)count, sizeof(onnx_value *));
    for (int i = 0; i < count && !failed(); i++) {
        values[i] = graph->of_trace_value[inputs[i]->index] =
            describe(graph, new_onnx_value(graph), inputs[i]);
        if (values[i])
            offer_sizes(graph, values[i]);
    }
    return values;
}

/* An output needs a name of its own, and so a node of its own in its graph. It also waits for the
 * checks, since a runtime drops what no output needs. */
static onnx_value **lower_outputs(lowering *graph, trace_value *const *traced, int count)
{
    export_call call = {.lowering = graph, .opset = graph->target->opset};
    onnx_value **outputs = arena_allocate(graph->memory, (size_t)count, sizeof(onnx_value *));
    for (int i = 0; i < count && !failed(); i++) {
        onnx_value *output = lowered_value(graph, traced[i]);
        if (graph->scope->checked)
            output = emit(&call, "Gather",
                          VALUES(onnx_unsqueeze(&call, output, WK_DIMS(0)), graph->scope->checked),
                          NULL);
        else if (output && (!output->producer || output->is_output ||
                            output->producer->index != graph->scope->number))
            output = emit(&call, "Identity", VALUES(output), NULL);
        outputs[i] = describe(graph, output, traced[i]);
        if (output)
            output->is_output = true;
    }
    return outputs;
}

onnx_value *onnx_scalar_input(export_call *call, wk_dtype dtype)
{
    return describe(call->lowering, new_onnx_value(call->lowering), &(trace_value){.dtype = dtype});
}

onnx_graph *lower_body(export_call *call, int which, onnx_value *const *extra_inputs,
                       int extra_count)
{
    lowering *graph = call->lowering;
    const trace_body *body = call->node->bodies[which];
    if (failed() || !open_scope(graph))
        return NULL;
    onnx_graph lowered = {.input_count = extra_count + body->input_count,
                          .output_count = body->output_count};
    onnx_value **own = describe_inputs(graph, body->inputs, body->input_count);
    lowered.inputs =
        arena_allocate(graph->memory, (size_t)lowered.input_count, sizeof(onnx_value *));
    for (int i = 0; i < lowered.input_count && !failed(); i++)
        lowered.inputs[i] = i < extra_count ? extra_inputs[i] : own[i - extra_count];
    for (int i = 0; i < body->node_count && !failed(); i++)
        lower_node(graph, body->nodes[i]);
    graph->module_path = call->node->module_path;
    lowered.outputs = lower_outputs(graph, body->outputs, body->output_count);

    graph_scope *scope = graph->scope;
    lowered.node_count = (int)(graph->nodes.count - scope->first_node);
    if (lowered.node_count > 0)
        lowered.nodes = arena_copy(graph->memory, graph->nodes.items + scope->first_node,
                                   (size_t)lowered.node_count, sizeof(onnx_node *));
    graph->nodes.count = scope->first_node;
    scope->is_closed = true;
    graph->scope = scope->outer;
    return failed() ? NULL : arena_copy(graph->memory, &lowered, 1, sizeof lowered);
}

static void name_axes(lowering *graph)
{
    const axis_set *axes = graph->target->axes;
    for (int i = 0; i < graph->input_count; i++) {
        extents sizes = graph->trace->values.items[i]->sizes;
        for (int d = 0; d < sizes.count; d++) {
            if (!is_fixed(sizes.items[d]))
                map_put(&graph->axis_names, sizes.items[d].formula,
                        (void *)axes->items[axes->of_input[i][d]].name);
        }
    }
}

lowering *lower_trace(const wk_trace *trace, export_target *target)
{
    lowering *graph = failed() ? NULL : wk_handle_new(sizeof *graph, destroy_lowering);
    arena *memory = graph ? retain(arena_new()) : NULL;
    if (!memory)
        return NULL;
    *graph = (lowering){.memory = memory,
                        .target = target,
                        .trace = trace,
                        .of_trace_value =
                            arena_allocate(memory, trace->values.count, sizeof(onnx_value *)),
                        .use_counts = arena_allocate(memory, trace->values.count, sizeof(int)),
                        .input_count = trace->input_count,
                        .output_count = (int)trace->outputs.count};
    if (!open_scope(graph) || failed())
        return NULL;
    name_axes(graph);
    count_uses(graph, trace->nodes.items, trace->nodes.count);
    describe_inputs(graph, trace->values.items, trace->input_count);
    for (size_t i = 0; i < trace->nodes.count && !failed(); i++)
        lower_node(graph, trace->nodes.items[i]);
    graph->module_path = "";
    graph->outputs = lower_outputs(graph, trace->outputs.items, graph->output_count);
    return failed() ? NULL : graph;
}
