/* The copy follows the graph that the module runs, through its children, so it has each change that
 * the import made, and the tensors that the module holds now. */
#include "onnx_import/write/copy_graph.h"

#include "libtensor/base/list.h"
#include "nn/module.h"
#include "onnx_export/tidy.h"
#include "onnx_format/opaque.h"
#include "onnx_import/analyse/linear.h"
#include "onnx_import/analyse/master_weights.h"
#include "onnx_import/run/conversion.h"
#include "onnx_import/write/changes.h"
#include "onnx_import/write/copy_node.h"
#include "onnx_import/write/facts.h"
#include "onnx_import/write/interface.h"
#include "onnx_import/write/side_branch.h"

/* A graph that is being copied. */
typedef struct open_graph {
    const import_graph *source;
    struct open_graph *outer;
    onnx_node_list nodes;
    LIST_OF(onnx_value *) initializers;
} open_graph;

typedef struct graph_copier {
    node_copier base;
    interface interface;
    const char *allowed_operators;
    const import_state *state; /* of the model or child whose nodes are being copied */
    import_mode mode;          /* likewise */
    open_graph *open;
    map copies;   /* of values */
    map elements; /* of the copies of constants, also where those are packed */

    /* For one node, whose copy takes even constants as inputs. */
    node_copy *single;
    bool may_take_sizes; /* from floating inputs */
    LIST_OF(onnx_value *) placeholders;
    LIST_OF(wk_tensor *) inputs;
} graph_copier;

static import_mode mode_of(const wk_module *module)
{
    return module->mode_unset ? MODE_AS_WRITTEN : module->training ? MODE_TRAINING : MODE_EVAL;
}

/* Values -------------------------------------------------------------------------------------- */

static onnx_value *new_copy(graph_copier *self, const import_value *value)
{
    onnx_value copy = {.name = value->name, .rank = ONNX_UNKNOWN_RANK, .declared = value->declared};
    if (value->original) {
        copy.notes = value->original->notes;
        copy.tensor_notes = value->original->tensor_notes;
        copy.is_updated = value->original->is_updated;
    }
    if (self->interface.sizes_changed || self->base.retyped) {
        value_facts facts = facts_of(&copy);
        copy.analysis =
            self->base.retyped ? NULL : arena_copy(self->base.memory, &facts, 1, sizeof facts);
        copy.declared = copy.is_updated && !self->base.retyped ? copy.declared : NULL;
    }
    onnx_value *result = arena_copy(self->base.memory, &copy, 1, sizeof copy);
    return result && map_put(&self->copies, (uintptr_t)value, result) ? result : NULL;
}

static bool add_initializer(open_graph *home, onnx_value *value)
{
    const wk_tensor *x = value->constant;
    if (x) {
        value->dtype = x->dtype;
        value->rank = x->rank;
        for (int d = 0; d < x->rank; d++)
            value->sizes[d] = x->sizes[d];
    }
    return LIST_PUSH(&home->initializers, value);
}

static void add_constant_node(graph_copier *self, open_graph *home, const import_value *value,
                              onnx_value *copy)
{
    arena *memory = self->base.memory;
    const onnx_node *original = value->original ? value->original->producer : NULL;
    onnx_attribute attribute =
        copy->constant ? (onnx_attribute){"value", ONNX_ATTR_TENSOR, .tensor = copy->constant}
                       : *copy->stored;
    onnx_node node = {"Constant",
                      .name = original ? original->name : NULL,
                      .outputs = arena_copy(memory, &copy, 1, sizeof(onnx_value *)),
                      .attributes = arena_copy(memory, &attribute, 1, sizeof attribute),
                      .output_count = 1,
                      .attribute_count = 1,
                      .notes = original ? original->notes : (onnx_notes){0}};
    copy->producer = arena_copy(memory, &node, 1, sizeof node);
    if (!failed() && !LIST_PUSH(&home->nodes, copy->producer))
        copy->producer = NULL;
}

/* Whether a Constant node of the target opset can hold the value. */
static bool suits_constant_node(const graph_copier *self, const onnx_value *copy)
{
    schema target = find_schema("Constant", self->base.opset);
    const char *form = copy->constant ? "value" : copy->stored->name;
    return is_allowed("Constant", self->allowed_operators) &&
           target.outputs.items->types >> facts_of(copy).type & 1 &&
           (is_word_in(form, "value") || has_passing_attribute(&target, form));
}

