#include "onnx_import/write/changes.h"

#include "nn/adapter.h"
#include "onnx_import/load/loader.h"
#include "onnx_import/run/conversion.h"

bool has_hooks(const wk_module *module)
{
    return module->pre_hooks.first || module->hooks.first;
}

static bool has_plain_adapter(const wk_module *child)
{
    const member *held = adapter_member(child);
    wk_module *adapter = held ? held->value : NULL;
    const adapter_state *s = adapter ? state_of_adapter(adapter) : NULL;
    return !s || (!has_hooks(adapter) && !(adapter->training && s->dropout > 0) &&
                  s->down->dtype == s->up->dtype);
}

wk_module *plain_child(const import_state *state, const import_node *call)
{
    wk_module *child = state->members[call->child_index];
    const import_state *inner = state_if_imported(child);
    bool is_same = inner && inner->unit == &call->child->unit;
    return is_same && !has_hooks(child) && has_plain_adapter(child) ? child : NULL;
}

wk_tensor *present_tensor(const import_state *state, const import_value *value)
{
    return value->member >= 0 ? state->members[value->member] : value->constant;
}

static void compare_with_file(interface *changes, const import_state *state, value_list values)
{
    for (int i = 0; i < values.count; i++) {
        const import_value *value = values.items[i];
        const wk_tensor *x = value && value->member >= 0 ? present_tensor(state, value) : NULL;
        if (!x || !value->source->message)
            continue;
        wk_dtype stored = dtype_of_onnx_code(stored_element_type(value));
        if (stored != x->dtype && stored != WK_INFER_DTYPE) {
            changes->retyped = true;
            changes->floating = is_floating(x->dtype) ? x->dtype : changes->floating;
        }
        const WkOnnx__Tensor *tensor = value->source->message->tensor;
        if (tensor && value->original &&
            !dims_equal(shape_of(x), dims_from(tensor->dims, (int)tensor->n_dims)))
            changes->sizes_changed = true;
    }
}

bool survey_node(interface *changes, const import_state *state, const import_node *node)
{
    compare_with_file(changes, state, node->inputs);
    changes->retyped |= is_widened(node, converted_dtype(state));
    if (node->child_index >= 0) {
        const wk_module *child = plain_child(state, node);
        const import_state *inner = child ? state_if_imported(child) : NULL;
        if (!inner || !survey_graph(changes, inner, inner->unit->graph))
            return false;
    }
    for (int i = 0; i < node->attribute_count; i++) {
        if (subgraph_at(node, i) && !survey_graph(changes, state, subgraph_at(node, i)))
            return false;
    }
    return true;
}

bool survey_graph(interface *changes, const import_state *state, const import_graph *graph)
{
    compare_with_file(changes, state, graph->outputs);
    for (int n = 0; n < graph->node_count; n++) {
        if (!survey_node(changes, state, graph->nodes[n]))
            return false;
    }
    return true;
}
