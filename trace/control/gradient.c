/* Gradients of control flow under a trace, which are control flow too. That of a branch is a branch
 * that runs its ops again and differentiates them. That of a loop runs the loop again to stack its
 * states, and scans those backwards. Eagerly none of this is needed, since the tape sees each op.
 */
#include <wick/arithmetic.h>
#include <wick/autograd.h>
#include <wick/copy.h>

#include "autograd/saved.h"
#include "libtensor/base/object.h"
#include "libtensor/base/scope.h"
#include "libtensor/ops/creation.h"
#include "libtensor/ops/dynamic.h"
#include "libtensor/ops/view.h"
#include "trace/control/body.h"

typedef struct taped_node {
    const trace_node *node;
    const wk_trace *trace;
    const char *name, *no_gradient;
} taped_node;

/* One body's part in a backward pass. */
typedef struct pullback {
    const backward_call *call;
    const trace_node *node;
    int which, first_captured;
    const loop_attrs *loop; /* NULL for a branch */
} pullback;

static wk_tensors new_list(int64_t count)
{
    wk_tensor **items = failed() ? NULL : scope_allocate((size_t)count, sizeof(wk_tensor *));
    return (wk_tensors){items, items ? count : 0};
}

static void append(wk_tensors *list, wk_tensor *x)
{
    if (list->items)
        ((wk_tensor **)list->items)[list->count++] = x;
}

/* A list with that much room, for append. */
static wk_tensors empty_list(int64_t room)
{
    return (wk_tensors){new_list(room).items, 0};
}

/* The same value with no history, so that a gradient stops at it. The trace first sees `x` itself,
 * whose history a gradient of this gradient will need. */
static wk_tensor *as_leaf(wk_tensor *x)
{
    if (this_thread.tracer && !failed())
        value_of(current_recorder(), x);
    return failed() ? NULL : wk_requires_grad_(tensor_alias(x), true);
}

/* Runs the body with what it captured. With `leaves`, it appends those that need a gradient. */
static wk_tensors run_again(const pullback *self, wk_tensors inputs, wk_tensors *leaves)
{
    map tensors = {0};
    for (int i = self->first_captured; i < self->call->input_count; i++) {
        wk_tensor *x = self->call->inputs[i].value;
        if (leaves && self->call->inputs[i].needs_grad)
            append(leaves, x = as_leaf(x));
        map_put(&tensors, (uintptr_t)self->node->inputs[i], x);
    }
    wk_tensors results =
        failed() ? (wk_tensors){0}
                 : replay_body(inputs, &(replay){self->node->bodies[self->which], &tensors});
    map_free(&tensors);
    return results;
}

/* The gradients of a body's floating inputs, and then of the captured values that need one. `grads`
 * has an entry for each of its results, which may be NULL. */
static wk_tensors differentiate(const pullback *self, wk_tensors inputs, wk_tensors grads)
{
    bool create_graph = wk_set_grad_enabled(true) && self->call->observed;
    wk_tensors leaves = empty_list(inputs.count + self->call->input_count),
               given = empty_list(inputs.count);
    for (int64_t i = 0; i < inputs.count; i++) {
        bool has_gradient = is_floating(inputs.items[i]->dtype);
        append(&given, has_gradient ? as_leaf(inputs.items[i]) : inputs.items[i]);
        if (has_gradient && given.items)
            append(&leaves, given.items[i]);
    }
    wk_tensors results = run_again(self, given, &leaves);
    wk_tensors outputs = empty_list(results.count), seeds = empty_list(results.count);
    for (int64_t i = 0; i < results.count && i < grads.count; i++) {
        if (grads.items[i] && wk_requires_grad(results.items[i])) {
            append(&outputs, results.items[i]);
            append(&seeds, reshape_to(grads.items[i], extents_of(results.items[i])));
        }
    }
    wk_tensors found =
        outputs.count == 0
            ? new_list(leaves.count)
            : wk_autograd_grad(outputs, leaves,
                               WK_OPTS(wk_backward_opts, .grad_outputs = seeds,
                                       .allow_unused = true, .create_graph = create_graph));
    wk_set_grad_enabled(create_graph);
    wk_tensors whole = empty_list(leaves.count);
    for (int64_t i = 0; i < leaves.count && !failed(); i++) {
        wk_tensor *leaf = leaves.items[i];
        append(&whole, found.items[i] ? reshape_to(found.items[i], extents_of(leaf))
                                      : full_of(extents_of(leaf), leaf->dtype, 0));
    }
    return whole;
}

