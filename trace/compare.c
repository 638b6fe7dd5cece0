/* Comparing two traces of one model. Only the pruned graphs decide whether they agree. But a number
 * that has gone into a formula, or has changed the ops, must be caught where it came in, which may
 * be a node that was pruned. */
#include <string.h>

#include "libtensor/base/scope.h"
#include "trace/varying.h"

typedef struct comparison {
    wk_trace *a, *b;
    const char *where;
    bool is_pruned;
    trace_difference *found;
} comparison;

static const formula *formula_in(const wk_trace *trace, extent size)
{
    return size.formula ? map_get(&trace->formulas.by_number, size.formula) : NULL;
}

static bool extents_agree(const comparison *self, extent a, extent b)
{
    const formula *first = formula_in(self->a, a), *second = formula_in(self->b, b);
    return first && second ? first->hash == second->hash
                           : !first && !second && a.concrete == b.concrete;
}

static void add_difference(comparison *self, varying_place place)
{
    trace_difference *found = self->found;
    if (found->place_count < COUNT_OF(found->places))
        found->places[found->place_count++] = place;
}

static bool has_problem(comparison *self, const char *problem)
{
    self->found->problem = problem ? problem : "";
    return false;
}

static bool runs_other_ops(comparison *self, const trace_node *a, const trace_node *b)
{
    return has_problem(
        self,
        scope_format("the model runs other ops %s: %s there, where the example has %s, or they "
                     "take other values; branch on wk_size_of with wk_cond, loop with wk_scan "
                     "or wk_while, or narrow the range",
                     self->where, b ? node_description(b) : "nothing more",
                     a ? node_description(a) : "nothing more"));
}

static bool constants_agree(comparison *self, const trace_value *a, const trace_value *b,
                            size_t moment)
{
    if (!dims_equal(a->shape, b->shape))
        return has_problem(
            self,
            scope_format("the model makes a tensor from host memory that is %s "
                         "for the example and %s %s; make it with ops, such as wk_arange_dynamic",
                         DIMS_TEXT(a->shape), DIMS_TEXT(b->shape), self->where));
    if (a->varying ? a->varying == b->varying : tensors_identical(a->constant, b->constant))
        return true;
    add_difference(self, (varying_place){.ordinal = a->ordinal, .moment = moment});
    return false;
}

static bool values_correspond(const comparison *self, const trace_value *a, const trace_value *b)
{
    if (!a || !b)
        return a == b;
    return (!self->is_pruned || a->index == b->index) && a->dtype == b->dtype &&
           a->shape.count == b->shape.count && !a->constant == !b->constant;
}

static bool lists_correspond(const comparison *self, trace_value *const *a, trace_value *const *b,
                             size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (!values_correspond(self, a[i], b[i]))
            return false;
    }
    return true;
}

static bool listed_constants_agree(comparison *self, trace_value *const *a, trace_value *const *b,
                                   size_t count, size_t moment)
{
    for (size_t i = 0; i < count; i++) {
        if (a[i] && a[i]->constant && !constants_agree(self, a[i], b[i], moment))
            return false;
    }
    return true;
}

static bool is_varying(const trace_node *node, size_t offset)
{
    const varying_attr *attr = node->varying_attrs;
    while (attr && attr->offset != offset)
        attr = attr->next;
    return attr;
}

/* Notes a real that differs, and leaves extents to the caller. */
static bool field_may_agree(comparison *self, const trace_node *a, const trace_node *b,
                            const attr_field *field)
{
    static const size_t sizes[] = {[ATTR_BOOL] = sizeof(bool),
                                   [ATTR_INT] = sizeof(int),
                                   [ATTR_INT64] = sizeof(int64_t),
                                   [ATTR_REAL] = sizeof(double),
                                   [ATTR_EXTENT] = 0};
    const void *first = (const char *)a->attrs + field->offset;
    const void *second = (const char *)b->attrs + field->offset;
    if (field->kind == ATTR_DIMS)
        return dims_equal(*(const wk_dims *)first, *(const wk_dims *)second);
    if (field->kind == ATTR_EXTENTS)
        return ((const extents *)first)->count == ((const extents *)second)->count;
    if (memcmp(first, second, sizes[field->kind]) == 0 ||
        (is_varying(a, field->offset) && is_varying(b, field->offset)))
        return true;
    if (field->kind == ATTR_REAL)
        add_difference(self,
                       (varying_place){a->op, a->ordinal, field->offset, .moment = a->moment});
    return field->kind == ATTR_REAL;
}

