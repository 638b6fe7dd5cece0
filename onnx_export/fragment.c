#include "onnx_export/fragment.h"

#include "onnx_export/lowering.h"

enum {
    PLACEHOLDER = -3 /* its `analysis` is the value that takes its place */
};

/* A packed form is an initializer of its own, which all fragments share. */
static onnx_value *value_for(onnx_value *placeholder, onnx_value *given)
{
    if (!is_initializer(given))
        return given;
    given->is_updated |= placeholder->is_updated;
    given->tensor_notes = placeholder->tensor_notes;
    if (!placeholder->stored)
        return given;
    if (!given->analysis) {
        placeholder->name = given->name;
        given->analysis = placeholder;
    }
    return given->analysis;
}

static void connect_inputs(onnx_graph *graph)
{
    graph->initializer_count = 0; /* the main graph gets them */
    for (int n = 0; n < graph->node_count; n++) {
        onnx_node *node = graph->nodes[n];
        for (int i = 0; i < node->input_count; i++) {
            if (node->inputs[i] && node->inputs[i]->index == PLACEHOLDER)
                node->inputs[i] = node->inputs[i]->analysis;
        }
        for (int i = 0; i < node->attribute_count; i++) {
            if (graph_at(node, i))
                connect_inputs(graph_at(node, i));
        }
    }
}

static void write_fragment(export_call *call)
{
    const fragment_attrs *attrs = call->attrs;
    lowering *lowered = call->lowering;
    onnx_graph *graph = attrs->graph;
    /* The search for an opset that works writes no file, and asks only about the other ops. */
    if (call->opset != attrs->opset) {
        for (int i = 0; i < call->output_count; i++)
            call->outputs[i] = new_onnx_value(lowered);
        return;
    }
    for (int i = 0; i < graph->input_count; i++) {
        onnx_value *placeholder = graph->inputs[i];
        placeholder->analysis = value_for(placeholder, call->inputs[i]);
        placeholder->index = placeholder->analysis == placeholder ? 0 : PLACEHOLDER;
    }
    connect_inputs(graph);
    for (int n = 0; n < graph->node_count && LIST_PUSH(&lowered->nodes, graph->nodes[n]); n++) {
        graph->nodes[n]->index = lowered->scope->number;
        graph->nodes[n]->module_path = lowered->module_path;
    }
    for (int i = 0; i < call->output_count; i++)
        call->outputs[i] = graph->outputs[i];
}

static const symbolic rows[] = {{&fragment_op, .write = write_fragment}, {0}};

const op_def fragment_op = {"an imported node",
                            ATTRS(fragment_attrs, ATTR(fragment_attrs, identity)),
                            .symbolics = (void *)rows};
