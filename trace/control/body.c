#include "trace/control/body.h"

#include <wick/autograd.h>

#include "autograd/tape.h"
#include "libtensor/base/list.h"
#include "libtensor/base/object.h"
#include "libtensor/base/scope.h"
#include "libtensor/tensor/view_origin.h"

typedef struct open_body {
    struct open_body *outer;
    trace_body *body;
    uint64_t first_serial; /* of the tensors that it makes */
    LIST_OF(trace_node *) nodes;
    LIST_OF(capture) captures;     /* whose tensors are references */
    map captured;                  /* by value */
    LIST_OF(wk_tensor *) replayed; /* references to views from outside */
    const char *no_gradient;
} open_body;

trace_body *current_body(const recorder *self)
{
    return self->body ? self->body->body : NULL;
}

bool add_to_body(open_body *body, trace_node *node)
{
    if (node->op->flags & OP_RANDOM)
        body->no_gradient = "draws random numbers";
    return LIST_PUSH(&body->nodes, node);
}

void forbid_body_gradient(const recorder *self, const char *reason)
{
    if (self->body)
        self->body->no_gradient = reason;
}

/* Whether the gradient of `x` goes where its ops would not send it. */
static bool has_own_gradient(const trace_value *value, const wk_tensor *x)
{
    tape_edge edge = x->requires_grad ? edge_of(x) : (tape_edge){0};
    const trace_node *node = value->producer;
    return edge.node && node &&
           (node->op->owner || edge.node->outputs[edge.output].hooks.first ||
            (edge.node->rule && edge.node->rule->op->owner));
}

bool note_use_in_body(recorder *self, trace_value *value, const wk_tensor *x)
{
    open_body *open = self->body;
    for (; open && open->body != value->body; open = open->outer) {
        if (map_get(&open->captured, (uintptr_t)value))
            return true;
        if (!map_put(&open->captured, (uintptr_t)value, value) ||
            !LIST_PUSH(&open->captures, (capture){value, (wk_tensor *)x}))
            return false;
        retain(x);
    }
    if (open && has_own_gradient(value, x))
        open->no_gradient = "has a custom op or a gradient hook";
    return open || !value->body ||
           fail(WK_ERROR_TRACE,
                "a tensor %s that was made in a branch or a loop's body is used outside it; return "
                "it from the callback",
                SHAPE_TEXT(x));
}

void note_replay_in_body(wk_tensor *view)
{
    open_body *open = current_recorder()->body;
    if (open && view->origin->base->serial < open->first_serial && LIST_PUSH(&open->replayed, view))
        retain(view);
}

bool check_body_may_write(const recorder *self, const wk_tensor *base)
{
    const recorded_value *known = self->body ? find_value(self, base) : NULL;
    bool is_from_outside =
        known && known->value.body != current_body(self) && !known->value.constant;
    return !self->body || (base->serial >= self->body->first_serial && !is_from_outside) ||
           fail(WK_ERROR_TRACE,
                "a branch or a loop's body writes to a tensor %s that it did not make, which a "
                "graph cannot follow; write to a wk_clone, and return that",
                SHAPE_TEXT(base));
}

typedef struct locality {
    const trace_body *body;
    bool is_local;
} locality;

static void test_leaf(const formula *leaf, void *context)
{
    locality *test = context;
    for (const trace_body *body = ((const trace_value *)leaf->source)->body; body;
         body = body->outer)
        test->is_local |= body == test->body;
}

bool is_local_to(extent size, const trace_body *body)
{
    locality test = {body, false};
    this_thread.formulas->visit++;
    visit_leaves(size, test_leaf, &test);
    return test.is_local;
}

/* It shares the example's memory, and nothing else. */
static wk_tensor *add_input(recorder *self, const body_input *input, trace_value **value)
{
    const recorded_value *known = find_value(self, input->example);
    wk_tensor *x = !known || check_not_opaque(&known->value) ? tensor_alias(input->example) : NULL;
    if (x) {
        x->serial = next_serial();
        x->is_number = false;
    }
    recorded_value *added = x ? add_value(self, x) : NULL;
    if (!added)
        return NULL;
    *value = &added->value;
    for (int d = 0; d < x->rank; d++) {
        extent size = input->sizes.items[d];
        added->value.sizes.items[d] = size.formula == UNKNOWN_FORMULA
                                          ? new_dimension(*value, d, (size_causes){.data = true})
                                          : size;
    }
    added->value.from_input = true;
    added->value.causes = causes_of_all(added->value.sizes);
    added->layout = LAYOUT_UNKNOWN;
    return is_floating(x->dtype) && !this_thread.grad_disabled ? wk_requires_grad_(x, true) : x;
}

