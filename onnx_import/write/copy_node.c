#include "onnx_import/write/copy_node.h"

#include <string.h>

#include "onnx_import/run/conversion.h"
#include "onnx_import/write/adaptation.h"

/* A copy of `model` with lists of its own. */
static onnx_node *new_node(arena *memory, onnx_node model)
{
    onnx_node *node = failed() ? NULL : arena_copy(memory, &model, 1, sizeof model);
    if (!node)
        return NULL;
    node->inputs = arena_allocate(memory, (size_t)max_int64(model.input_count, SPARE_INPUTS),
                                  sizeof(onnx_value *));
    node->outputs =
        arena_copy(memory, model.outputs, (size_t)model.output_count, sizeof(onnx_value *));
    node->attributes = arena_allocate(memory, (size_t)model.attribute_count + SPARE_ATTRIBUTES,
                                      sizeof(onnx_attribute));
    if (failed())
        return NULL;
    for (int i = 0; i < model.input_count; i++)
        node->inputs[i] = model.inputs[i];
    for (int i = 0; i < model.attribute_count; i++)
        node->attributes[i] = model.attributes[i];
    return node;
}

void drop_defaults(adaptation *self, const schema *source, const schema *target)
{
    onnx_node *node = self->node;
    drop_attribute(self, "consumed_inputs");
    int count = 0;
    for (int i = 0; i < node->attribute_count; i++) {
        const onnx_attribute *attribute = &node->attributes[i];
        if (has_passing_attribute(source, attribute->name) &&
            !has_passing_attribute(target, attribute->name))
            refuse_if(self, !states_default(source, attribute));
        else
            node->attributes[count++] = *attribute;
    }
    node->attribute_count = count;
    while (node->input_count > 0 && !node->inputs[node->input_count - 1])
        node->input_count--;
    while (node->output_count > 1 && !node->outputs[node->output_count - 1] &&
           !formal_at(&target->outputs, node->output_count - 1))
        node->output_count--;
}

/* wk_module_to also converts constants that can have only one dtype, such as Resize's scales. */
static void restore_constants(adaptation *self, const schema *target)
{
    for (int i = 0; i < self->node->input_count; i++) {
        const formal *wanted = formal_at(&target->inputs, i);
        wk_tensor *x = known_constant(input_of(self, i));
        if (x && is_floating(x->dtype) && x->dtype != WK_FLOAT32 && wanted &&
            wanted->types == 1U << onnx_dtype_code(WK_FLOAT32))
            self->node->inputs[i] = constant_value(self, wk_to(wk_detach(x), WK_FLOAT32));
    }
}

/* Of an operator that its opset does not define, nothing says what another opset makes of it. But
 * ONNX Runtime has two such at every opset, and the standard took one over as it was. */
static bool means_the_same_undefined(const adaptation *self)
{
    return self->to == max_int64(self->from, WK_LOWEST_OPSET) ||
           type_is(self, "LayerNormalization SimplifiedLayerNormalization");
}

static void check_against_schema(adaptation *self)
{
    const onnx_node *node = self->node;
    bool retyped = self->copier->retyped;
    schema source = find_schema(node->type, self->from), target = find_schema(node->type, self->to);
    refuse_if(self, source.since == 0 && !self->is_helper && !means_the_same_undefined(self));
    if (!target.exists) {
        refuse_if(self, source.since != target.since || retyped);
        return;
    }
    bool is_same = source.since == target.since;
    if (source.since == 0)
        source = find_schema(node->type, first_opset_of(node->type));
    if (self->from != self->to)
        drop_defaults(self, &source, &target);
    if (retyped)
        restore_constants(self, &target);
    if (infer_facts(self->copier->memory, node, &target) &&
        (!is_same || retyped || self->is_helper))
        refuse_if(self, !operands_fit(node, retyped ? NULL : &source, &target));
}

