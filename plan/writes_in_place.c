/* A write to a view of a view is traced as a write to the inner one, and then an op for each view
 * that puts it back into its parent. Such a chain is followed out to a value with memory of its
 * own.
 */
#include "plan/writes_in_place.h"

#include "libtensor/base/scope.h"
#include "libtensor/ops/index.h"
#include "libtensor/ops/shape.h"
#include "libtensor/ops/view.h"
#include "trace/control/constructs.h"

/* Places are those of nodes in one list: the graph's, or a body's. */
typedef struct value_facts {
    const trace_value *root; /* what it may lie in, or NULL if it is a root */

    /* Of a root. */
    const void *list; /* the one whose nodes may write to it, or NULL */
    size_t last_use;  /* of it or a view of it */
    bool is_state;

    /* If it is `before` with a part written: the place of the write, and the chain's link to it. */
    const trace_value *before, *inner;
    size_t written_at;
} value_facts;

typedef struct write_finder {
    value_facts *facts;
    making *makings;
    trace_node *const *nodes; /* the present list */
} write_finder;

static value_facts *facts_of(const write_finder *self, const trace_value *value)
{
    return &self->facts[value->index];
}

static const trace_value *root_of(const write_finder *self, const trace_value *value)
{
    while (facts_of(self, value)->root)
        value = facts_of(self, value)->root;
    return value;
}

bool surely_gives_view(const trace_node *node)
{
    return gives_only_views(node->op) ||
           (node->op == &reshape_op && node->outputs[0] &&
            only_splits(node->inputs[0]->sizes, node->outputs[0]->sizes));
}

bool only_grows(const trace_value *state, const trace_value *next)
{
    const trace_node *node = next->producer;
    return node && node->op == &cat_op && node->inputs[0] == state &&
           !is_fixed(state->sizes.items[((const cat_attrs *)node->attrs)->dim]);
}

static void note_use(const write_finder *self, const trace_value *value, size_t place)
{
    value_facts *root = value ? facts_of(self, root_of(self, value)) : NULL;
    if (!root || root->list != self->nodes)
        return;
    bool may_be_read_as_size = value->gives_size && !is_floating(value->dtype);
    if (may_be_read_as_size || place > root->last_use)
        root->last_use = may_be_read_as_size ? SIZE_MAX : place;
}

static void note_uses(const write_finder *self, const trace_node *node, size_t place)
{
    for (int i = 0; i < node->input_count; i++)
        note_use(self, node->inputs[i], place);
    for (int i = 0; i < COUNT_OF(node->bodies) && node->bodies[i]; i++) {
        const trace_body *body = node->bodies[i];
        for (int j = 0; j < body->node_count; j++)
            note_uses(self, body->nodes[j], place);
        for (int j = 0; j < body->output_count; j++)
            note_use(self, body->outputs[j], place);
    }
}

static void note_results(const write_finder *self, const trace_node *node, size_t place)
{
    for (int i = 0; i < node->output_count; i++) {
        if (!node->outputs[i])
            continue;
        if (node->op->write_back)
            facts_of(self, node->outputs[i])->root = root_of(self, node->inputs[0]);
        else
            facts_of(self, node->outputs[i])->list = self->nodes;
        note_use(self, node->outputs[i], place);
    }
}

/* The node that made the view of which `value` is the written form, if it has that op. */
static const trace_node *written_view(const write_finder *self, const trace_value *value,
                                      const op_def *op)
{
    const trace_value *before = facts_of(self, value)->before;
    return before && before->producer && before->producer->op == op ? before->producer : NULL;
}

static bool are_same_slice(const slice_attrs *a, const slice_attrs *b)
{
    return a->dim == b->dim && extent_same(a->start, b->start) && extent_same(a->end, b->end) &&
           extent_same(a->step, b->step);
}

/* The written view that a slice_scatter puts back where it came from, or NULL. */
static const trace_value *returned_part(const write_finder *self, const trace_node *node)
{
    const slice_attrs *attrs = node->attrs;
    const trace_value *part = node->inputs[1];
    const trace_node *slice = written_view(self, part, &slice_op);
    if (slice && slice->inputs[0] == node->inputs[0] && are_same_slice(slice->attrs, attrs))
        return part;
    if (!part->producer || part->producer->op != &reshape_op)
        return NULL;
    const trace_value *item = part->producer->inputs[0];
    const trace_node *select = written_view(self, item, &select_op);
    if (!select || select->inputs[0] != node->inputs[0])
        return NULL;
    const select_attrs *place = select->attrs;
    slice_attrs own =
        slice_of_item(place->dim, place->index, node->inputs[0]->sizes.items[place->dim]);
    return are_same_slice(&own, attrs) ? item : NULL;
}

/* The view that a reshape or a permutation undoes, or NULL. */
static const trace_node *undone_view(const write_finder *self, const trace_node *node)
{
    if (node->op != &reshape_op && node->op != &permute_op)
        return NULL;
    const trace_node *view = written_view(self, node->inputs[0], node->op);
    if (!view || !surely_gives_view(view) || !same_sizes(view->inputs[0], node->outputs[0]))
        return NULL;
    return node->op == &reshape_op ||
                   dims_equal(inverse_order(((const permute_attrs *)view->attrs)->order),
                              ((const permute_attrs *)node->attrs)->order)
               ? view
               : NULL;
}