static wk_tensors add_inputs(recorder *self, const body_input *inputs, int count)
{
    trace_body *body = current_body(self);
    wk_tensor **tensors = scope_allocate((size_t)count, sizeof(wk_tensor *));
    body->inputs = arena_allocate(self->trace->memory, (size_t)count, sizeof(trace_value *));
    for (; body->input_count < count && !failed(); body->input_count++)
        tensors[body->input_count] =
            add_input(self, &inputs[body->input_count], &body->inputs[body->input_count]);
    return (wk_tensors){tensors, count};
}

static void add_outputs(recorder *self, wk_tensors results)
{
    trace_body *body = current_body(self);
    body->outputs =
        arena_allocate(self->trace->memory, (size_t)results.count, sizeof(trace_value *));
    for (; body->output_count < results.count && !failed(); body->output_count++) {
        view_refresh(results.items[body->output_count]);
        body->outputs[body->output_count] = value_of(self, results.items[body->output_count]);
        check_not_opaque(body->outputs[body->output_count]);
    }
}

/* The values that those views got are the body's, so they need others. */
static void replay_outside(open_body *closed)
{
    for (size_t i = 0; i < closed->replayed.count; i++)
        view_make_stale(closed->replayed.items[i]);
    for (size_t i = 0; i < closed->replayed.count; i++) {
        view_refresh(closed->replayed.items[i]);
        release(closed->replayed.items[i]);
    }
    memory_free(closed->replayed.items);
}

static void close_body(recorder *self, open_body *open, recorded_body *recorded)
{
    self->body = open->outer;
    if (open->outer && open->no_gradient)
        open->outer->no_gradient = open->no_gradient;
    open->body->nodes =
        arena_copy(self->trace->memory, open->nodes.items, open->nodes.count, sizeof(trace_node *));
    open->body->node_count = (int)open->nodes.count;
    recorded->no_gradient = open->no_gradient;
    recorded->captures = copy_list(open->captures.items, open->captures.count, sizeof(capture));
    recorded->capture_count = (int)open->captures.count;
    for (size_t i = 0; i < open->captures.count; i++)
        scope_adopt(open->captures.items[i].tensor);
    replay_outside(open);
    memory_free(open->nodes.items);
    memory_free(open->captures.items);
    map_free(&open->captured);
}

/* Says where an error arose, since the example never goes there. */
static void explain_speculation(const construct *self)
{
    wk_status status = wk_error();
    bool is_from_sizes =
        status == WK_ERROR_SHAPE || status == WK_ERROR_INDEX || status == WK_ERROR_ARGUMENT;
    const char *message = is_from_sizes ? scope_format("%s", wk_error_message()) : NULL;
    errors_unmute(message != NULL);
    if (message)
        record_error(
            WK_ERROR_TRACE,
            "%s that is not reached fails at the sizes that it is shown (%s); give an example "
            "and ranges that suit it too, or let it state its input's sizes with wk_narrow or "
            "wk_reshape",
            self->op == &cond_op ? "a branch" : "a loop's body", message);
}

bool record_body(const construct *self, int which, const body_input *inputs, int input_count,
                 bool speculates, recorded_body *recorded)
{
    recorder *tracer = current_recorder();
    trace_body start = {.outer = current_body(tracer)};
    open_body open = {
        tracer->body,
        .body = failed() ? NULL : arena_copy(tracer->trace->memory, &start, 1, sizeof start)};
    if (!open.body)
        return false;
    tracer->body = &open;
    *recorded = (recorded_body){open.body, .inputs = add_inputs(tracer, inputs, input_count)};
    open.first_serial = next_serial();

    bool speculated = this_thread.speculates, explains = speculates && !speculated && !failed();
    if (explains)
        errors_mute();
    int64_t hollow_from = this_thread.hollow_from;
    this_thread.speculates |= speculates;
    this_thread.hollow_from = speculates ? SMALLEST_LARGE_RESULT : hollow_from;
    wk_scope *scope = wk_scope_open();
    wk_tensors results = call_body(self, which, recorded->inputs);
    add_outputs(tracer, results);
    recorded->results = wk_scope_return_tensors(scope, results);
    this_thread.speculates = speculated;
    this_thread.hollow_from = hollow_from;
    if (explains)
        explain_speculation(self);
    close_body(tracer, &open, recorded);
    return !failed();
}