/* What the file packed is packed again. */
static bool give_elements(graph_copier *self, const import_value *value, wk_tensor *x,
                          onnx_value *copy)
{
    enum {
        FIRST_WITH_SPARSE = 11
    };
    arena *memory = self->base.memory;
    int64_t type = value->source->message ? stored_element_type(value) : TYPE_UNKNOWN;
    onnx_attribute stored = {value->source->name, value->source->kind, .message = value->opaque};
    if (x && is_nibble_type(type)) {
        stored = (onnx_attribute){"value", ONNX_ATTR_TENSOR,
                                  .message = pack_nibbles(memory, x, (int)type)};
    } else if (x && stored.kind == ONNX_ATTR_SPARSE_TENSOR &&
               self->base.opset >= FIRST_WITH_SPARSE) {
        stored.message = pack_sparse(memory, x);
        type = onnx_dtype_code(x->dtype);
    } else if (x) {
        copy->constant = x;
        return true;
    }
    value_facts facts = {type > 0 && type < TYPE_OTHER ? (int)type : TYPE_OTHER,
                         x ? x->rank : ONNX_UNKNOWN_RANK};
    copy->stored = arena_copy(memory, &stored, 1, sizeof stored);
    copy->analysis = arena_copy(memory, &facts, 1, sizeof facts);
    return !failed() && stored.message;
}

/* A default that settles sizes stays as it is, since the trace counts on it. */
static onnx_value *add_placeholder(graph_copier *self, const import_value *value, wk_tensor *x)
{
    onnx_value *copy = x ? new_copy(self, value) : NULL;
    if (!copy || !self->single->describe(copy, x) || !LIST_PUSH(&self->placeholders, copy) ||
        !LIST_PUSH(&self->inputs, x))
        return NULL;
    copy->declared = NULL;
    copy->is_updated &= is_floating(x->dtype) && !self->may_take_sizes;
    while (value->outer)
        value = value->outer;
    if (!as_stored(value)->source || !copy->constant)
        return copy;
    copy->constant = NULL;
    if (!give_elements(self, as_stored(value), x, copy))
        return NULL;
    copy->rank = copy->stored ? ONNX_UNKNOWN_RANK : copy->rank;
    return copy;
}

/* It goes to the graph that the file has it in, where that is first needed. */
static onnx_value *copy_constant(graph_copier *self, const import_value *value, wk_tensor *x)
{
    if (self->single)
        return add_placeholder(self, value, x);
    open_graph *home = self->open;
    while (home->outer && home->source != value->graph)
        home = home->outer;
    onnx_value *copy = new_copy(self, value);
    if (!copy || !give_elements(self, value, x, copy) ||
        !map_put(&self->elements, (uintptr_t)copy, x))
        return NULL;
    if (!value->is_initializer && suits_constant_node(self, copy)) {
        add_constant_node(self, home, value, copy);
        return failed() ? NULL : copy;
    }
    const WkOnnx__Attribute *packed = copy->constant ? NULL : copy->stored->message;
    bool holds_tensor =
        !packed || packed->tensor || (packed->sparse_tensor && packed->sparse_tensor->values);
    return holds_tensor && add_initializer(home, copy) ? copy : NULL;
}

/* A tensor that the module has gained since the import. */
static onnx_value *copy_addition(graph_copier *self, const char *name, wk_tensor *x)
{
    import_value *value =
        arena_copy(self->base.memory, &(import_value){.name = name}, 1, sizeof *value);
    if (failed() || self->single)
        return failed() ? NULL : add_placeholder(self, value, x);
    onnx_value *copy = map_get(&self->copies, (uintptr_t)x);
    if (copy || !(copy = new_copy(self, value)) || !map_put(&self->copies, (uintptr_t)x, copy))
        return failed() ? NULL : copy;
    open_graph *home = self->open;
    while (home->outer)
        home = home->outer;
    copy->constant = x;
    return add_initializer(home, copy) ? copy : NULL;
}

/* The copies of values, which are made if they are new. NULL for a refusal too. */
static onnx_value **copies_of(graph_copier *self, value_list values)
{
    onnx_value **copies =
        arena_allocate(self->base.memory, (size_t)values.count, sizeof(onnx_value *));
    for (int i = 0; copies && i < values.count; i++) {
        const import_value *value = values.items[i];
        copies[i] = value ? map_get(&self->copies, (uintptr_t)value) : NULL;
        if (!value || copies[i])
            continue;
        copies[i] = value->source ? copy_constant(self, value, present_tensor(self->state, value))
                                  : new_copy(self, value);
        if (!copies[i])
            return NULL;
    }
    return copies;
}

