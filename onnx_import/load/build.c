/* From the file's messages to a graph: names are resolved, and calls of functions written out. */
#include <string.h>

#include "nn/names.h"
#include "onnx_format/axis_string.h"
#include "onnx_import/load/loader.h"

typedef struct binding {
    const char *name;
    union {
        import_value *value; /* NULL for an input that a function's caller omitted */
        const WkOnnx__Function *function;
    };
    int64_t least_nodes; /* that a call of the function makes, or 0 until they are counted */
} binding;

typedef LIST_OF(import_node *) node_list;

/* The names of a graph, or of one call of a function. */
typedef struct name_scope {
    loader *loader;
    const map *functions;
    int64_t *node_count;
    const struct name_scope *outer; /* NULL where no outer names are visible */
    map names;
    import_graph *graph;
    node_list *nodes;
    int opset, depth;
    const import_node *call; /* the node that called the function, or NULL */
    const WkOnnx__Function *function;
} name_scope;

import_value *new_value(loader *self, import_graph *graph, const char *name)
{
    import_value value = {.name = name, .graph = graph, .member = -1};
    return name ? arena_copy(self->memory, &value, 1, sizeof value) : NULL;
}

value_list new_value_list(loader *self, size_t count)
{
    import_value **items = arena_allocate(self->memory, count, sizeof(import_value *));
    return (value_list){items, items ? (int)count : 0};
}

static bool is_default_domain(const char *domain)
{
    return !domain || !*domain || strcmp(domain, "ai.onnx") == 0;
}

static int default_opset(WkOnnx__Opset *const *opsets, size_t count, int fallback)
{
    for (size_t i = 0; i < count; i++) {
        if (is_default_domain(opsets[i]->domain))
            return (int)max_int64(0, min_int64(opsets[i]->version, INT32_MAX));
    }
    return fallback;
}

static binding *find_here(const map *names, const char *name)
{
    return names_find(names, name);
}

static bool add_binding(loader *self, map *names, binding wanted)
{
    if (failed())
        return false;
    if (find_here(names, wanted.name))
        return fail(WK_ERROR_FORMAT, "\"%s\" is defined twice", wanted.name);
    const binding *added = arena_copy(self->memory, &wanted, 1, sizeof wanted);
    return added && names_add(names, added);
}

/* What is inside a function is named after the node that called it. */
static const char *full_name(const name_scope *scope, const char *name)
{
    return scope->call
               ? arena_format(scope->loader->memory, "%.200s/%.200s", scope->call->name, name)
               : name;
}

static import_value *define(name_scope *scope, const char *name)
{
    if (!name || !*name)
        return fail_null(WK_ERROR_FORMAT, "an input or initializer has no name");
    import_value *value = new_value(scope->loader, scope->graph, full_name(scope, name));
    return value && add_binding(scope->loader, &scope->names, (binding){name, .value = value})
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
    int limit = scope->loader->options.max_depth;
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
    const import_attribute *given = find_attribute(scope->call, name);
    if (given)
        return given->stored;
    for (size_t i = 0; i < scope->function->n_attribute_defaults; i++) {
        if (strcmp(text_or_empty(scope->function->attribute_defaults[i]->name), name) == 0)
            return scope->function->attribute_defaults[i];
    }
    return NULL;
}

static bool add_attributes(const name_scope *scope, import_node *node, const WkOnnx__Node *stored)
{
    node->attributes =
        arena_allocate(scope->loader->memory, stored->n_attributes, sizeof *node->attributes);
    for (size_t i = 0; i < stored->n_attributes && !failed(); i++) {
        const WkOnnx__Attribute *given = resolve_attribute(scope, stored->attributes[i]);
        if (given)
            node->attributes[node->attribute_count++] = (import_attribute){
                text_or_empty(stored->attributes[i]->name), kind_of(given), .stored = given};
    }
    return !failed();
}

