/* Pruning: a pass backwards marks what is needed, and one forwards lists it. */
#include "libtensor/ops/dynamic.h"
#include "trace/trace_graph.h"

enum {
    PRUNED = -1
};

static void mark_value(trace_value *value);

static void mark_source(const formula *leaf, void *unused)
{
    (void)unused;
    ((trace_value *)leaf->source)->gives_size = true;
    mark_value(leaf->source);
}

static void mark_value(trace_value *value)
{
    if (!value || value->is_used)
        return;
    value->is_used = true;
    for (int d = 0; d < value->sizes.count; d++)
        visit_leaves(value->sizes.items[d], mark_source, NULL);
}

static void mark_values(trace_value *const *values, size_t count)
{
    for (size_t i = 0; i < count; i++)
        mark_value(values[i]);
}

static bool is_needed(const trace_node *node)
{
    for (int i = 0; i < node->output_count; i++) {
        if (node->outputs[i] && node->outputs[i]->is_used)
            return true;
    }
    return node->op == &require_op && !node->is_superseded;
}

static size_t keep_needed(trace_node **nodes, size_t count);

static void mark_what_it_needs(const trace_node *node)
{
    for (int i = 0; i < COUNT_OF(node->bodies) && node->bodies[i]; i++) {
        trace_body *body = node->bodies[i];
        mark_values(node->outputs, (size_t)node->output_count);
        mark_values(body->outputs, (size_t)body->output_count);
        body->node_count = (int)keep_needed(body->nodes, (size_t)body->node_count);
    }
    mark_values(node->inputs, (size_t)node->input_count);
    extent *sizes[MOST_ATTR_EXTENTS];
    for (int i = find_attr_extents(node->op, node->attrs, sizes); i-- > 0;)
        visit_leaves(*sizes[i], mark_source, NULL);
    for (const varying_attr *attr = node->varying_attrs; attr; attr = attr->next)
        mark_value(attr->value);
}

/* Returns how many nodes are left. */
static size_t keep_needed(trace_node **nodes, size_t count)
{
    size_t first_kept = count;
    for (size_t i = count; i-- > 0;) {
        if (!is_needed(nodes[i]))
            continue;
        mark_what_it_needs(nodes[i]);
        nodes[--first_kept] = nodes[i];
    }
    for (size_t i = first_kept; i < count; i++)
        nodes[i - first_kept] = nodes[i];
    return count - first_kept;
}

static void list_value(wk_trace *trace, trace_value *value)
{
    if (value && value->index == PRUNED && LIST_PUSH(&trace->values, value))
        value->index = (int)trace->values.count - 1;
}

static void list_source(const formula *leaf, void *trace)
{
    list_value(trace, leaf->source);
}

static void list_values(wk_trace *trace, trace_value *const *values, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        list_value(trace, values[i]);
        for (int d = 0; values[i] && values[i]->is_used && d < values[i]->sizes.count; d++)
            visit_leaves(values[i]->sizes.items[d], list_source, trace);
    }
}

static void list_values_of(wk_trace *trace, trace_node *const *nodes, size_t count)
{
    for (size_t n = 0; n < count; n++) {
        const trace_node *node = nodes[n];
        list_values(trace, node->inputs, (size_t)node->input_count);
        extent *sizes[MOST_ATTR_EXTENTS];
        for (int i = find_attr_extents(node->op, node->attrs, sizes); i-- > 0;)
            visit_leaves(*sizes[i], list_source, trace);
        for (const varying_attr *attr = node->varying_attrs; attr; attr = attr->next)
            list_value(trace, attr->value);
        for (int i = 0; i < COUNT_OF(node->bodies) && node->bodies[i]; i++) {
            const trace_body *body = node->bodies[i];
            list_values(trace, body->inputs, (size_t)body->input_count);
            list_values_of(trace, body->nodes, (size_t)body->node_count);
            list_values(trace, body->outputs, (size_t)body->output_count);
        }
        list_values(trace, node->outputs, (size_t)node->output_count);
    }
}

bool trace_prune(wk_trace *trace)
{
    for (size_t i = 0; i < trace->values.count; i++) {
        trace->values.items[i]->index = (int)i < trace->input_count ? (int)i : PRUNED;
        trace->values.items[i]->is_used = false;
    }
    trace->values.count = (size_t)trace->input_count;

    formula_table *outer = use_formulas(&trace->formulas);
    trace->formulas.visit++;
    mark_values(trace->outputs.items, trace->outputs.count);
    trace->nodes.count = keep_needed(trace->nodes.items, trace->nodes.count);
    trace->formulas.visit++;
    list_values_of(trace, trace->nodes.items, trace->nodes.count);
    list_values(trace, trace->outputs.items, trace->outputs.count);
    use_formulas(outer);
    return !failed();
}
