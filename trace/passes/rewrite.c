#include "trace/passes/rewrite.h"

#include <math.h>

#include "libtensor/base/scope.h"

static void count_uses_in(trace_node *const *nodes, size_t count, trace_value *const *outputs,
                          size_t output_count)
{
    for (size_t i = 0; i < output_count; i++)
        outputs[i]->uses++;
    for (size_t i = 0; i < count; i++) {
        const trace_node *node = nodes[i];
        for (int j = 0; j < node->input_count; j++) {
            if (node->inputs[j])
                node->inputs[j]->uses++;
        }
        for (int j = 0; j < COUNT_OF(node->bodies) && node->bodies[j]; j++)
            count_uses_in(node->bodies[j]->nodes, (size_t)node->bodies[j]->node_count,
                          node->bodies[j]->outputs, (size_t)node->bodies[j]->output_count);
    }
}

void trace_count_uses(wk_trace *trace)
{
    for (size_t i = 0; i < trace->values.count; i++)
        trace->values.items[i]->uses = trace->values.items[i]->gives_size;
    count_uses_in(trace->nodes.items, trace->nodes.count, trace->outputs.items,
                  trace->outputs.count);
}

static void follow_replacements(trace_value **values, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (values[i] && values[i]->replacement)
            values[i] = values[i]->replacement;
    }
}

/* A rule takes a node's attributes as they are, and for granted that it gives something. A folded
 * node gives nothing once it is cut off. */
static bool is_plain(const trace_node *node)
{
    bool gives_something = false;
    for (int i = 0; i < node->output_count; i++)
        gives_something |= node->outputs[i] != NULL;
    return gives_something && !node->bodies[0] && !node->varying_attrs;
}

static void rewrite_body(wk_trace *trace, trace_body *body, rewrite_rule *const *rules);

/* Appends the nodes to the graph's list, where a rule can add others before its own. */
static void rewrite_nodes(wk_trace *trace, trace_node *const *nodes, size_t count,
                          rewrite_rule *const *rules)
{
    for (size_t i = 0; i < count && !failed(); i++) {
        trace_node *node = nodes[i];
        wk_scope *scope = wk_scope_open();
        follow_replacements(node->inputs, (size_t)node->input_count);
        for (int j = 0; j < COUNT_OF(node->bodies) && node->bodies[j]; j++)
            rewrite_body(trace, node->bodies[j], rules);
        for (rewrite_rule *const *rule = rules; *rule && is_plain(node) && !failed(); rule++)
            (*rule)(trace, node);
        wk_scope_close(scope);
        (void)LIST_PUSH(&trace->nodes, node);
    }
}

static void rewrite_body(wk_trace *trace, trace_body *body, rewrite_rule *const *rules)
{
    size_t first = trace->nodes.count;
    rewrite_nodes(trace, body->nodes, (size_t)body->node_count, rules);
    size_t count = trace->nodes.count - first;
    trace_node **nodes = arena_copy(trace->memory, count > 0 ? trace->nodes.items + first : NULL,
                                    count, sizeof(trace_node *));
    trace->nodes.count = first;
    if (!nodes)
        return;
    body->nodes = nodes;
    body->node_count = (int)count;
    follow_replacements(body->outputs, (size_t)body->output_count);
}

bool trace_rewrite(wk_trace *trace, rewrite_rule *const *rules)
{
    if (failed())
        return false;
    trace_count_uses(trace);
    trace_node **nodes = trace->nodes.items;
    size_t count = trace->nodes.count;
    trace->nodes.items = NULL;
    trace->nodes.count = trace->nodes.capacity = 0;
    formula_table *outer = use_formulas(&trace->formulas);
    rewrite_nodes(trace, nodes, count, rules);
    use_formulas(outer);
    memory_free(nodes);
    follow_replacements(trace->outputs.items, trace->outputs.count);
    return !failed() && trace_prune(trace);
}

void node_become(wk_trace *trace, trace_node *node, const op_def *op, trace_value *const *inputs,
                 int input_count, const void *attrs)
{
    trace_value **copied =
        arena_copy(trace->memory, inputs, (size_t)input_count, sizeof(trace_value *));
    attrs = arena_copy(trace->memory, attrs, 1, op->attrs_size);
    if (failed())
        return;
    node->op = op;
    node->attrs = attrs;
    node->inputs = copied;
    node->input_count = input_count;
}

trace_value *trace_new_value(wk_trace *trace, wk_dtype dtype, extents sizes)
{
    trace_value value = {
        .dtype = dtype, .shape = concrete_dims(sizes), .sizes = sizes, .index = -1};
    for (int d = 0; d < sizes.count; d++)
        value.causes = joined_causes(value.causes, causes_of(sizes.items[d]));
    return arena_copy(trace->memory, &value, 1, sizeof value);
}

trace_value *trace_new_constant(wk_trace *trace, wk_tensor *x, const char *name)
{
    trace_value *value = x ? trace_new_value(trace, x->dtype, fixed_extents(shape_of(x))) : NULL;
    if (!value)
        return NULL;
    value->name = name;
    value->constant = arena_retain(trace->memory, x);
    return value;
}

trace_node *trace_add_node(wk_trace *trace, const trace_node *node, wk_dtype dtype, extents sizes)
{
    trace_value *output = trace_new_value(trace, dtype, sizes);
    trace_node *added = arena_allocate(trace->memory, 1, sizeof *added);
    trace_value **outputs = arena_copy(trace->memory, &output, 1, sizeof(trace_value *));
    if (!output || !added || !outputs)
        return NULL;
    *added = (trace_node){.outputs = outputs, .output_count = 1, .module_path = node->module_path};
    output->producer = added;
    output->from_input = node->outputs[0] && node->outputs[0]->from_input;
    if (node->outputs[0])
        output->causes = joined_causes(output->causes, node->outputs[0]->causes);
    return LIST_PUSH(&trace->nodes, added) ? added : NULL;
}

trace_node *made_by(const trace_value *value, const op_def *op)
{
    trace_node *node = value ? value->producer : NULL;
    return node && node->op == op && is_plain(node) && node->outputs[0] == value ? node : NULL;
}

trace_node *made_only_for(const trace_value *value, const op_def *op)
{
    return value && value->uses == 1 ? made_by(value, op) : NULL;
}

wk_tensor *fixed_tensor(const trace_value *value)
{
    return value ? value->constant : NULL;
}

double fixed_number(const trace_value *value)
{
    const wk_tensor *x = fixed_tensor(value);
    return x && x->numel == 1 ? load_real(x->dtype, x->data) : NAN;
}

bool is_floating_value(const trace_value *value)
{
    return value && is_floating(value->dtype);
}
