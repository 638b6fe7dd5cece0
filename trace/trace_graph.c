#include "trace/trace_graph.h"

#include "libtensor/base/object.h"
#include "libtensor/base/scope.h"
#include "libtensor/dispatch/transfer.h"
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

bool trace_fetch_constants(wk_trace *trace)
{
    for (size_t i = 0; i < trace->values.count && !failed(); i++) {
        wk_tensor **constant = &trace->values.items[i]->constant;
        if (*constant && (*constant)->device)
            *constant = arena_retain(trace->memory, on_host(*constant));
    }
    return !failed();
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
