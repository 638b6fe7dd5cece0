/* What the caller can learn about a model: its info, and its inner values. */
#include <string.h>

#include "onnx_format/role_keys.h"
#include "onnx_import/load/loader.h"
#include "onnx_import/run/run.h"

static wk_names names_of(const loader *self, value_list values)
{
    const char **items = arena_allocate(self->memory, (size_t)values.count, sizeof(char *));
    for (int i = 0; items && i < values.count; i++)
        items[i] = values.items[i] ? values.items[i]->name : "";
    return (wk_names){items, values.count};
}

static void describe_nodes(const loader *self, wk_onnx_info *info)
{
    wk_onnx_node_info *nodes =
        arena_allocate(self->memory, (size_t)self->graph->node_count, sizeof *nodes);
    for (int i = 0; nodes && i < self->graph->node_count; i++) {
        const import_node *node = self->graph->nodes[i];
        const onnx_attribute *axis = find_attribute(node, "axis");
        nodes[i] =
            (wk_onnx_node_info){node->type,
                                node->domain,
                                node->name,
                                names_of(self, node->inputs),
                                names_of(self, node->outputs),
                                node->owner ? node->owner->child->name : "",
                                axis && axis->kind == ONNX_ATTR_INT ? axis->integer : INT64_MIN};
    }
    info->nodes = (wk_onnx_node_infos){nodes, self->graph->node_count};
}

static wk_onnx_value_infos describe_constants(const loader *self)
{
    wk_onnx_value_info *items = arena_allocate(self->memory, self->constants.count, sizeof *items);
    for (size_t i = 0; items && i < self->constants.count; i++) {
        const import_value *value = self->constants.items[i];
        items[i] = describe_actual(value->name, value->constant);
        items[i].is_parameter = value->is_parameter;
    }
    return (wk_onnx_value_infos){items, (int64_t)self->constants.count};
}

static wk_onnx_held_tensors describe_held(const loader *self)
{
    wk_onnx_held_tensor *items = arena_allocate(self->memory, self->constants.count, sizeof *items);
    int64_t count = 0;
    for (size_t i = 0; items && i < self->constants.count; i++) {
        const import_value *value = self->constants.items[i];
        if (value->held_because)
            items[count++] = (wk_onnx_held_tensor){(int64_t)i, value->held_because};
    }
    return (wk_onnx_held_tensors){items, count};
}

/* The lists of roles describe one file's tensors, so the next export writes its own. */
static wk_metadata describe_metadata(const loader *self)
{
    const WkOnnx__Model *model = self->model;
    wk_metadata_entry *entries = arena_allocate(self->memory, model->n_metadata, sizeof *entries);
    int64_t count = 0;
    for (size_t i = 0; entries && i < model->n_metadata; i++) {
        const char *key = text_or_empty(model->metadata[i]->key);
        if (strcmp(key, PARAMETERS_KEY) != 0 && strcmp(key, BUFFERS_KEY) != 0)
            entries[count++] = (wk_metadata_entry){key, text_or_empty(model->metadata[i]->value)};
    }
    return (wk_metadata){entries, count};
}

static wk_onnx_value_infos describe_defaults(const loader *self, wk_onnx_value_infos constants)
{
    wk_onnx_value_info *items = arena_allocate(self->memory, self->constants.count, sizeof *items);
    int64_t count = 0;
    for (int64_t i = 0; items && constants.items && i < constants.count; i++) {
        const import_value *value = self->constants.items[i];
        if (value->original && value->original->is_updated && value->graph == self->graph)
            items[count++] = constants.items[i];
    }
    return (wk_onnx_value_infos){items, count};
}

/* Once the inputs have other axes, what the file says of the outputs' sizes may not hold. */
static wk_onnx_value_infos describe_outputs(const loader *self)
{
    value_list outputs = self->graph->outputs;
    wk_onnx_value_info *items = arena_allocate(self->memory, (size_t)outputs.count, sizeof *items);
    for (int i = 0; items && i < outputs.count; i++) {
        items[i] = describe_declared(outputs.items[i]);
        for (int d = 0; self->options.inputs && d < items[i].shape.count; d++) {
            items[i].shape.items[d] = -1;
            items[i].axis_names[d] = "";
        }
    }
    return (wk_onnx_value_infos){items, outputs.count};
}

bool describe_program(loader *self)
{
    const WkOnnx__Model *model = self->model;
    wk_onnx_info *info = &self->program->info;
    info->ir_version = model->ir_version;
    info->producer = text_or_empty(model->producer_name);
    info->producer_version = text_or_empty(model->producer_version);
    info->metadata = describe_metadata(self);
    info->inputs = (wk_onnx_value_infos){self->inputs, self->graph->inputs.count};
    info->outputs = describe_outputs(self);
    info->constants = describe_constants(self);
    info->held = describe_held(self);
    info->defaults = describe_defaults(self, info->constants);
    describe_nodes(self, info);
    return !failed();
}

wk_onnx_info *wk_onnx_info_of(wk_module *module)
{
    API_CALL;
    const import_state *state = PRESENT(module) ? imported_state(module) : NULL;
    return state ? wk_share(state->program) : NULL;
}

typedef struct value_collector {
    node_watcher watcher;
    LIST_OF(wk_onnx_value_info) values;
    int depth; /* of the node that is running: those of subgraphs lie deeper than 1 */
} value_collector;

static void enter_node(node_watcher *watcher, const import_node *node, wk_tensor **inputs)
{
    (void)node;
    (void)inputs;
    ((value_collector *)watcher)->depth++;
}

static void collect_outputs(node_watcher *watcher, const import_node *node,
                            wk_tensor *const *inputs, wk_tensor *const *outputs)
{
    (void)inputs;
    value_collector *self = (value_collector *)watcher;
    if (--self->depth > 0)
        return;
    for (int i = 0; i < node->outputs.count; i++) {
        if (node->outputs.items[i] &&
            !LIST_PUSH(&self->values, describe_actual(node->outputs.items[i]->name, outputs[i])))
            return;
    }
}

wk_onnx_value_infos wk_onnx_inner_values(wk_module *module, wk_tensors inputs)
{
    API_CALL;
    if (!READY(module) ||
        !wk_onnx_info_of(module)) /* the scope's reference keeps the names alive */
        return (wk_onnx_value_infos){0};
    value_collector collector = {.watcher = {enter_node, collect_outputs}};
    wk_scope *scope = wk_scope_open();
    wk_set_grad_enabled(false);
    node_watcher *before = watch_nodes(&collector.watcher);
    wk_forward_multi(module, inputs);
    watch_nodes(before);
    wk_scope_close(scope);
    size_t count = collector.values.count;
    wk_onnx_value_info *items = failed() ? NULL : scope_allocate(count, sizeof *items);
    if (items && count > 0)
        memcpy(items, collector.values.items, count * sizeof *items);
    memory_free(collector.values.items);
    return (wk_onnx_value_infos){items, items ? (int64_t)count : 0};
}
