#include "onnx_format/decode.h"

#include <string.h>

#include "libtensor/base/map.h"
#include "libtensor/base/memory.h"
#include "libtensor/base/scope.h"
#include "libtensor/tensor/dims.h"
#include "nn/names.h"
#include "onnx_format/axis_string.h"
#include "onnx_format/data_checksum.h"

#define NOTES_OF(memory, message) \
    decode_notes(memory, (message)->doc_string, (message)->metadata, (message)->n_metadata)

typedef struct binding {
    const char *name;
    union {
        onnx_value *value; /* NULL for an input that a function's caller omitted */
        const WkOnnx__Function *function;
    };
    int64_t least_nodes; /* that a call of the function makes, or 0 until they are counted */
} binding;

typedef LIST_OF(onnx_node *) node_list;

/* The names of a graph, or of one call of a function. */
typedef struct name_scope {
    const model_decoder *decoder;
    arena *memory;
    const WkOnnx__Model *model;
    const map *functions;
    int64_t *node_count;
    const struct name_scope *outer; /* NULL where no outer names are visible */
    map names;
    node_list *nodes;
    int depth;
    const onnx_node *call; /* the node that called the function, or NULL */
    const char *call_name;
    const WkOnnx__Function *function;
} name_scope;

onnx_notes decode_notes(arena *memory, const char *doc, WkOnnx__Entry *const *entries, size_t count)
{
    wk_metadata_entry *items = count > 0 ? arena_allocate(memory, count, sizeof *items) : NULL;
    int64_t kept = 0;
    for (size_t i = 0; items && i < count; i++) {
        const char *key = text_or_empty(entries[i]->key);
        if (strcmp(key, DATA_CHECKSUM_KEY) != 0)
            items[kept++] = (wk_metadata_entry){key, text_or_empty(entries[i]->value)};
    }
    return (onnx_notes){doc, {items, kept}};
}

static onnx_value **new_values(const name_scope *scope, size_t count)
{
    return arena_allocate(scope->memory, count, sizeof(onnx_value *));
}

static bool is_default_domain(const char *domain)
{
    return !domain || !*domain || strcmp(domain, "ai.onnx") == 0;
}

/* Of two imports of one domain the higher counts. */
static int find_version(WkOnnx__Opset *const *opsets, size_t count, const char *domain,
                        int fallback)
{
    int64_t highest = -1;
    for (size_t i = 0; i < count; i++) {
        if (domain ? strcmp(text_or_empty(opsets[i]->domain), domain) == 0
                   : is_default_domain(opsets[i]->domain))
            highest = max_int64(highest, max_int64(0, opsets[i]->version));
    }
    return highest < 0 ? fallback : (int)min_int64(highest, INT32_MAX);
}

int model_opset(const WkOnnx__Model *model)
{
    enum {
        FIRST_IR_WITH_OPSETS = 3
    };
    return find_version(model->opsets, model->n_opsets, NULL,
                        model->ir_version < FIRST_IR_WITH_OPSETS);
}

static int domain_version(const name_scope *scope, const char *domain)
{
    const WkOnnx__Model *model = scope->model;
    const WkOnnx__Function *function = scope->function;
    int version =
        domain ? find_version(model->opsets, model->n_opsets, domain, 1) : model_opset(model);
    return function ? find_version(function->opsets, function->n_opsets, domain, version) : version;
}

static binding *find_here(const map *names, const char *name)
{
    return names_find(names, name);
}

static bool add_binding(arena *memory, map *names, binding wanted)
{
    if (failed())
        return false;
    if (find_here(names, wanted.name))
        return fail(WK_ERROR_FORMAT, "\"%s\" is defined twice", wanted.name);
    const binding *added = arena_copy(memory, &wanted, 1, sizeof wanted);
    return added && names_add(names, added);
}

/* What is inside a function is named after the node that called it. */
static const char *full_name(const name_scope *scope, const char *name)
{
    return scope->call ? arena_format(scope->memory, "%.200s/%.200s", scope->call_name, name)
                       : name;
}

static onnx_value *define(name_scope *scope, const char *name)
{
    if (!name || !*name)
        return fail_null(WK_ERROR_FORMAT, "an input or initializer has no name");
    onnx_value blank = {.name = full_name(scope, name), .rank = ONNX_UNKNOWN_RANK};
    onnx_value *value = blank.name ? arena_copy(scope->memory, &blank, 1, sizeof blank) : NULL;
    return value && add_binding(scope->memory, &scope->names, (binding){name, .value = value})
               ? value
               : NULL;
}

