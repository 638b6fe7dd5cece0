/* Copying a graph, with its bodies and formulas, so that passes can change the copy. */
#include "libtensor/ops/dynamic.h"
#include "trace/trace_graph.h"

typedef struct copier {
    const wk_trace *original;
    wk_trace *copy;
} copier;

static void *copy_items(const copier *self, const void *items, int count, size_t size)
{
    return arena_copy(self->copy->memory, items, (size_t)count, size);
}

static const char *copy_text(const copier *self, const char *text)
{
    return text ? arena_format(self->copy->memory, "%s", text) : NULL;
}

static trace_value *twin_of(const copier *self, const trace_value *value)
{
    return value && value->index >= 0 ? self->copy->values.items[value->index] : NULL;
}

static trace_value **twins_of(const copier *self, trace_value *const *values, int count)
{
    trace_value **list = copy_items(self, NULL, count, sizeof(trace_value *));
    for (int i = 0; list && i < count; i++)
        list[i] = twin_of(self, values[i]);
    return list;
}

/* The copy has the same number, so extents mean the same in both graphs. */
static const formula *copy_formula(const copier *self, extent size)
{
    const formula *old =
        size.formula ? map_get(&self->original->formulas.by_number, size.formula) : NULL;
    formula *twin = old ? map_get(&self->copy->formulas.by_number, size.formula) : NULL;
    if (!old || twin || failed())
        return twin;
    twin = copy_items(self, old, 1, sizeof *old);
    monomial *monomials = copy_items(self, old->monomials, old->monomial_count, sizeof *monomials);
    if (!twin || !monomials || !map_put(&self->copy->formulas.by_number, size.formula, twin))
        return NULL;
    twin->source = twin_of(self, old->source);
    twin->monomials = monomials;
    copy_formula(self, old->a);
    copy_formula(self, old->b);
    for (int i = 0; i < old->monomial_count; i++) {
        for (int j = 0; j < monomials[i].degree; j++)
            monomials[i].atoms[j] = copy_formula(self, monomials[i].atoms[j]->size);
    }
    return twin;
}

static void copy_values(const copier *self)
{
    for (size_t i = 0; i < self->original->values.count; i++) {
        trace_value *twin = copy_items(self, self->original->values.items[i], 1, sizeof *twin);
        if (!twin || !LIST_PUSH(&self->copy->values, twin))
            return;
        twin->producer = NULL;
        twin->body = NULL;
        twin->constant = NULL;
        twin->varying = NULL;
        twin->name = copy_text(self, twin->name);
    }
    for (size_t i = 0; i < self->copy->values.count; i++) {
        const extents *sizes = &self->copy->values.items[i]->sizes;
        for (int d = 0; d < sizes->count; d++)
            copy_formula(self, sizes->items[d]);
    }
}

static void copy_attrs(const copier *self, trace_node *twin)
{
    void *attrs = copy_items(self, twin->attrs, 1, twin->op->attrs_size);
    if (!attrs)
        return;
    twin->attrs = attrs;
    extent *sizes[MOST_ATTR_EXTENTS];
    for (int i = find_attr_extents(twin->op, attrs, sizes); i-- > 0;)
        copy_formula(self, *sizes[i]);
    if (twin->op == &require_op)
        ((require_attrs *)attrs)->demand = copy_text(self, ((require_attrs *)attrs)->demand);
    for (varying_attr **attr = &twin->varying_attrs; *attr; attr = &(*attr)->next) {
        *attr = copy_items(self, *attr, 1, sizeof **attr);
        if (!*attr)
            return;
        (*attr)->value = twin_of(self, (*attr)->value);
    }
}

static trace_body *copy_body(const copier *self, const trace_body *body);

static trace_node *copy_node(const copier *self, const trace_node *node)
{
    trace_node *twin = copy_items(self, node, 1, sizeof *node);
    if (!twin)
        return NULL;
    arena_retain(self->copy->memory, node->op->owner);
    copy_attrs(self, twin);
    twin->inputs = twins_of(self, node->inputs, node->input_count);
    twin->outputs = twins_of(self, node->outputs, node->output_count);
    twin->module_path = copy_text(self, node->module_path);
    for (int i = 0; twin->outputs && i < node->output_count; i++) {
        if (twin->outputs[i])
            twin->outputs[i]->producer = twin;
    }
    for (int i = 0; i < COUNT_OF(node->bodies) && node->bodies[i]; i++)
        twin->bodies[i] = copy_body(self, node->bodies[i]);
    return twin;
}

static trace_body *copy_body(const copier *self, const trace_body *body)
{
    trace_body *twin = copy_items(self, body, 1, sizeof *body);
    if (!twin)
        return NULL;
    twin->outer = NULL;
    twin->inputs = twins_of(self, body->inputs, body->input_count);
    twin->outputs = twins_of(self, body->outputs, body->output_count);
    twin->nodes = copy_items(self, NULL, body->node_count, sizeof(trace_node *));
    for (int i = 0; i < body->node_count && !failed(); i++)
        twin->nodes[i] = copy_node(self, body->nodes[i]);
    return twin;
}

wk_trace *trace_copy_structure(const wk_trace *trace)
{
    copier self = {trace, trace_new()};
    wk_trace *copy = self.copy;
    if (!copy)
        return NULL;
    copy->input_count = trace->input_count;
    copy->device = trace->device;
    copy->formulas.salt = trace->formulas.salt;
    copy->formulas.leaf_count = trace->formulas.leaf_count;
    copy->formulas.visit = trace->formulas.visit;
    copy_values(&self);
    for (size_t i = 0; i < trace->nodes.count && !failed(); i++) {
        trace_node *twin = copy_node(&self, trace->nodes.items[i]);
        (void)LIST_PUSH(&copy->nodes, twin);
    }
    for (size_t i = 0; i < trace->outputs.count && !failed(); i++)
        (void)LIST_PUSH(&copy->outputs, twin_of(&self, trace->outputs.items[i]));
    return failed() ? NULL : copy;
}
