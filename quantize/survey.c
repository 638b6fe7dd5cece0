/* Who reads each value of the graph, and which values are constant. */
#include <string.h>

#include "libtensor/dispatch/transfer.h"
#include "onnx_format/encode.h"
#include "onnx_import/load/loader.h"
#include "quantize/quantizer.h"

enum {
    DEEPEST_CONSTANT = 32 /* evaluating one recurses this far */
};

bool node_is(const onnx_node *node, const char *types)
{
    return node && !node->domain && is_listed(node->type, strlen(node->type), types);
}

onnx_value *input_at(const onnx_node *node, int index)
{
    return index < node->input_count ? node->inputs[index] : NULL;
}

double number_attribute(const onnx_node *node, const char *name, double fallback)
{
    const onnx_attribute *found =
        onnx_find_attribute(node->attributes, node->attribute_count, name);
    if (found && found->kind == ONNX_ATTR_INT)
        return (double)found->integer;
    return found && found->kind == ONNX_ATTR_FLOAT ? found->real : fallback;
}

bool visit_nodes(quantizer *self, const onnx_graph *graph, node_visitor *visit, bool backwards)
{
    for (int n = 0; n < graph->node_count && !failed(); n++) {
        onnx_node *node = graph->nodes[backwards ? graph->node_count - 1 - n : n];
        for (int i = 0; i < node->attribute_count; i++) {
            if (graph_at(node, i))
                visit_nodes(self, graph_at(node, i), visit, backwards);
        }
        if (!failed())
            visit(self, node);
    }
    return !failed();
}

/* The survey ---------------------------------------------------------------------------------- */

static uint64_t key_of_name(const char *name)
{
    return hash_bytes(0, name, strlen(name));
}

/* A layer that took over a batch norm has a new tensor under its old name. */
static bool is_parameter(const quantizer *self, const onnx_value *value)
{
    return value->constant && (map_get(&self->parameters, (uintptr_t)value->constant->storage) ||
                               map_get(&self->parameters, key_of_name(value->name)));
}

static void index_parameters(quantizer *self)
{
    wk_named_tensors parameters = wk_named_parameters(self->module);
    for (int64_t i = 0; i < parameters.count && !failed(); i++) {
        map_put(&self->parameters, key_of_name(parameters.items[i].name), self);
        map_put(&self->parameters, (uintptr_t)parameters.items[i].tensor->storage, self);
    }
}

static void note_values(quantizer *self, const onnx_graph *graph, onnx_value *const *values,
                        int count, value_notes notes)
{
    notes.graph = graph;
    for (int i = 0; i < count; i++) {
        if (!values[i])
            continue;
        notes.name = values[i]->name;
        values[i]->analysis = arena_copy(self->memory, &notes, 1, sizeof notes);
        values[i]->index = 0; /* as prune_graph and name_parts expect it */
    }
}

static void note_stored(quantizer *self, const onnx_graph *graph, onnx_value *value)
{
    const wk_tensor *x = value->constant;
    const WkOnnx__Tensor *opaque = !x && value->stored ? value->stored->message->tensor : NULL;
    self->stored_bytes += x        ? x->numel * element_size(x)
                          : opaque ? (int64_t)opaque->raw_data.len
                                   : 0;
    note_values(self, graph, &value, 1,
                (value_notes){.is_constant = true, .is_learned = is_parameter(self, value)});
    if (x && x->device)
        value->constant = arena_retain(self->memory, on_host(x));
}

static void note_readers(const onnx_graph *graph, onnx_value *const *values, int count,
                         onnx_node *reader)
{
    for (int i = 0; i < count && !failed(); i++) {
        value_notes *notes = values[i] ? notes_of(values[i]) : NULL;
        if (notes)
            notes->reader = notes->reader_count++ == 0 && notes->graph == graph ? reader : NULL;
    }
}