static const binding *look_up(const name_scope *scope, const char *name)
{
    const binding *found = NULL;
    for (; scope && !found; scope = scope->outer)
        found = find_here(&scope->names, name);
    return found;
}

static bool check_depth(const name_scope *scope)
{
    int limit = scope->decoder->reader->max_depth;
    return scope->depth <= limit || fail(WK_ERROR_UNSUPPORTED,
                                         "subgraphs and functions are nested more than %d deep, or "
                                         "a function calls itself; see max_depth",
                                         limit);
}

/* Files from before IR version 2 do not state an attribute's type. */
static int kind_of(const WkOnnx__Attribute *stored)
{
    const bool present[] = {
        false,         stored->has_real, stored->has_integer, stored->has_text, stored->tensor,
        stored->graph, stored->n_reals,  stored->n_integers,  stored->n_texts};
    int kind = stored->kind;
    for (int i = 0; kind == 0 && i < COUNT_OF(present); i++)
        kind = present[i] ? i : 0;
    return kind;
}

/* What a reference to a function's attribute stands for, or NULL if that was not given. */
static const WkOnnx__Attribute *resolve_attribute(const name_scope *scope,
                                                  const WkOnnx__Attribute *stored)
{
    const char *name = stored->function_attribute;
    if (!name || !*name)
        return stored;
    if (!scope->call)
        return fail_null(WK_ERROR_FORMAT, "an attribute refers to \"%s\" outside any function",
                         name);
    const onnx_attribute *given =
        onnx_find_attribute(scope->call->attributes, scope->call->attribute_count, name);
    if (given)
        return given->message;
    for (size_t i = 0; i < scope->function->n_attribute_defaults; i++) {
        if (strcmp(text_or_empty(scope->function->attribute_defaults[i]->name), name) == 0)
            return scope->function->attribute_defaults[i];
    }
    return NULL;
}

static const char *const *decode_strings(const name_scope *scope, const WkOnnx__Attribute *stored)
{
    if (!charge_bytes(scope->decoder->reader, (int64_t)stored->n_texts, sizeof(char *)))
        return NULL;
    const char **strings = arena_allocate(scope->memory, stored->n_texts, sizeof(char *));
    for (size_t i = 0; strings && i < stored->n_texts; i++)
        strings[i] = text_or_empty((const char *)stored->texts[i].data);
    return strings;
}

/* Its graph is decoded later, since one that is handed to a function belongs to that. */
static onnx_attribute decode_attribute(const name_scope *scope, const char *name,
                                       const WkOnnx__Attribute *stored)
{
    onnx_attribute attribute = {name, kind_of(stored), .message = stored};
    if (attribute.kind == ONNX_ATTR_FLOAT) {
        attribute.real = stored->real;
    } else if (attribute.kind == ONNX_ATTR_INT) {
        attribute.integer = stored->integer;
    } else if (attribute.kind == ONNX_ATTR_STRING) {
        attribute.string = text_or_empty((const char *)stored->text.data);
    } else if (attribute.kind == ONNX_ATTR_FLOATS) {
        attribute.reals = stored->reals;
        attribute.count = (int)stored->n_reals;
    } else if (attribute.kind == ONNX_ATTR_INTS) {
        attribute.integers = stored->integers;
        attribute.count = (int)stored->n_integers;
    } else if (attribute.kind == ONNX_ATTR_STRINGS) {
        attribute.strings = decode_strings(scope, stored);
        attribute.count = (int)stored->n_texts;
    }
    return attribute;
}

static bool add_attributes(const name_scope *scope, onnx_node *node, const WkOnnx__Node *stored)
{
    node->attributes =
        arena_allocate(scope->memory, stored->n_attributes, sizeof *node->attributes);
    for (size_t i = 0; i < stored->n_attributes && !failed(); i++) {
        const WkOnnx__Attribute *given = resolve_attribute(scope, stored->attributes[i]);
        if (given)
            node->attributes[node->attribute_count++] =
                decode_attribute(scope, text_or_empty(stored->attributes[i]->name), given);
    }
    return !failed();
}

static onnx_graph *decode_graph(const name_scope *outer, const WkOnnx__Graph *stored, bool is_main);

const char *node_label(arena *memory, const onnx_node *node)
{
    return node->name ? node->name : arena_format(memory, "%.100s_%d", node->type, node->index);
}

static const char *label(const name_scope *scope, const onnx_node *node)
{
    return text_or_empty(node_label(scope->memory, node));
}