/* Nodes and graphs ---------------------------------------------------------------------------- */

static bool copy_nodes(graph_copier *self, const import_graph *graph);

static bool bind(graph_copier *self, value_list values, onnx_value *const *copies)
{
    for (int i = 0; i < values.count && !failed(); i++)
        map_put(&self->copies, (uintptr_t)values.items[i], copies[i]);
    return !failed();
}

/* The layer's nodes give a value of their own, to which the side branch adds. */
static bool copy_adapted(graph_copier *self, wk_module *adapter, onnx_value *const *inputs,
                         onnx_value *y)
{
    arena *memory = self->base.memory;
    const import_unit *unit = self->state->unit;
    const import_linear *layer = unit->linear;
    const adapter_state *s = state_of_adapter(adapter);
    side_branch branch = {layer->name, inputs[layer->data_input],
                          arena_copy(memory, y, 1, sizeof *y), .layer_dtype = layer->dtype,
                          .dtype = s->down->dtype};
    if (!branch.base || self->base.retyped || !bind(self, unit->graph->outputs, &branch.base) ||
        !copy_nodes(self, unit->graph))
        return false;
    branch.base->name = NULL;
    branch.base->declared = NULL;
    const char *path =
        layer->child->prefixes_members ? arena_format(memory, "%s.", layer->name) : "";
    member *const *held = adapter->members[MEMBER_PARAMETER].items;
    if (failed())
        return false;
    branch.down = copy_addition(self, arena_format(memory, "%s%s", path, held[0]->name), s->down);
    branch.up = copy_addition(self, arena_format(memory, "%s%s", path, held[1]->name), s->up);
    wk_tensor *scale = arena_retain(memory, typed_scalar(adapter_scale(s), branch.dtype));
    branch.scale = copy_addition(self, arena_format(memory, "%s.lora_scale", layer->name), scale);
    return branch.down && branch.up && branch.scale &&
           add_side_branch(memory, &self->open->nodes, &branch, y);
}

static bool copy_child(graph_copier *self, const import_node *call, onnx_value *const *inputs,
                       onnx_value *const *outputs)
{
    const import_state *parent = self->state;
    import_mode mode = self->mode;
    const wk_module *child = plain_child(parent, call);
    self->state = state_if_imported(child);
    self->mode = mode_of(child);
    const import_graph *graph = self->state->unit->graph;
    const member *adapter = adapter_member(child);
    bool ok = bind(self, graph->inputs, inputs) &&
              (adapter ? copy_adapted(self, adapter->value, inputs, outputs[0])
                       : bind(self, graph->outputs, outputs) && copy_nodes(self, graph));
    self->state = parent;
    self->mode = mode;
    return ok;
}

/* Those that copy_node made have no place yet, and so no rank. */
static bool add_new_constants(open_graph *graph, size_t first)
{
    for (size_t n = first; n < graph->nodes.count; n++) {
        const onnx_node *node = graph->nodes.items[n];
        for (int i = 0; i < node->input_count; i++) {
            onnx_value *value = node->inputs[i];
            if (value && value->constant && value->rank == ONNX_UNKNOWN_RANK && !value->producer &&
                !add_initializer(graph, value))
                return false;
        }
    }
    return true;
}

/* A child gets what it shares with others as an input, whose copy is made already. */
static wk_tensor *constant_input(const graph_copier *self, const import_node *node, int index)
{
    const import_value *value = index < node->inputs.count ? node->inputs.items[index] : NULL;
    if (!value || value->source)
        return value ? present_tensor(self->state, value) : NULL;
    return map_get(&self->elements, (uintptr_t)map_get(&self->copies, (uintptr_t)value));
}

/* The node that rounds a master is written as its result. */
static bool copy_levels(graph_copier *self, const import_node *node)
{
    wk_tensor *inputs[] = {constant_input(self, node, 0), constant_input(self, node, 1),
                           constant_input(self, node, 2)};
    wk_tensor *levels = levels_to_write(node, inputs);
    onnx_value *copy = levels ? copy_constant(self, &node->origin->stored, levels) : NULL;
    return copy && bind(self, node->outputs, &copy);
}