static void follow_write(const write_finder *self, const trace_node *node, size_t place)
{
    value_facts *result = facts_of(self, node->outputs[0]);
    const trace_node *view = undone_view(self, node);
    if (view) {
        result->before = view->inputs[0];
        result->inner = node->inputs[0];
    } else if (node->op == &slice_scatter_op || node->op == &scatter_op ||
               node->op == &index_write_op) {
        result->before = node->inputs[0];
        result->inner = node->op == &slice_scatter_op ? returned_part(self, node) : NULL;
    }
    result->written_at = result->inner ? facts_of(self, result->inner)->written_at : place;
}

static bool is_link(const write_finder *self, const trace_value *last, const trace_node *node)
{
    for (; last; last = facts_of(self, last)->inner) {
        if (last->producer == node)
            return true;
    }
    return false;
}

/* Whether nothing needs the old elements once the write has begun. */
static bool is_free_to_write(const write_finder *self, const trace_value *result, size_t place)
{
    const trace_value *old = facts_of(self, result)->before;
    if (facts_of(self, old)->list != self->nodes || facts_of(self, old)->last_use > place)
        return false;
    for (size_t i = facts_of(self, result)->written_at; i <= place; i++) {
        const trace_node *node = self->nodes[i];
        for (int j = is_link(self, result, node); j < node->input_count; j++) {
            if (node->bodies[0] || (node->inputs[j] && root_of(self, node->inputs[j]) == old))
                return false;
        }
    }
    return true;
}

/* The chain's values all lie in one memory now, and the last becomes their root. */
static void write_in_place(const write_finder *self, const trace_value *result)
{
    value_facts *own = facts_of(self, result);
    own->is_state = facts_of(self, own->before)->is_state;
    own->last_use = facts_of(self, root_of(self, result))->last_use;
    own->root = NULL;
    for (const trace_value *link = result; link; link = facts_of(self, link)->inner) {
        const value_facts *facts = facts_of(self, link);
        self->makings[link->index] = (making){facts->before, facts->inner != NULL, own->is_state};
        value_facts *root = facts_of(self, root_of(self, link));
        if (root == own)
            continue;
        own->last_use = root->last_use > own->last_use ? root->last_use : own->last_use;
        *root = (value_facts){result, .before = root->before, .inner = root->inner};
    }
    own->list = self->nodes;
    own->before = NULL;
}

static void search_list(write_finder self, size_t count, trace_value *const *outputs,
                        size_t output_count);

static void search_bodies(write_finder self, const trace_node *node)
{
    for (int i = 0; i < COUNT_OF(node->bodies) && node->bodies[i]; i++) {
        const trace_body *body = node->bodies[i];
        self.nodes = body->nodes;
        for (int j = 0; body->input_count > 0 && j < ((const loop_attrs *)node->attrs)->state_count;
             j++)
            facts_of(&self, body->inputs[j])->list = body->nodes;
        search_list(self, (size_t)body->node_count, body->outputs, (size_t)body->output_count);
    }
}

static void search_list(write_finder self, size_t count, trace_value *const *outputs,
                        size_t output_count)
{
    for (size_t i = 0; i < count; i++) {
        note_uses(&self, self.nodes[i], i);
        note_results(&self, self.nodes[i], i);
    }
    for (size_t i = 0; i < output_count; i++)
        note_use(&self, outputs[i], count);
    for (size_t i = 0; i < count; i++) {
        const trace_node *node = self.nodes[i];
        if (node->output_count != 1 || !node->outputs[0])
            continue;
        follow_write(&self, node, i);
        if (facts_of(&self, node->outputs[0])->before &&
            is_free_to_write(&self, node->outputs[0], i))
            write_in_place(&self, node->outputs[0]);
    }
    for (size_t i = 0; i < count; i++) {
        for (int j = 0; j < self.nodes[i]->output_count; j++) {
            if (self.nodes[i]->outputs[j])
                facts_of(&self, self.nodes[i]->outputs[j])->before =
                    NULL; /* chains stay in one list */
        }
        search_bodies(self, self.nodes[i]);
    }
}

making *find_writes_in_place(const wk_trace *trace, const program_request *request)
{
    write_finder self = {scope_allocate(trace->values.count, sizeof(value_facts)),
                         scope_allocate(trace->values.count, sizeof(making)), trace->nodes.items};
    if (!self.facts || !self.makings)
        return NULL;
    for (int i = 0; i < request->state_count; i++) {
        plan_state state = request->states[i];
        if (!only_grows(trace->values.items[state.input], trace->outputs.items[state.output]))
            self.facts[state.input] = (value_facts){.list = self.nodes, .is_state = true};
    }
    search_list(self, trace->nodes.count, trace->outputs.items, trace->outputs.count);
    return self.makings;
}