void place_node(adaptation *self)
{
    onnx_node *node = self->node;
    self->is_placed = true;
    if (node->domain)
        refuse_if(self, self->copier->retyped);
    else if (!self->is_refused && !failed())
        check_against_schema(self);
    for (int i = 0; !self->is_refused && i < node->output_count; i++) {
        if (node->outputs[i])
            node->outputs[i]->producer = node;
    }
    refuse_if(self, failed() || !LIST_PUSH(self->nodes, node));
}

static void apply_adapters(adaptation *self, const adapter *table)
{
    for (const adapter *row = table;
         row->types && !self->is_refused && !self->is_placed && !failed(); row++) {
        if (type_is(self, row->types))
            row->run(self);
    }
}

static void adapt_and_place(adaptation *self)
{
    if (!self->node->domain && self->from != self->to) {
        apply_adapters(self, tensor_adapters);
        apply_adapters(self, layer_adapters);
    }
    if (!self->is_placed)
        place_node(self);
}

onnx_value *add_helper(adaptation *self, const char *type, onnx_value *const *inputs,
                       int input_count, const onnx_attribute *attributes, onnx_value *output)
{
    output = output ? output : constant_value(self, NULL);
    onnx_node model = {type,
                       .inputs = (onnx_value **)inputs,
                       .outputs = &output,
                       .attributes = (onnx_attribute *)attributes,
                       .input_count = input_count,
                       .output_count = 1};
    while (attributes && attributes[model.attribute_count].name)
        model.attribute_count++;
    adaptation helper = {self->copier, self->nodes, new_node(self->copier->memory, model),
                         HELPER_OPSET, self->to,    .is_helper = true};
    if (helper.node && !self->is_refused)
        adapt_and_place(&helper);
    refuse_if(self, !helper.node || helper.is_refused);
    return output;
}

static void copy_subgraphs(adaptation *self, const import_node *node)
{
    node_copier *copier = self->copier;
    for (int i = 0; i < node->attribute_count && !self->is_refused; i++) {
        onnx_attribute *attribute = &self->node->attributes[i];
        refuse_if(self, attribute->kind == ONNX_ATTR_GRAPHS);
        if (attribute->kind != ONNX_ATTR_GRAPH)
            continue;
        attribute->graph = copier->copy_subgraph && !copier->retyped
                               ? copier->copy_subgraph(copier, subgraph_at(node, i))
                               : NULL;
        refuse_if(self, !attribute->graph);
    }
}

/* Any other node that wk_module_to widened is left to wick's ops. */
static void widen_result(adaptation *self, const import_node *node)
{
    wk_dtype dtype = self->copier->converted_to;
    if (!is_widened(node, dtype))
        return;
    if (is_type(node, "Cast") && attribute_in(self, "to", ONNX_ATTR_INT))
        set_int(self, "to", onnx_dtype_code(dtype));
    else
        refuse_if(self, true);
}

bool copy_node(node_copier *copier, const import_node *node, import_mode mode,
               onnx_value *const *inputs, onnx_value *const *outputs, onnx_node_list *nodes)
{
    onnx_node model = {node->type,
                       *node->domain ? node->domain : NULL,
                       (int)max_int64(node->opset, 1),
                       .inputs = (onnx_value **)inputs,
                       .outputs = (onnx_value **)outputs,
                       .attributes = node->attributes,
                       .input_count = node->inputs.count,
                       .output_count = node->outputs.count,
                       .attribute_count = node->attribute_count};
    if (node->original) {
        model.name = node->original->name;
        model.notes = node->original->notes;
    }
    adaptation self = {copier, nodes, new_node(copier->memory, model), node->opset,
                       .to = copier->opset};
    if (!self.node)
        return false;
    size_t count = nodes->count;
    refuse_if(&self, !model.domain && node->opset > WK_HIGHEST_OPSET);
    copy_subgraphs(&self, node);
    widen_result(&self, node);
    if (node->row && node->row->follows_mode)
        settle_mode(&self, node->held_in_eval ? MODE_EVAL : mode);
    adapt_and_place(&self);
    if (self.is_refused || failed())
        nodes->count = count;
    return !self.is_refused && !failed();
}
