#include "trace/trace_graph.h"

#include "libtensor/base/object.h"
#include "libtensor/base/scope.h"
#include "libtensor/ops/copy.h"

enum {
    PRUNED = -1,
    NEEDED = -2
};

static void destroy_trace(void *self)
{
    wk_trace *trace = self;
    memory_free(trace->nodes.items);
    memory_free(trace->values.items);
    memory_free(trace->outputs.items);
    map_free(&trace->by_serial);
    release(trace->memory);
}

wk_trace *trace_new(void)
{
    wk_trace *trace = wk_handle_new(sizeof *trace, destroy_trace);
    if (trace)
        trace->memory = retain(arena_new());
    return trace && trace->memory ? trace : NULL;
}

static trace_value **copy_value_list(wk_trace *copy, trace_value *const *values, int count)
{
    trace_value **list = arena_allocate(copy->memory, (size_t)count, sizeof(trace_value *));
    for (int i = 0; list && i < count; i++)
        list[i] = values[i] ? copy->values.items[values[i]->index] : NULL;
    return list;
}

static bool copy_value(wk_trace *copy, const trace_value *value)
{
    trace_value *twin = arena_copy(copy->memory, value, 1, sizeof *value);
    if (!twin)
        return false;
    twin->constant = NULL;
    twin->name = value->name ? arena_format(copy->memory, "%s", value->name) : NULL;
    return LIST_PUSH(&copy->values, twin);
}

static bool copy_node(wk_trace *copy, const trace_node *node)
{
    trace_node *twin = arena_copy(copy->memory, node, 1, sizeof *node);
    if (!twin)
        return false;
    arena_retain(copy->memory, node->op->owner);
    twin->attrs = arena_copy(copy->memory, node->attrs, 1, node->op->attrs_size);
    twin->inputs = copy_value_list(copy, node->inputs, node->input_count);
    twin->outputs = copy_value_list(copy, node->outputs, node->output_count);
    twin->module_path = arena_format(copy->memory, "%s", node->module_path);
    for (int i = 0; twin->outputs && i < node->output_count; i++) {
        if (twin->outputs[i])
            twin->outputs[i]->producer = twin;
    }
    return LIST_PUSH(&copy->nodes, twin);
}

wk_trace *trace_copy_structure(const wk_trace *trace)
{
    wk_trace *copy = trace_new();
    if (!copy)
        return NULL;
    copy->input_count = trace->input_count;
    for (size_t i = 0; i < trace->values.count && !failed(); i++)
        copy_value(copy, trace->values.items[i]);
    for (size_t i = 0; i < trace->nodes.count && !failed(); i++)
        copy_node(copy, trace->nodes.items[i]);
    for (size_t i = 0; i < trace->outputs.count && !failed(); i++) {
        if (!LIST_PUSH(&copy->outputs, copy->values.items[trace->outputs.items[i]->index]))
            break;
    }
    return failed() ? NULL : copy;
}

static void mark_needed(trace_value *const *values, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (values[i])
            values[i]->index = NEEDED;
    }
}

/* A size from data can reach later ops as a plain number, as in a gradient's shape. */
static bool is_needed(const trace_node *node)
{
    if (node_shape_is_from_data(node))
        return true;
    for (int i = 0; i < node->output_count; i++) {
        if (node->outputs[i] && node->outputs[i]->index == NEEDED)
            return true;
    }
    return false;
}

static void list_values(wk_trace *trace, trace_value *const *values, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (values[i] && values[i]->index < 0 && LIST_PUSH(&trace->values, values[i]))
            values[i]->index = (int)trace->values.count - 1;
    }
}

bool trace_prune(wk_trace *trace)
{
    for (size_t i = 0; i < trace->values.count; i++)
        trace->values.items[i]->index = PRUNED;
    mark_needed(trace->outputs.items, trace->outputs.count);
    for (size_t i = trace->nodes.count; i-- > 0;) {
        trace_node *node = trace->nodes.items[i];
        if (is_needed(node))
            mark_needed(node->inputs, (size_t)node->input_count);
        else
            trace->nodes.items[i] = NULL;
    }

    trace->values.count = (size_t)trace->input_count;
    for (int i = 0; i < trace->input_count; i++)
        trace->values.items[i]->index = i;
    size_t kept = 0;
    for (size_t i = 0; i < trace->nodes.count; i++) {
        trace_node *node = trace->nodes.items[i];
        if (!node)
            continue;
        trace->nodes.items[kept++] = node;
        list_values(trace, node->inputs, (size_t)node->input_count);
        list_values(trace, node->outputs, (size_t)node->output_count);
    }
    trace->nodes.count = kept;
    list_values(trace, trace->outputs.items, trace->outputs.count);
    return !failed();
}

bool node_reads_input(const trace_node *node, int index)
{
    return node->inputs[index] && !(node->op->flags & OP_SHAPES_ONLY) &&
           !(node->op == &copy_op && index == 0);
}

bool node_shape_is_from_data(const trace_node *node)
{
    bool any_input = node->op->flags & OP_SHAPE_FROM_DATA;
    for (int i = 0; i < node->input_count; i++) {
        bool decides = any_input || (i < 32 && node->op->size_inputs >> i & 1);
        if (decides && node->inputs[i] && node->inputs[i]->from_input)
            return true;
    }
    return false;
}

bool check_traced_shape(const trace_value *value, const wk_tensor *x)
{
    return dims_equal(value->shape, shape_of(x)) ||
           fail(WK_ERROR_SHAPE, "with these weights %s gives %s, where it was traced with %s",
                node_description(value->producer), SHAPE_TEXT(x), DIMS_TEXT(value->shape));
}

const char *describe_in_module(const char *name, const char *module_path)
{
    const char *text = *module_path ? scope_format("%s (in \"%s\")", name, module_path) : NULL;
    return text ? text : name;
}

const char *node_description(const trace_node *node)
{
    return describe_in_module(node->op->name, node->module_path);
}