static bool copy_nodes(graph_copier *self, const import_graph *graph)
{
    for (int n = 0; n < graph->node_count; n++) {
        const import_node *node = graph->nodes[n];
        if (node->origin) {
            if (!copy_levels(self, node))
                return false;
            continue;
        }
        onnx_value **inputs = copies_of(self, node->inputs),
                   **outputs = copies_of(self, node->outputs);
        size_t first = self->open->nodes.count;
        if (!inputs || !outputs)
            return false;
        wk_tensor *own =
            node->inputs.count > 1 ? own_weight(self->state, node->inputs.items[1]) : NULL;
        if (own && !(inputs[1] = copy_addition(self, self->state->unit->linear->own_name, own)))
            return false;
        self->base.converted_to = converted_dtype(self->state);
        if (node->child_index >= 0
                ? !copy_child(self, node, inputs, outputs)
                : !copy_node(&self->base, node, self->mode, inputs, outputs, &self->open->nodes) ||
                      !add_new_constants(self->open, first))
            return false;
    }
    return true;
}

/* A graph's own inputs and outputs keep their types where the other values lose them. */
static void declare_ends(graph_copier *self, value_list values, onnx_value *const *copies,
                         bool are_outputs)
{
    bool is_main = !self->open->outer;
    for (int i = 0; i < values.count; i++) {
        onnx_value *copy = copies[i];
        bool is_own = values.items[i]->graph == self->open->source;
        copy->is_output |= are_outputs && is_own && !is_main;
        if (!is_main && is_own && self->interface.sizes_changed)
            copy->declared = without_sizes(self->base.memory, values.items[i]->declared);
        wk_dtype dtype = is_main && !are_outputs ? self->interface.inputs[i].dtype : WK_INFER_DTYPE;
        value_facts facts = {dtype == WK_INFER_DTYPE ? TYPE_UNKNOWN : onnx_dtype_code(dtype),
                             ONNX_UNKNOWN_RANK};
        if (facts.type != TYPE_UNKNOWN) {
            facts.rank = self->interface.inputs[i].shape.count;
            copy->analysis = arena_copy(self->base.memory, &facts, 1, sizeof facts);
        }
    }
}

/* A branch cannot give a value from outside as it is. */
static void pass_on_placeholders(graph_copier *self, value_list values, onnx_value **copies)
{
    arena *memory = self->base.memory;
    for (int i = 0; i < values.count && !failed(); i++) {
        if (!values.items[i]->source && values.items[i]->graph == self->open->source)
            continue;
        onnx_node *node = add_identity(memory, &copies[i]);
        if (!node || !LIST_PUSH(&self->open->nodes, node))
            return;
        copies[i]->declared = without_sizes(memory, values.items[i]->declared);
        copies[i]->is_output = true;
    }
}

static onnx_graph *close_graph(arena *memory, const open_graph *open, onnx_value **inputs,
                               onnx_value **outputs)
{
    const import_graph *source = open->source;
    onnx_graph graph = {.nodes = arena_allocate(memory,
                                                open->nodes.count + (size_t)source->outputs.count,
                                                sizeof(onnx_node *)),
                        .inputs = inputs,
                        .outputs = outputs,
                        .initializers = arena_copy(memory, open->initializers.items,
                                                   open->initializers.count, sizeof(onnx_value *)),
                        .input_count = source->inputs.count,
                        .output_count = source->outputs.count,
                        .initializer_count = (int)open->initializers.count,
                        .name = source->original->name,
                        .notes = source->original->notes};
    for (size_t n = 0; graph.nodes && n < open->nodes.count; n++)
        graph.nodes[graph.node_count++] = open->nodes.items[n];
    return failed() ? NULL : arena_copy(memory, &graph, 1, sizeof graph);
}

static onnx_graph *copy_graph(node_copier *base, const import_graph *source)
{
    graph_copier *self = (graph_copier *)base;
    open_graph open = {source, .outer = self->open};
    self->open = &open;
    onnx_value **inputs = copies_of(self, source->inputs), **outputs = NULL;
    if (inputs)
        declare_ends(self, source->inputs, inputs, false);
    if (inputs && copy_nodes(self, source))
        outputs = copies_of(self, source->outputs);
    if (outputs && self->single)
        pass_on_placeholders(self, source->outputs, outputs);
    if (outputs && !failed())
        declare_ends(self, source->outputs, outputs, true);
    onnx_graph *graph =
        outputs && !failed() ? close_graph(base->memory, &open, inputs, outputs) : NULL;
    self->open = open.outer;
    memory_free((void *)open.nodes.items);
    memory_free((void *)open.initializers.items);
    return graph;
}