static bool add_subgraphs(const name_scope *scope, onnx_node *node)
{
    for (int i = 0; i < node->attribute_count && !failed(); i++) {
        onnx_attribute *attribute = &node->attributes[i];
        if (attribute->kind == ONNX_ATTR_GRAPH && !attribute->message->graph)
            return fail(WK_ERROR_FORMAT, "the attribute \"%s\" of \"%s\" lacks its graph",
                        attribute->name, label(scope, node));
        if (attribute->kind == ONNX_ATTR_GRAPH)
            attribute->graph = decode_graph(scope, attribute->message->graph, false);
    }
    return !failed();
}

static bool make_room(const name_scope *scope, onnx_node *node, size_t inputs, size_t outputs)
{
    node->inputs = new_values(scope, inputs);
    node->outputs = new_values(scope, outputs);
    node->input_count = (int)inputs;
    node->output_count = (int)outputs;
    return !failed();
}

static bool connect_node(const name_scope *scope, onnx_node *node, const WkOnnx__Node *stored)
{
    if (!make_room(scope, node, stored->n_inputs, stored->n_outputs))
        return false;
    for (int i = 0; i < node->input_count; i++) {
        const binding *found = *stored->inputs[i] ? look_up(scope, stored->inputs[i]) : NULL;
        if (*stored->inputs[i] && !found)
            return fail(WK_ERROR_FORMAT, "the %s node \"%s\" reads \"%s\", which is not defined",
                        node->type, label(scope, node), stored->inputs[i]);
        node->inputs[i] = found ? found->value : NULL;
    }
    for (int i = 0; i < node->output_count; i++)
        node->outputs[i] =
            *stored->outputs[i] ? find_here(&scope->names, stored->outputs[i])->value : NULL;
    return true;
}

static const char *function_key(const char *domain, const char *name, const char *overload)
{
    return scope_format("%s.%s:%s", is_default_domain(domain) ? "" : domain, text_or_empty(name),
                        text_or_empty(overload));
}

static binding *find_function(const name_scope *scope, const WkOnnx__Node *stored)
{
    const char *key = scope->functions->count > 0
                          ? function_key(stored->domain, stored->op_type, stored->overload)
                          : NULL;
    binding *found = key ? find_here(scope->functions, key) : NULL;
    wk_drop((void *)key);
    return found;
}

static int64_t count_nodes(const name_scope *scope, WkOnnx__Node *const *nodes, size_t count,
                           int depth);

static int64_t count_call(const name_scope *scope, binding *callee, int depth)
{
    if (callee->least_nodes == 0) {
        callee->least_nodes = 1; /* for its calls of itself, which check_depth refuses */
        callee->least_nodes +=
            count_nodes(scope, callee->function->nodes, callee->function->n_nodes, depth + 1);
    }
    return callee->least_nodes;
}

/* A lower bound that is quick to find, since a small file can hold calls that double and double. */
static int64_t count_nodes(const name_scope *scope, WkOnnx__Node *const *nodes, size_t count,
                           int depth)
{
    const model_decoder *limits = scope->decoder;
    int64_t sum = 0;
    for (size_t i = 0; i < count && depth <= limits->reader->max_depth && sum <= limits->max_nodes;
         i++) {
        binding *callee =
            is_default_domain(nodes[i]->domain) ? NULL : find_function(scope, nodes[i]);
        sum += callee ? count_call(scope, callee, depth) : 1;
        for (size_t j = 0; !callee && j < nodes[i]->n_attributes; j++) {
            const WkOnnx__Graph *graph = nodes[i]->attributes[j]->graph;
            sum += graph ? count_nodes(scope, graph->nodes, graph->n_nodes, depth + 1) : 0;
        }
    }
    return min_int64(sum, limits->max_nodes + 1);
}

static bool check_node_count(const model_decoder *self, int64_t count)
{
    return count <= self->max_nodes ||
           fail(WK_ERROR_UNSUPPORTED, "the model has more than %" PRId64 " nodes; see max_nodes",
                self->max_nodes);
}

static bool add_nodes(name_scope *scope, WkOnnx__Node *const *nodes, size_t count);

static onnx_node *new_node(const name_scope *scope, const char *type, const char *domain,
                           const char *name)
{
    if (!check_node_count(scope->decoder, ++*scope->node_count))
        return NULL;
    onnx_node node = {type, domain, domain_version(scope, domain),
                      .index = (int)*scope->node_count - 1};
    node.name = name && *name ? full_name(scope, name) : NULL;
    return failed() ? NULL : arena_copy(scope->memory, &node, 1, sizeof node);
}