static import_graph *build_graph(const name_scope *outer, const WkOnnx__Graph *stored,
                                 bool is_main);

static bool add_subgraphs(const name_scope *scope, import_node *node)
{
    for (int i = 0; i < node->attribute_count && !failed(); i++) {
        import_attribute *attribute = &node->attributes[i];
        if (attribute->kind == ONNX_ATTR_GRAPH && !attribute->stored->graph)
            return fail(WK_ERROR_FORMAT, "the attribute \"%s\" of \"%s\" lacks its graph",
                        attribute->name, node->name);
        if (attribute->kind == ONNX_ATTR_GRAPH)
            attribute->graph = build_graph(scope, attribute->stored->graph, false);
    }
    return !failed();
}

static bool connect_node(const name_scope *scope, import_node *node, const WkOnnx__Node *stored)
{
    node->inputs = new_value_list(scope->loader, stored->n_inputs);
    node->outputs = new_value_list(scope->loader, stored->n_outputs);
    for (int i = 0; i < node->inputs.count; i++) {
        const binding *found = *stored->inputs[i] ? look_up(scope, stored->inputs[i]) : NULL;
        if (*stored->inputs[i] && !found)
            return fail(WK_ERROR_FORMAT, "the %s node \"%s\" reads \"%s\", which is not defined",
                        node->type, node->name, stored->inputs[i]);
        node->inputs.items[i] = found ? found->value : NULL;
    }
    for (int i = 0; i < node->outputs.count; i++)
        node->outputs.items[i] =
            *stored->outputs[i] ? find_here(&scope->names, stored->outputs[i])->value : NULL;
    return !failed();
}

