#include "trace/passes/rewrite.h"

#include <math.h>

#include "libtensor/base/scope.h"

static void count_uses(wk_trace *trace)
{
    for (size_t i = 0; i < trace->values.count; i++)
        trace->values.items[i]->uses = trace->values.items[i]->gives_size;
    for (size_t i = 0; i < trace->outputs.count; i++)
        trace->outputs.items[i]->uses++;
    for (size_t i = 0; i < trace->nodes.count; i++) {
        const trace_node *node = trace->nodes.items[i];
        for (int j = 0; j < node->input_count; j++) {
            if (node->inputs[j])
                node->inputs[j]->uses++;
        }
    }
}

static void follow_replacements(trace_value **values, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (values[i] && values[i]->replacement)
            values[i] = values[i]->replacement;
    }
}

bool trace_rewrite(wk_trace *trace, rewrite_rule *const *rules)
{
    if (failed())
        return false;
    count_uses(trace);
    trace_node **nodes = trace->nodes.items;
    size_t count = trace->nodes.count;
    trace->nodes.items = NULL; /* it is listed anew, so that a rule can add nodes before its own */
    trace->nodes.count = trace->nodes.capacity = 0;
    for (size_t i = 0; i < count && !failed(); i++) {
        wk_scope *scope = wk_scope_open();
        follow_replacements(nodes[i]->inputs, (size_t)nodes[i]->input_count);
        for (rewrite_rule *const *rule = rules; *rule && !failed(); rule++)
            (*rule)(trace, nodes[i]);
        wk_scope_close(scope);
        if (!LIST_PUSH(&trace->nodes, nodes[i]))
            break;
    }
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

trace_value *trace_new_value(wk_trace *trace, wk_dtype dtype, wk_dims shape)
{
    trace_value value = {
        .dtype = dtype, .shape = shape, .sizes = fixed_extents(shape), .index = -1};
    return arena_copy(trace->memory, &value, 1, sizeof value);
}

trace_value *trace_new_constant(wk_trace *trace, wk_tensor *x, const char *name)
{
    trace_value *value = x ? trace_new_value(trace, x->dtype, shape_of(x)) : NULL;
    if (!value)
        return NULL;
    value->name = name;
    value->constant = arena_retain(trace->memory, x);
    return value;
}

trace_node *trace_add_node(wk_trace *trace, const trace_node *node, wk_dtype dtype, wk_dims shape)
{
    trace_value *output = trace_new_value(trace, dtype, shape);
    trace_node *added = arena_allocate(trace->memory, 1, sizeof *added);
    trace_value **outputs = arena_copy(trace->memory, &output, 1, sizeof(trace_value *));
    if (!output || !added || !outputs)
        return NULL;
    *added = (trace_node){.outputs = outputs, .output_count = 1, .module_path = node->module_path};
    output->producer = added;
    return LIST_PUSH(&trace->nodes, added) ? added : NULL;
}

trace_node *made_by(const trace_value *value, const op_def *op)
{
    trace_node *node = value ? value->producer : NULL;
    return node && node->op == op && node->outputs[0] == value ? node : NULL;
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