static bool attrs_agree(comparison *self, const trace_node *a, const trace_node *b)
{
    for (const attr_field *field = a->op->fields; field && field->name; field++) {
        if (field_may_agree(self, a, b, field))
            continue;
        if (field->kind == ATTR_BOOL)
            return runs_other_ops(self, a, b);
        return has_problem(
            self, scope_format("%s is given another %s %s, and ONNX takes only a fixed one; "
                               "narrow the range, or use an op that adapts to the size",
                               node_description(a), field->name, self->where));
    }
    extent *first[MOST_ATTR_EXTENTS], *second[MOST_ATTR_EXTENTS];
    int count = find_attr_extents(a->op, a->attrs, first);
    find_attr_extents(b->op, b->attrs, second);
    for (int i = 0; i < count; i++) {
        if (extents_agree(self, *first[i], *second[i]))
            continue;
        size_t offset = (size_t)((const char *)first[i] - (const char *)a->attrs);
        add_difference(self, (varying_place){a->op, a->ordinal, offset, .moment = a->moment});
        const formula *both[] = {formula_in(self->a, *first[i]), formula_in(self->b, *second[i])};
        for (int j = 0; j < COUNT_OF(both); j++)
            self->found->causes =
                both[j] ? joined_causes(self->found->causes, both[j]->causes) : self->found->causes;
    }
    return self->found->place_count == 0;
}

static bool results_agree(comparison *self, const trace_node *a, const trace_node *b)
{
    for (int i = 0; self->is_pruned && i < a->output_count; i++) {
        for (int d = 0; a->outputs[i] && d < a->outputs[i]->sizes.count; d++) {
            if (!extents_agree(self, a->outputs[i]->sizes.items[d], b->outputs[i]->sizes.items[d]))
                return runs_other_ops(self, a, b);
        }
    }
    return true;
}

static bool node_lists_agree(comparison *self, trace_node *const *a, size_t a_count,
                             trace_node *const *b, size_t b_count);

static bool bodies_agree(comparison *self, const trace_node *a, const trace_node *b)
{
    for (int i = 0; self->is_pruned && i < COUNT_OF(a->bodies) && a->bodies[i]; i++) {
        const trace_body *first = a->bodies[i], *second = b->bodies[i];
        if (!node_lists_agree(self, first->nodes, (size_t)first->node_count, second->nodes,
                              (size_t)second->node_count))
            return false;
        if (first->output_count != second->output_count ||
            !lists_correspond(self, first->outputs, second->outputs, (size_t)first->output_count))
            return runs_other_ops(self, a, b);
    }
    return true;
}

static bool nodes_agree(comparison *self, const trace_node *a, const trace_node *b)
{
    if (a->op != b->op || a->input_count != b->input_count || a->output_count != b->output_count ||
        !lists_correspond(self, a->inputs, b->inputs, (size_t)a->input_count) ||
        !lists_correspond(self, a->outputs, b->outputs, (size_t)a->output_count))
        return runs_other_ops(self, a, b);
    return bodies_agree(self, a, b) &&
           listed_constants_agree(self, a->inputs, b->inputs, (size_t)a->input_count, a->moment) &&
           attrs_agree(self, a, b) && results_agree(self, a, b);
}

static bool node_lists_agree(comparison *self, trace_node *const *a, size_t a_count,
                             trace_node *const *b, size_t b_count)
{
    for (size_t i = 0; i < a_count || i < b_count; i++) {
        if (i == a_count || i == b_count)
            return runs_other_ops(self, i < a_count ? a[i] : NULL, i < b_count ? b[i] : NULL);
        if (!nodes_agree(self, a[i], b[i]))
            return false;
    }
    return true;
}

static bool pruned_graphs_agree(comparison *self)
{
    const wk_trace *a = self->a, *b = self->b;
    if (!node_lists_agree(self, a->nodes.items, a->nodes.count, b->nodes.items, b->nodes.count))
        return false;
    if (a->outputs.count != b->outputs.count || a->values.count != b->values.count ||
        !lists_correspond(self, a->outputs.items, b->outputs.items, a->outputs.count) ||
        !lists_correspond(self, a->values.items, b->values.items, a->values.count))
        return has_problem(self, scope_format("the model returns other values %s; branch on "
                                              "wk_size_of with wk_cond, or narrow the range",
                                              self->where));
    return listed_constants_agree(self, a->values.items, b->values.items, a->values.count,
                                  a->log.count);
}

bool traces_agree(wk_trace *a, wk_trace *b, const char *where, trace_difference *difference)
{
    trace_difference in_log;
    in_log.place_count = difference->place_count = 0;
    in_log.causes = difference->causes = (size_causes){0};
    in_log.problem = difference->problem = NULL;
    if (pruned_graphs_agree(&(comparison){a, b, where, true, difference}))
        return true;
    if (!difference->problem && !has_causes(difference->causes))
        return false;
    node_lists_agree(&(comparison){a, b, where, false, &in_log}, a->log.items, a->log.count,
                     b->log.items, b->log.count);
    if (in_log.place_count > 0 && !in_log.problem)
        *difference = in_log;
    return false;
}