static bool append_node(const name_scope *scope, onnx_node *node)
{
    for (int i = 0; i < node->output_count; i++) {
        if (node->outputs[i])
            node->outputs[i]->producer = node;
    }
    return LIST_PUSH(scope->nodes, node);
}

/* An Identity hands each result to the caller, since a function may return an input as it is. */
static bool return_result(const name_scope *inner, const char *name, onnx_value *result)
{
    const binding *found = find_here(&inner->names, name);
    if (!found || !found->value)
        return fail(WK_ERROR_FORMAT, "the function %s returns \"%s\", which is not defined",
                    inner->call->type, name);
    onnx_node *node = new_node(inner, "Identity", NULL, name);
    if (!node || !make_room(inner, node, 1, 1))
        return false;
    node->inputs[0] = found->value;
    node->outputs[0] = result;
    return append_node(inner, node);
}

static bool write_out_call(const name_scope *scope, const onnx_node *call,
                           const WkOnnx__Function *function)
{
    if ((size_t)call->input_count > function->n_inputs ||
        (size_t)call->output_count > function->n_outputs)
        return fail(WK_ERROR_FORMAT,
                    "the node \"%s\" has more inputs or outputs than the function %s",
                    label(scope, call), call->type);
    name_scope inner = *scope;
    inner.outer = NULL;
    inner.names = (map){0};
    inner.depth++;
    inner.call = call;
    inner.call_name = label(scope, call);
    inner.function = function;
    bool ok = check_depth(&inner);
    for (int i = 0; ok && (size_t)i < function->n_inputs; i++)
        ok = add_binding(scope->memory, &inner.names,
                         (binding){function->inputs[i],
                                   .value = i < call->input_count ? call->inputs[i] : NULL});
    ok = ok && add_nodes(&inner, function->nodes, function->n_nodes);
    for (int i = 0; ok && i < call->output_count; i++)
        ok = !call->outputs[i] || return_result(&inner, function->outputs[i], call->outputs[i]);
    map_free(&inner.names);
    return ok;
}

static bool add_node(const name_scope *scope, const WkOnnx__Node *stored)
{
    if (!stored->op_type || !*stored->op_type)
        return fail(WK_ERROR_FORMAT, "the node \"%s\" has no type", text_or_empty(stored->name));
    bool is_standard = is_default_domain(stored->domain);
    if (is_standard && domain_version(scope, NULL) == 0)
        return fail(WK_ERROR_FORMAT, "\"%s\" states no opset, so it may be cut short",
                    scope->decoder->reader->file->path);
    onnx_node *node =
        new_node(scope, stored->op_type, is_standard ? NULL : stored->domain, stored->name);
    int64_t part_count = (int64_t)(stored->n_inputs + stored->n_outputs + stored->n_attributes);
    if (!node || !charge_bytes(scope->decoder->reader, part_count, sizeof(onnx_value)) ||
        !connect_node(scope, node, stored) || !add_attributes(scope, node, stored))
        return false;
    node->notes = NOTES_OF(scope->memory, stored);
    const binding *callee = find_function(scope, stored);
    if (callee && !scope->decoder->is_built_in(node))
        return write_out_call(scope, node, callee->function);
    return add_subgraphs(scope, node) && append_node(scope, node);
}

/* All results are defined first, so that the nodes may come in any order. */
static bool add_nodes(name_scope *scope, WkOnnx__Node *const *nodes, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        for (size_t j = 0; j < nodes[i]->n_outputs; j++) {
            if (*nodes[i]->outputs[j] && !define(scope, nodes[i]->outputs[j]))
                return false;
        }
    }
    for (size_t i = 0; i < count; i++) {
        if (!add_node(scope, nodes[i]))
            return false;
    }
    return true;
}

static void add_initializer(name_scope *scope, onnx_graph *graph, const WkOnnx__Tensor *tensor,
                            WkOnnx__Attribute holder)
{
    onnx_attribute stored = {"value", holder.tensor ? ONNX_ATTR_TENSOR : ONNX_ATTR_SPARSE_TENSOR,
                             .message = arena_copy(scope->memory, &holder, 1, sizeof holder)};
    onnx_value *value = define(scope, tensor ? tensor->name : NULL);
    if (!value || !tensor)
        return;
    value->stored = arena_copy(scope->memory, &stored, 1, sizeof stored);
    value->tensor_notes = NOTES_OF(scope->memory, tensor);
    graph->initializers[graph->initializer_count++] = value;
}

static void declare(const name_scope *scope, onnx_value *value, const WkOnnx__ValueInfo *info)
{
    if (value->declared)
        return;
    value->declared = info->type;
    value->notes = NOTES_OF(scope->memory, info);
}