/* Hands the gradients of the captured values out, from item `next` on. */
static void give_to_captured(const pullback *self, wk_tensors grads, int64_t next)
{
    for (int i = self->first_captured; i < self->call->input_count && !failed(); i++) {
        if (self->call->inputs[i].needs_grad)
            self->call->inputs[i].grad = grads.items[next++];
    }
}

/* ---- Branches ---- */

static wk_tensors branch_backward(wk_tensors none, void *user)
{
    const pullback *self = user;
    wk_tensors grads = empty_list(self->call->output_count);
    for (int i = 0; i < self->call->output_count; i++)
        append(&grads, self->call->outputs[i].grad);
    return differentiate(self, none, grads);
}

static void cond_backward(backward_call *call, const taped_node *taped)
{
    pullback branches[] = {{call, taped->node, 0, 1, NULL}, {call, taped->node, 1, 1, NULL}};
    construct cond = {&cond_op, taped->name, .inputs = {&call->inputs[0].value, 1},
                      .bodies = {branch_backward, branch_backward},
                      .users = {&branches[0], &branches[1]}};
    give_to_captured(branches, run_construct(&cond), 0);
}

/* ---- Loops ---- */

/* The body, but what it stacks is the state that it took. */
static wk_tensors trip_with_history(wk_tensors inputs, void *user)
{
    const pullback *self = user;
    int count = self->loop->state_count;
    wk_tensors results = run_again(self, inputs, NULL);
    return joined_tensors(tensors_from(results, 0, first_state_of(self->node->op) + count),
                          tensors_from(inputs, 0, count));
}

/* The state before each trip. */
static wk_tensors history_of(const pullback *self, const char *name)
{
    int count = self->loop->state_count;
    wk_tensors inputs = empty_list(self->first_captured);
    for (int i = 0; i < self->first_captured; i++)
        append(&inputs, self->call->inputs[i].value);
    construct again = {self->node->op,      name,           *self->loop,   inputs,
                       {trip_with_history}, {(void *)self}, .stacks = true};
    return count > 0 ? tensors_from(run_construct(&again), count, count) : (wk_tensors){0};
}

static int count_floating_state(const pullback *self)
{
    int count = 0;
    for (int i = 0; i < self->loop->state_count; i++)
        count += is_floating(self->call->outputs[i].dtype);
    return count;
}

static int count_captured_grads(const pullback *self)
{
    int count = 0;
    for (int i = self->first_captured; i < self->call->input_count; i++)
        count += self->call->inputs[i].needs_grad;
    return count;
}

/* Its state is the gradients of the floating state, and the sums for the captured values. Its items
 * are the body's inputs, and the gradients that there are of what the body stacked. Its outputs are
 * the gradients of the floating items of the sequences. */
static wk_tensors trip_backward(wk_tensors inputs, void *user)
{
    const pullback *self = user;
    const backward_call *call = self->call;
    int carried = count_floating_state(self), summed = count_captured_grads(self);
    int body_input_count = self->loop->state_count + self->loop->sequence_count;
    wk_tensors grads = empty_list(call->output_count + 1);
    if (first_state_of(self->node->op))
        append(&grads, NULL);
    for (int i = 0, state = 0, item = carried + summed + body_input_count; i < call->output_count;
         i++) {
        if (i < self->loop->state_count)
            append(&grads, is_floating(call->outputs[i].dtype) ? inputs.items[state++] : NULL);
        else
            append(&grads, call->outputs[i].grad ? inputs.items[item++] : NULL);
    }
    wk_tensors found =
        differentiate(self, tensors_from(inputs, carried + summed, body_input_count), grads);
    wk_tensors sums = empty_list(summed);
    for (int i = 0; i < summed && !failed(); i++)
        append(&sums, wk_add(inputs.items[carried + i], found.items[found.count - summed + i]));
    return joined_tensors(joined_tensors(tensors_from(found, 0, carried), sums),
                          tensors_from(found, carried, found.count - carried - summed));
}

static wk_tensors first_backward_state(const pullback *self)
{
    const backward_call *call = self->call;
    wk_tensors state = empty_list(call->input_count);
    for (int i = 0; i < self->loop->state_count; i++) {
        const backward_output *last = &call->outputs[i];
        if (is_floating(last->dtype))
            append(&state, last->grad ? last->grad : full_of(last->shape, last->dtype, 0));
    }
    for (int i = self->first_captured; i < call->input_count; i++) {
        if (call->inputs[i].needs_grad)
            append(&state, full_of(call->inputs[i].shape, call->inputs[i].dtype, 0));
    }
    return state;
}