/* What the node's outputs inherit from its inputs. */
static value_notes inherited_notes(const onnx_node *node)
{
    value_notes notes = {.is_constant = !strstr(node->type, "Random") &&
                                        !node_is(node, "Bernoulli Dropout Multinomial"),
                         .is_dequantized = strstr(node->type, "Dequantize")};
    bool takes_sizes = node_is(node, "Shape Size");
    for (int i = 0; i < node->attribute_count; i++)
        notes.is_constant &= !graph_at(node, i);
    for (int i = 0; i < node->input_count; i++) {
        const value_notes *input = node->inputs[i] ? notes_of(node->inputs[i]) : NULL;
        if (!input)
            continue;
        notes.is_constant &= input->is_constant && input->depth < DEEPEST_CONSTANT;
        notes.depth = (int)max_int64(notes.depth, input->depth + 1);
        notes.is_learned |= input->is_learned && !takes_sizes;
        notes.is_dequantized |= input->is_dequantized && !takes_sizes;
    }
    return notes.is_constant ? notes : (value_notes){0};
}

static void survey_graph(quantizer *self, const onnx_graph *graph)
{
    note_values(self, graph, graph->inputs, graph->input_count,
                (value_notes){.is_graph_input = true});
    for (int i = 0; i < graph->initializer_count; i++)
        note_stored(self, graph, graph->initializers[i]);
    for (int n = 0; n < graph->node_count && !failed(); n++) {
        onnx_node *node = graph->nodes[n];
        note_readers(graph, node->inputs, node->input_count, node);
        for (int i = 0; i < node->attribute_count; i++) {
            if (graph_at(node, i))
                survey_graph(self, graph_at(node, i));
        }
        self->has_integer_nodes |= strstr(node->type, "uantize") || strstr(node->type, "NBits");
        if (node_is(node, "Constant"))
            note_stored(self, graph, node->outputs[0]);
        else if (!failed())
            note_values(self, graph, node->outputs, node->output_count, inherited_notes(node));
    }
    note_readers(graph, graph->outputs, graph->output_count, NULL);
}

bool survey_values(quantizer *self)
{
    if (self->parameters.count == 0)
        index_parameters(self);
    self->stored_bytes = 0;
    if (!failed())
        survey_graph(self, self->graph);
    return !failed();
}

/* Constants ----------------------------------------------------------------------------------- */

wk_module *borrowing_module(quantizer *self, const onnx_graph *graph)
{
    WkOnnx__Model *model = encode_model(self->memory, graph, self->export.opset);
    wk_import_opts options = import_options_for(self);
    options.by_use_alone = true;
    return import_encoded((encoded_model){self->memory, model, .lends_tensors = true}, &options);
}

typedef struct computation {
    onnx_value *result;
    LIST_OF(onnx_node *) nodes;
    LIST_OF(onnx_value *) initializers;
} computation;

static bool gather_steps(computation *steps, onnx_value *value)
{
    if (!value || notes_of(value)->evaluated_for == steps->result)
        return true;
    notes_of(value)->evaluated_for = steps->result;
    value->is_updated = false;
    onnx_node *node = value->producer;
    if (!node)
        return LIST_PUSH(&steps->initializers, value);
    for (int i = 0; i < node->output_count; i++) {
        if (node->outputs[i])
            notes_of(node->outputs[i])->evaluated_for = steps->result;
    }
    for (int i = 0; i < node->input_count; i++) {
        if (!gather_steps(steps, node->inputs[i]))
            return false;
    }
    return LIST_PUSH(&steps->nodes, node);
}

wk_tensor *constant_of(quantizer *self, onnx_value *value)
{
    value->is_updated = false;
    if (value->constant || failed())
        return value->constant;
    wk_scope *scope = wk_scope_open();
    computation steps = {.result = value};
    if (gather_steps(&steps, value)) {
        onnx_graph graph = {.nodes = steps.nodes.items,
                            .outputs = &value,
                            .initializers = steps.initializers.items,
                            .node_count = (int)steps.nodes.count,
                            .output_count = 1,
                            .initializer_count = (int)steps.initializers.count};
        wk_tensors results = wk_forward_multi(borrowing_module(self, &graph), (wk_tensors){0});
        value->constant = failed() ? NULL : arena_retain(self->memory, results.items[0]);
    }
    memory_free((void *)steps.nodes.items);
    memory_free((void *)steps.initializers.items);
    wk_scope_close(scope);
    return value->constant;
}