/* Before IR version 4 each initializer had to be listed as an input, so that meant nothing. */
static bool add_inputs(name_scope *scope, onnx_graph *graph, const WkOnnx__Graph *stored)
{
    graph->initializers = new_values(scope, stored->n_initializers + stored->n_sparse_initializers);
    graph->inputs = new_values(scope, stored->n_inputs);
    for (size_t i = 0; i < stored->n_initializers && !failed(); i++)
        add_initializer(scope, graph, stored->initializers[i],
                        (WkOnnx__Attribute){.tensor = stored->initializers[i]});
    for (size_t i = 0; i < stored->n_sparse_initializers && !failed(); i++)
        add_initializer(scope, graph, stored->sparse_initializers[i]->values,
                        (WkOnnx__Attribute){.sparse_tensor = stored->sparse_initializers[i]});
    for (size_t i = 0; i < stored->n_inputs && !failed(); i++) {
        const binding *known = find_here(&scope->names, text_or_empty(stored->inputs[i]->name));
        onnx_value *value =
            known && known->value->stored ? known->value : define(scope, stored->inputs[i]->name);
        if (!value)
            return false;
        declare(scope, value, stored->inputs[i]);
        if (value->stored)
            value->is_updated = scope->model->ir_version >= 4;
        else
            graph->inputs[graph->input_count++] = value;
    }
    return !failed();
}

static void declare_all(const name_scope *scope, WkOnnx__ValueInfo *const *infos, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        const binding *found = find_here(&scope->names, text_or_empty(infos[i]->name));
        if (found)
            declare(scope, found->value, infos[i]);
    }
}

/* `chosen` is NULL, or the names that replace the graph's own outputs. */
static bool add_outputs(const name_scope *scope, onnx_graph *graph, const WkOnnx__Graph *stored,
                        const char *chosen)
{
    int count = (int)stored->n_outputs;
    const tensor_spec *specs =
        chosen ? parse_name_list(scope->memory, chosen, "output", &count) : NULL;
    graph->outputs = new_values(scope, (size_t)count);
    for (int i = 0; i < count && !failed(); i++) {
        const char *name = specs ? specs[i].name : text_or_empty(stored->outputs[i]->name);
        const binding *found = look_up(scope, name);
        if (!found || !found->value)
            return fail(specs ? WK_ERROR_ARGUMENT : WK_ERROR_FORMAT,
                        "the output \"%s\" is not defined in the graph", name);
        graph->outputs[graph->output_count++] = found->value;
    }
    declare_all(scope, stored->outputs, stored->n_outputs);
    declare_all(scope, stored->value_infos, stored->n_value_infos);
    return !failed();
}

static onnx_graph *decode_graph(const name_scope *outer, const WkOnnx__Graph *stored, bool is_main)
{
    node_list nodes = {0};
    name_scope scope = *outer;
    scope.outer = outer;
    scope.names = (map){0};
    scope.nodes = &nodes;
    scope.depth += !is_main;
    onnx_graph *graph = arena_allocate(scope.memory, 1, sizeof *graph);
    if (graph && check_depth(&scope) && add_inputs(&scope, graph, stored) &&
        add_nodes(&scope, stored->nodes, stored->n_nodes) &&
        add_outputs(&scope, graph, stored, is_main ? scope.decoder->outputs : NULL)) {
        graph->nodes = arena_copy(scope.memory, nodes.items, nodes.count, sizeof(onnx_node *));
        graph->node_count = (int)nodes.count;
        graph->name = stored->name;
        graph->notes = NOTES_OF(scope.memory, stored);
    }
    map_free(&scope.names);
    memory_free(nodes.items);
    return failed() ? NULL : graph;
}

onnx_graph *decode_model(const model_decoder *decoder, const WkOnnx__Model *model)
{
    map functions = {0};
    for (size_t i = 0; i < model->n_functions && !failed(); i++) {
        const WkOnnx__Function *function = model->functions[i];
        add_binding(decoder->memory, &functions,
                    (binding){function_key(function->domain, function->name, function->overload),
                              .function = function});
    }
    int64_t node_count = 0;
    name_scope top = {decoder, decoder->memory, model, &functions, .node_count = &node_count};
    if (!failed())
        check_node_count(decoder, count_nodes(&top, model->graph->nodes, model->graph->n_nodes, 0));
    onnx_graph *graph = failed() ? NULL : decode_graph(&top, model->graph, true);
    map_free(&functions);
    return graph;
}