static bool check_state_keeps_its_sizes(const pullback *self, const char *name)
{
    for (int i = 0; i < self->loop->state_count; i++) {
        const extents first = self->call->inputs[first_state_of(self->node->op) + i].shape;
        if (!extents_same(first, self->call->outputs[i].shape))
            return fail(WK_ERROR_TRACE,
                        "the gradient of %s cannot be traced, since its state %d may change its "
                        "sizes; give that its largest sizes from the start, and fill it with "
                        "wk_slice_scatter_dynamic",
                        name, i);
    }
    return true;
}

static wk_tensors run_scan(wk_tensors none, void *scan)
{
    (void)none;
    return run_construct(scan);
}

static wk_tensors skip_scan(wk_tensors none, void *user)
{
    (void)none;
    const construct *scan = user;
    return tensors_from(scan->inputs, 0, scan->attrs.state_count);
}

/* A scan of nothing runs its body once, which may not suit a loop that took no trip. */
static wk_tensors scan_if_any_trip(construct *scan)
{
    if (failed())
        return (wk_tensors){0};
    extent trips = extent_of(scan->inputs.items[scan->attrs.state_count], 0);
    wk_tensor *any = wk_to(extent_tensor(trips), WK_BOOL);
    return run_construct(&(construct){&cond_op, scan->name, .inputs = {&any, 1},
                                      .bodies = {run_scan, skip_scan}, .users = {scan, scan}});
}

static void loop_backward(backward_call *call, const taped_node *taped)
{
    const loop_attrs *loop = taped->node->attrs;
    pullback self = {call, taped->node, 0, own_input_count(taped->node), loop};
    if (!check_state_keeps_its_sizes(&self, taped->name))
        return;
    int first = first_state_of(taped->node->op);
    wk_tensors state = first_backward_state(&self),
               others = empty_list(call->input_count + call->output_count);
    for (int i = first + loop->state_count; i < self.first_captured; i++)
        append(&others, call->inputs[i].value);
    for (int i = loop->state_count; i < call->output_count; i++) {
        if (call->outputs[i].grad)
            append(&others, call->outputs[i].grad);
    }
    wk_tensors sequences = joined_tensors(history_of(&self, taped->name), others);
    construct scan = {&scan_op,
                      taped->name,
                      {(int)state.count, (int)sequences.count, .reverse = !loop->reverse},
                      joined_tensors(state, sequences),
                      {trip_backward},
                      .users = {&self}};
    wk_tensors grads = taped->node->op == &loop_op ? scan_if_any_trip(&scan) : run_construct(&scan);
    if (!grads.items)
        return;
    for (int i = first, carried = 0, stacked = (int)state.count;
         i < self.first_captured && !failed(); i++) {
        if (is_floating(call->inputs[i].dtype))
            call->inputs[i].grad =
                grads.items[i < first + loop->state_count ? carried++ : stacked++];
    }
    give_to_captured(&self, grads, count_floating_state(&self));
}

/* ---- The tape ---- */

static void construct_backward(backward_call *call)
{
    const taped_node *taped = call->attrs;
    if (!this_thread.tracer || current_recorder()->trace != taped->trace)
        record_error(WK_ERROR_AUTOGRAD,
                     "%s was called in a trace that has ended, so it has no gradient", taped->name);
    else if (taped->no_gradient)
        record_error(
            WK_ERROR_TRACE,
            "the gradient of %s cannot be traced, since its callback %s; do that outside it",
            taped->name, taped->no_gradient);
    else
        (taped->node->op == &cond_op ? cond_backward : loop_backward)(call, taped);
}

void record_on_tape(const trace_node *node, const op_call *call, const construct *self,
                    const char *no_gradient)
{
    static const op_def taped_op = {.name = "control flow", .attrs_size = sizeof(taped_node)};
    static const rule derivative = {&taped_op, .backward = construct_backward};
    const wk_trace *trace = current_recorder()->trace;
    op_call taped = *call;
    taped.op = &taped_op;
    taped.attrs = &(taped_node){node, trace, self->name, no_gradient};
    tape_node *added = new_tape_node(&derivative, &taped);
    if (!added)
        return;
    added->context = retain(trace);
    for (int i = 0; i < call->input_count; i++)
        save_value(&added->inputs[i].saved, call->inputs[i], NULL);
    connect_outputs(added, call);
    release(added);
}
