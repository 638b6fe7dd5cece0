/* Running a recorded body again, op by op. The callback that made it may be gone by the time that
 * its gradient is wanted. */
#include <wick/autograd.h>

#include "libtensor/base/list.h"
#include "libtensor/base/scope.h"
#include "libtensor/dispatch/apply.h"
#include "libtensor/ops/dynamic.h"
#include "trace/control/body.h"

typedef struct replayer {
    substitution sizes; /* first, so that its callback finds the rest */
    map *tensors;
} replayer;

int own_input_count(const trace_node *node)
{
    const loop_attrs *attrs = node->attrs;
    return node->op == &cond_op
               ? 1
               : first_state_of(node->op) + attrs->state_count + attrs->sequence_count;
}

/* A leaf from outside all that is replayed means the same as before. */
static extent leaf_in_replay(substitution *sizes, const formula *leaf)
{
    const trace_value *source = leaf->source;
    const wk_tensor *x =
        source->body ? map_get(((replayer *)sizes)->tensors, (uintptr_t)source) : NULL;
    extent size = leaf->size;
    if (x && leaf->kind == FORMULA_DIMENSION)
        size = extent_of(x, leaf->place);
    else if (x)
        element_in(x, leaf->place, "a size", &size);
    return size;
}

static void *attrs_in_replay(replayer *self, const trace_node *node)
{
    void *attrs = copy_list(node->attrs, 1, node->op->attrs_size);
    extent *sizes[MOST_ATTR_EXTENTS];
    for (int i = attrs ? find_attr_extents(node->op, attrs, sizes) : 0; i-- > 0;)
        *sizes[i] = substitute(&self->sizes, *sizes[i]);
    return attrs;
}

static wk_tensors tensors_for(const replayer *self, trace_value *const *values, int count)
{
    wk_tensor **tensors = scope_allocate((size_t)count, sizeof(wk_tensor *));
    for (int i = 0; tensors && i < count; i++)
        tensors[i] = values[i] ? map_get(self->tensors, (uintptr_t)values[i]) : NULL;
    return (wk_tensors){tensors, tensors ? count : 0};
}

static wk_tensors replay_construct(const replayer *self, const trace_node *node, const void *attrs,
                                   wk_tensors inputs)
{
    replay bodies[] = {{node->bodies[0], self->tensors}, {node->bodies[1], self->tensors}};
    construct again = {node->op, node->op->name,
                       .inputs = tensors_from(inputs, 0, own_input_count(node)),
                       .bodies = {replay_body, replay_body}, .users = {&bodies[0], &bodies[1]}};
    if (node->op != &cond_op)
        again.attrs = *(const loop_attrs *)attrs;
    again.stacks = node->output_count > again.attrs.state_count;
    return run_construct(&again);
}

static wk_tensors replay_op(const trace_node *node, const void *attrs, wk_tensors inputs)
{
    wk_tensor **outputs = scope_allocate((size_t)node->output_count, sizeof(wk_tensor *));
    if (node->op == &require_op)
        record_requirement(attrs);
    else if (outputs)
        apply_multi(node->op, inputs.items, node->input_count, attrs, outputs, node->output_count);
    return (wk_tensors){outputs, node->output_count};
}

static void replay_node(replayer *self, const trace_node *node)
{
    const void *attrs = attrs_in_replay(self, node);
    wk_tensors inputs = tensors_for(self, node->inputs, node->input_count);
    if (failed())
        return;
    bool was_enabled = wk_set_grad_enabled(!this_thread.grad_disabled && !node->without_gradient);
    wk_tensors outputs = node->stands_for  ? tensors_for(self, node->stands_for, node->output_count)
                         : node->bodies[0] ? replay_construct(self, node, attrs, inputs)
                                           : replay_op(node, attrs, inputs);
    wk_set_grad_enabled(was_enabled);
    for (int i = 0; outputs.items && i < node->output_count && !failed(); i++) {
        if (node->outputs[i])
            map_put(self->tensors, (uintptr_t)node->outputs[i], outputs.items[i]);
    }
}

wk_tensors replay_body(wk_tensors inputs, void *user)
{
    const trace_body *body = ((const replay *)user)->body;
    replayer self = {{.replace = leaf_in_replay}, ((const replay *)user)->tensors};
    for (int i = 0; i < body->input_count; i++)
        map_put(self.tensors, (uintptr_t)body->inputs[i], inputs.items[i]);
    for (int i = 0; i < body->node_count && !failed(); i++)
        replay_node(&self, body->nodes[i]);
    map_free(&self.sizes.done);
    return failed() ? (wk_tensors){0} : tensors_for(&self, body->outputs, body->output_count);
}