static onnx_graph *copy_module(wk_module *module, const wk_export_opts *options,
                               wk_tensors examples, arena *memory)
{
    const import_state *state = state_if_imported(module);
    graph_copier self = {{memory, options->opset, .copy_subgraph = copy_graph},
                         {memory, module, state, examples, .floating = WK_INFER_DTYPE},
                         options->allowed_operators,
                         state,
                         .mode = mode_of(module)};
    onnx_graph *graph = NULL;
    if (!options->fold_batch_norm && !has_hooks(module) &&
        survey_graph(&self.interface, state, state->unit->graph) &&
        plan_interface(&self.interface, options)) {
        self.base.retyped = self.interface.retyped;
        graph = copy_graph(&self.base, state->unit->graph);
    }
    map_free(&self.copies);
    map_free(&self.elements);
    if (graph && apply_interface(&self.interface, graph)) {
        prune_graph(graph);
        if (may_copy(graph, options))
            return name_parts(memory, graph) ? graph : NULL;
    }
    if (state->program->info.unsupported.count > 0)
        record_error(WK_ERROR_UNSUPPORTED,
                     "the model cannot be copied to opset %d as it is, and wick cannot rewrite it, "
                     "since it needs %s; try its own opset, %d",
                     options->opset, state->program->info.unsupported.items[0],
                     state->program->info.opset);
    return NULL;
}

/* Which dtypes a node has in the file is mostly unsaid, but float32 is the common one. */
static bool may_be_retyped(const import_call *call)
{
    value_list reads = call->node->reads;
    for (int i = 0; !*call->node->domain && i < reads.count; i++) {
        const wk_tensor *x = reads.items[i]->source ? NULL : value_in_run(call, reads.items[i]);
        if (x && is_floating(x->dtype) && x->dtype != WK_FLOAT32 &&
            x->dtype != describe_declared(reads.items[i]).dtype)
            return true;
    }
    return false;
}

static onnx_graph *copy_with_placeholders(graph_copier *self, const import_call *call)
{
    import_node *node = (import_node *)call->node;
    for (int i = 0; i < node->reads.count; i++) {
        const import_value *value = node->reads.items[i];
        if (!add_placeholder(self, value, value_in_run(call, value)))
            return NULL;
    }
    static const onnx_graph unnamed = {0};
    import_graph alone = {&unnamed, &node, 1, .outputs = node->outputs};
    open_graph open = {.source = &alone};
    self->open = &open;
    onnx_value **outputs = copy_nodes(self, &alone) ? copies_of(self, node->outputs) : NULL;
    onnx_graph *graph = outputs ? close_graph(self->base.memory, &open, NULL, outputs) : NULL;
    self->open = NULL;
    memory_free((void *)open.nodes.items);
    memory_free((void *)open.initializers.items);
    return graph;
}

bool copy_running_node(node_copy *copy, const import_call *call, const import_state *state,
                       import_mode mode)
{
    graph_copier self = {{copy->memory, copy->options->opset, .copy_subgraph = copy_graph},
                         {.sizes_changed = true},
                         copy->options->allowed_operators,
                         state,
                         mode,
                         .single = copy,
                         .may_take_sizes = has_subgraph(call->node) ||
                                           is_among(call->node, "OneHot Range Resize Upsample")};
    bool is_plain = survey_node(&self.interface, state, call->node);
    self.base.retyped = self.interface.retyped || may_be_retyped(call) ||
                        (has_subgraph(call->node) && converted_dtype(state) != WK_INFER_DTYPE);
    onnx_graph *graph = is_plain ? copy_with_placeholders(&self, call) : NULL;
    if (graph && may_copy(graph, copy->options)) {
        size_t count = self.inputs.count;
        graph->inputs =
            arena_copy(copy->memory, self.placeholders.items, count, sizeof(onnx_value *));
        graph->input_count = (int)count;
        copy->inputs =
            (wk_tensors){copy_list(self.inputs.items, count, sizeof(wk_tensor *)), (int64_t)count};
        copy->graph = graph;
    }
    copy->refusal = graph               ? "the options rule out an operator in it"
                    : !is_plain         ? "a child within it was replaced or has a hook"
                    : self.base.retyped ? "its dtypes are not known to fit there"
                                        : "that opset lacks it or defines it otherwise";
    map_free(&self.copies);
    memory_free((void *)self.placeholders.items);
    memory_free((void *)self.inputs.items);
    return copy->graph && !failed();
}

static wk_tensors make_examples(wk_module *module)
{
    return wk_onnx_working_inputs(module, 2);
}

static const WkOnnx__Model *origin(wk_module *module)
{
    return state_if_imported(module)->program->model;
}

static opset_needs opsets(wk_module *module)
{
    return state_if_imported(module)->program->opsets;
}

const onnx_source imported_source = {copy_module, make_examples, origin, opsets};
