/* Comparing tensors, nodes, and two traces of one model. */
#include <string.h>

#include "libtensor/cpu/iterator.h"
#include "trace/trace_graph.h"

enum {
    DEEPEST_EQUIVALENCE = 6
};

typedef struct bit_comparison {
    size_t item_size;
    bool equal;
} bit_comparison;

static void compare_row(void *context, char *const *data, const int64_t *strides, int64_t count)
{
    bit_comparison *state = context;
    for (int64_t i = 0; i < count && state->equal; i++)
        state->equal =
            memcmp(data[0] + i * strides[0], data[1] + i * strides[1], state->item_size) == 0;
}

bool tensors_identical(const wk_tensor *a, const wk_tensor *b)
{
    if (a->dtype != b->dtype || !same_shape(a, b) || is_hollow(a) || is_hollow(b))
        return false;
    if (a->data == b->data && same_layout(a, b))
        return true;
    bit_comparison state = {(size_t)element_size(a), true};
    if (a->contiguous && b->contiguous)
        return memcmp(a->data, b->data, (size_t)a->numel * state.item_size) == 0;
    iterator walk;
    iterator_init(&walk, WK_ARRAY(const wk_tensor *, a, b), 2);
    iterator_run(&walk, 0, walk.count, compare_row, &state);
    return state.equal;
}

static bool attrs_equal(const trace_node *a, const trace_node *b)
{
    static const size_t sizes[] = {[ATTR_BOOL] = sizeof(bool),
                                   [ATTR_INT] = sizeof(int),
                                   [ATTR_INT64] = sizeof(int64_t),
                                   [ATTR_REAL] = sizeof(double)};
    for (const attr_field *field = a->op->fields; field && field->name; field++) {
        const void *first = (const char *)a->attrs + field->offset;
        const void *second = (const char *)b->attrs + field->offset;
        if (field->kind == ATTR_DIMS
                ? !dims_equal(*(const wk_dims *)first, *(const wk_dims *)second)
                : memcmp(first, second, sizes[field->kind]) != 0)
            return false;
    }
    return true;
}

static bool values_equivalent(const trace_value *a, const trace_value *b, int depth);

static bool nodes_equivalent(const trace_node *a, const trace_node *b, int depth)
{
    if (a == b)
        return true;
    bool same = depth > 0 && a->op == b->op && !(a->op->flags & OP_RANDOM) &&
                a->input_count == b->input_count && attrs_equal(a, b);
    for (int i = 0; same && i < a->input_count; i++)
        same = values_equivalent(a->inputs[i], b->inputs[i], depth - 1);
    return same;
}

static bool values_equivalent(const trace_value *a, const trace_value *b, int depth)
{
    if (a == b || !a || !b)
        return a == b;
    if (a->producer && b->producer)
        return a == a->producer->outputs[0] && b == b->producer->outputs[0] &&
               nodes_equivalent(a->producer, b->producer, depth);
    return a->constant && b->constant && !a->varies && !b->varies &&
           tensors_identical(a->constant, b->constant);
}

bool trace_nodes_equivalent(const trace_node *a, const trace_node *b)
{
    return nodes_equivalent(a, b, DEEPEST_EQUIVALENCE);
}

static bool values_correspond(trace_value *const *a, trace_value *const *b, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (!a[i] != !b[i])
            return false;
        if (a[i] && (a[i]->index != b[i]->index || a[i]->dtype != b[i]->dtype ||
                     a[i]->shape.count != b[i]->shape.count))
            return false;
    }
    return true;
}

static bool nodes_correspond(const trace_node *a, const trace_node *b)
{
    return a->op == b->op && a->input_count == b->input_count &&
           a->output_count == b->output_count &&
           values_correspond(a->inputs, b->inputs, (size_t)a->input_count) &&
           values_correspond(a->outputs, b->outputs, (size_t)a->output_count);
}

static const char *describe_step(const wk_trace *trace, size_t index)
{
    return index < trace->nodes.count ? node_description(trace->nodes.items[index]) : "the end";
}

static bool check_same_structure(const wk_trace *a, const wk_trace *b, const char *where)
{
    size_t same = 0;
    while (same < a->nodes.count && same < b->nodes.count &&
           nodes_correspond(a->nodes.items[same], b->nodes.items[same]))
        same++;
    if (same == a->nodes.count && same == b->nodes.count && a->outputs.count == b->outputs.count &&
        values_correspond(a->outputs.items, b->outputs.items, a->outputs.count))
        return true;
    return fail(WK_ERROR_TRACE,
                "the model runs other ops %s: step %zu is %s there and %s for the example, or they "
                "take other values; avoid branches and loops on that size, or narrow its range as "
                "in \"time=2..64\"",
                where, same, describe_step(b, same), describe_step(a, same));
}

bool trace_mark_differences(wk_trace *trace, const wk_trace *other, const char *where)
{
    if (!check_same_structure(trace, other, where))
        return false;
    for (size_t i = 0; i < trace->values.count; i++) {
        trace_value *value = trace->values.items[i];
        const trace_value *twin = other->values.items[i];
        for (int d = 0; d < value->shape.count; d++)
            value->dynamic_dims |= (unsigned)(value->shape.items[d] != twin->shape.items[d]) << d;
        value->varies |= value->dynamic_dims != 0;
        if (value->producer)
            value->varies |= !attrs_equal(value->producer, twin->producer);
        else if (value->constant && !value->varies)
            value->varies = !tensors_identical(value->constant, twin->constant);
    }
    return true;
}