static bool define_constant(const import_node *node)
{
    if (node->outputs.count != 1 || node->attribute_count != 1 ||
        node->attributes->kind == ONNX_ATTR_GRAPH)
        return fail(WK_ERROR_FORMAT, "the Constant node \"%s\" must have one output and one value",
                    node->name);
    if (node->outputs.items[0])
        node->outputs.items[0]->source = node->attributes;
    return check_attribute_kind(node, node->attributes);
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
    const wk_import_opts *limits = &scope->loader->options;
    int64_t sum = 0;
    for (size_t i = 0; i < count && depth <= limits->max_depth && sum <= limits->max_nodes; i++) {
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

static bool check_node_count(const loader *self, int64_t count)
{
    return count <= self->options.max_nodes ||
           fail(WK_ERROR_UNSUPPORTED, "the model has more than %" PRId64 " nodes; see max_nodes",
                self->options.max_nodes);
}

static bool add_nodes(name_scope *scope, WkOnnx__Node *const *nodes, size_t count);

static import_node *new_node(const name_scope *scope, const char *type, const char *domain,
                             const char *name)
{
    loader *self = scope->loader;
    if (!check_node_count(self, ++*scope->node_count))
        return NULL;
    import_node node = {.type = type, .domain = domain, .opset = scope->opset, .child_index = -1};
    node.name = name && *name
                    ? full_name(scope, name)
                    : arena_format(self->memory, "%.100s_%" PRId64, type, *scope->node_count - 1);
    node.row =
        *domain || scope->opset > WK_HIGHEST_OPSET ? NULL : find_operator(type, scope->opset);
    return failed() ? NULL : arena_copy(self->memory, &node, 1, sizeof node);
}

static bool append_node(const name_scope *scope, import_node *node)
{
    for (int i = 0; i < node->outputs.count; i++) {
        if (node->outputs.items[i])
            node->outputs.items[i]->producer = node;
    }
    return LIST_PUSH(scope->nodes, node);
}

/* An Identity hands each result to the caller, since a function may return an input as it is. */
static bool return_result(const name_scope *inner, const char *name, import_value *result)
{
    const binding *found = find_here(&inner->names, name);
    if (!found || !found->value)
        return fail(WK_ERROR_FORMAT, "the function %s returns \"%s\", which is not defined",
                    inner->call->type, name);
    import_node *node = new_node(inner, "Identity", "", name);
    if (!node)
        return false;
    node->inputs = new_value_list(inner->loader, 1);
    node->outputs = new_value_list(inner->loader, 1);
    if (failed())
        return false;
    node->inputs.items[0] = found->value;
    node->outputs.items[0] = result;
    return append_node(inner, node);
}

static bool write_out_call(const name_scope *scope, const import_node *call,
                           const WkOnnx__Function *function)
{
    if ((size_t)call->inputs.count > function->n_inputs ||
        (size_t)call->outputs.count > function->n_outputs)
        return fail(WK_ERROR_FORMAT,
                    "the node \"%s\" has more inputs or outputs than the function %s", call->name,
                    call->type);
    name_scope inner = *scope;
    inner.outer = NULL;
    inner.names = (map){0};
    inner.opset = default_opset(function->opsets, function->n_opsets, scope->opset);
    inner.depth++;
    inner.call = call;
    inner.function = function;
    bool ok = check_depth(&inner);
    for (int i = 0; ok && (size_t)i < function->n_inputs; i++)
        ok = add_binding(scope->loader, &inner.names,
                         (binding){function->inputs[i],
                                   .value = i < call->inputs.count ? call->inputs.items[i] : NULL});
    ok = ok && add_nodes(&inner, function->nodes, function->n_nodes);
    for (int i = 0; ok && i < call->outputs.count; i++)
        ok = !call->outputs.items[i] ||
             return_result(&inner, function->outputs[i], call->outputs.items[i]);
    map_free(&inner.names);
    return ok;
}

static bool add_node(const name_scope *scope, const WkOnnx__Node *stored)
{
    if (!stored->op_type || !*stored->op_type)
        return fail(WK_ERROR_FORMAT, "the node \"%s\" has no type", text_or_empty(stored->name));
    bool is_standard = is_default_domain(stored->domain);
    if (is_standard && scope->opset == 0)
        return fail(WK_ERROR_FORMAT, "\"%s\" states no opset, so it may be cut short",
                    scope->loader->reader.file->path);
    import_node *node =
        new_node(scope, stored->op_type, is_standard ? "" : stored->domain, stored->name);
    int64_t part_count = (int64_t)(stored->n_inputs + stored->n_outputs + stored->n_attributes);
    if (!node || !charge_bytes(&scope->loader->reader, part_count, sizeof(import_value)) ||
        !connect_node(scope, node, stored) || !add_attributes(scope, node, stored))
        return false;
    if (is_standard && strcmp(node->type, "Constant") == 0)
        return define_constant(node);
    const binding *callee = node->row ? NULL : find_function(scope, stored);
    if (callee)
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

static bool add_initializer(name_scope *scope, const char *name, WkOnnx__Attribute holder)
{
    arena *memory = scope->loader->memory;
    import_attribute source = {"value",
                               holder.tensor ? (int)ONNX_ATTR_TENSOR : ONNX_ATTR_SPARSE_TENSOR,
                               .stored = arena_copy(memory, &holder, 1, sizeof holder)};
    import_value *value = define(scope, name);
    if (!value)
        return false;
    value->source = arena_copy(memory, &source, 1, sizeof source);
    value->is_initializer = true;
    return !failed();
}

static bool add_inputs(name_scope *scope, const WkOnnx__Graph *stored)
{
    for (size_t i = 0; i < stored->n_initializers && !failed(); i++)
        add_initializer(scope, stored->initializers[i]->name,
                        (WkOnnx__Attribute){.tensor = stored->initializers[i]});
    for (size_t i = 0; i < stored->n_sparse_initializers && !failed(); i++) {
        WkOnnx__SparseTensor *sparse = stored->sparse_initializers[i];
        add_initializer(scope, sparse->values ? sparse->values->name : NULL,
                        (WkOnnx__Attribute){.sparse_tensor = sparse});
    }
    value_list inputs = new_value_list(scope->loader, stored->n_inputs);
    inputs.count = 0;
    for (size_t i = 0; i < stored->n_inputs && !failed(); i++) {
        const binding *known = find_here(&scope->names, text_or_empty(stored->inputs[i]->name));
        import_value *value =
            known && known->value->source ? NULL : define(scope, stored->inputs[i]->name);
        if (value) {
            value->declared = stored->inputs[i]->type;
            inputs.items[inputs.count++] = value;
        }
    }
    scope->graph->inputs = inputs;
    return !failed();
}

static void declare(const name_scope *scope, WkOnnx__ValueInfo *const *infos, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        const binding *found = find_here(&scope->names, text_or_empty(infos[i]->name));
        if (found && !found->value->declared)
            found->value->declared = infos[i]->type;
    }
}

/* `chosen` is NULL, or the names that replace the graph's own outputs. */
static bool add_outputs(const name_scope *scope, const WkOnnx__Graph *stored, const char *chosen)
{
    int count = (int)stored->n_outputs;
    const tensor_spec *specs =
        chosen ? parse_name_list(scope->loader->memory, chosen, "output", &count) : NULL;
    value_list outputs = scope->graph->outputs = new_value_list(scope->loader, (size_t)count);
    for (int i = 0; i < outputs.count && !failed(); i++) {
        const char *name = specs ? specs[i].name : text_or_empty(stored->outputs[i]->name);
        const binding *found = look_up(scope, name);
        if (!found || !found->value)
            return fail(specs ? WK_ERROR_ARGUMENT : WK_ERROR_FORMAT,
                        "the output \"%s\" is not defined in the graph", name);
        outputs.items[i] = found->value;
    }
    declare(scope, stored->outputs, stored->n_outputs);
    declare(scope, stored->value_infos, stored->n_value_infos);
    return !failed();
}

static import_graph *build_graph(const name_scope *outer, const WkOnnx__Graph *stored, bool is_main)
{
    loader *self = outer->loader;
    node_list nodes = {0};
    name_scope scope = *outer;
    scope.outer = outer;
    scope.names = (map){0};
    scope.nodes = &nodes;
    scope.depth += !is_main;
    import_graph *graph = scope.graph = arena_allocate(self->memory, 1, sizeof *graph);
    if (graph && check_depth(&scope) && add_inputs(&scope, stored) &&
        add_nodes(&scope, stored->nodes, stored->n_nodes) &&
        add_outputs(&scope, stored, is_main ? self->options.outputs : NULL)) {
        graph->nodes = arena_copy(self->memory, nodes.items, nodes.count, sizeof(import_node *));
        graph->node_count = (int)nodes.count;
    }
    map_free(&scope.names);
    memory_free(nodes.items);
    return failed() ? NULL : graph;
}

bool build_main_graph(loader *self)
{
    enum {
        FIRST_IR_WITH_OPSETS = 3
    };
    const WkOnnx__Model *model = self->model;
    map functions = {0};
    for (size_t i = 0; i < model->n_functions && !failed(); i++) {
        const WkOnnx__Function *function = model->functions[i];
        add_binding(self, &functions,
                    (binding){function_key(function->domain, function->name, function->overload),
                              .function = function});
    }
    int64_t node_count = 0;
    int opset =
        default_opset(model->opsets, model->n_opsets, model->ir_version < FIRST_IR_WITH_OPSETS);
    name_scope top = {self, &functions, &node_count, .opset = opset};
    self->program->info.opset = opset;
    if (!failed())
        check_node_count(self, count_nodes(&top, model->graph->nodes, model->graph->n_nodes, 0));
    self->graph = failed() ? NULL : build_graph(&top, model->graph, true);
    map_free(&functions);
    return self->graph &&
           (self->graph->outputs.count > 0 || fail(WK_ERROR_FORMAT, "the graph has no outputs"));
}
