#include "trace/trace_graph.h"

#include "libtensor/base/object.h"
#include "libtensor/base/scope.h"
#include "libtensor/ops/copy.h"

static void destroy_trace(void *self)
{
    wk_trace *trace = self;
    memory_free(trace->nodes.items);
    memory_free(trace->values.items);
    memory_free(trace->outputs.items);
    memory_free(trace->log.items);
    memory_free(trace->read_weights.items);
    map_free(&trace->by_serial);
    map_free(&trace->formulas.by_number);
    release(trace->memory);
}

wk_trace *trace_new(void)
{
    wk_trace *trace = wk_handle_new_of("wk_trace", sizeof *trace, destroy_trace);
    if (trace) {
        trace->memory = retain(arena_new());
        trace->formulas = (formula_table){trace->memory, .salt = next_serial()};
    }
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

int find_attr_extents(const op_def *op, const void *attrs, extent **found)
{
    int count = 0;
    for (const attr_field *field = op->fields; field && field->name; field++) {
        void *place = (char *)attrs + field->offset;
        if (field->kind == ATTR_EXTENT)
            found[count++] = place;
        for (int d = 0; field->kind == ATTR_EXTENTS && d < ((extents *)place)->count; d++)
            found[count++] = &((extents *)place)->items[d];
    }
    return count;
}

bool node_reads_input(const trace_node *node, int index)
{
    return node->inputs[index] && !(node->op->flags & OP_SHAPES_ONLY) &&
           !(node->op == &copy_op && index == 0);
}

bool node_has_fixed_sizes(const trace_node *node)
{
    extent *sizes[MOST_ATTR_EXTENTS];
    bool fixed = true;
    for (int i = find_attr_extents(node->op, node->attrs, sizes); i-- > 0;)
        fixed &= is_fixed(*sizes[i]);
    for (int i = 0; i < node->output_count; i++)
        fixed &= !node->outputs[i] || are_fixed(node->outputs[i]->sizes);
    return fixed;
}

bool check_not_opaque(const trace_value *value)
{
    return !value || !value->opaque ||
           fail(WK_ERROR_TRACE,
                "a result of %s, or of a node before it, is a sequence or may change its rank, so "
                "only nodes that are copied can take it; try the file's own opset",
                node_description(value->producer));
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
