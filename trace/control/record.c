/* Control flow under a trace. The bodies are recorded once, with the sizes that hold in every trip.
 * Then the construct runs on the host, unobserved, so that the rest of the model gets real values.
 */
#include <wick/autograd.h>

#include "libtensor/base/scope.h"
#include "libtensor/dispatch/apply.h"
#include "libtensor/dispatch/transfer.h"
#include "trace/control/body.h"

typedef struct node_builder {
    const construct *construct;
    recorded_body bodies[2];
    int body_count, output_count;
    extents *sizes;     /* of the outputs */
    wk_dtype *dtypes;   /* likewise */
    size_causes causes; /* of the sizes that are unknown */
} node_builder;

static bool has_values(wk_tensors list)
{
    for (int64_t i = 0; i < list.count; i++) {
        if (is_hollow(list.items[i]))
            return false;
    }
    return !is_speculating();
}

/* It reads the condition unobserved, to choose where real values can be used. */
static bool is_known_to_be(wk_tensor *condition, bool answer)
{
    return has_values((wk_tensors){&condition, 1}) && (read_integer(condition, 0) != 0) == answer;
}

static bool make_room_for_outputs(node_builder *self, int64_t count)
{
    self->output_count = (int)count;
    self->sizes = scope_allocate((size_t)count, sizeof *self->sizes);
    self->dtypes = scope_allocate((size_t)count, sizeof *self->dtypes);
    return !failed();
}

/* Makes unknown those of `sizes` that are not the same in `others`, and returns whether any was. */
static bool forget_differences(extents *sizes, extents others)
{
    bool differed = false;
    for (int d = 0; d < sizes->count; d++) {
        if (sizes->items[d].formula != UNKNOWN_FORMULA &&
            !extent_same(sizes->items[d], others.items[d])) {
            sizes->items[d].formula = UNKNOWN_FORMULA;
            differed = true;
        }
    }
    return differed;
}

static bool record_branches(node_builder *self)
{
    const construct *cond = self->construct;
    for (int i = 0; i < 2; i++) {
        if (!record_body(cond, i, NULL, 0, !is_known_to_be(cond->inputs.items[0], i == 0),
                         &self->bodies[i]))
            return false;
    }
    wk_tensors first = self->bodies[0].results, second = self->bodies[1].results;
    if (first.count != second.count)
        return fail(WK_ERROR_ARGUMENT,
                    "the branches of %s give %" PRId64 " and %" PRId64 " tensors", cond->name,
                    first.count, second.count);
    const trace_value *condition = &find_value(current_recorder(), cond->inputs.items[0])->value;
    self->causes =
        (size_causes){condition->causes.axes, condition->causes.data || condition->from_input};
    int taken = is_known_to_be(cond->inputs.items[0], false);
    make_room_for_outputs(self, first.count);
    for (int i = 0; i < first.count && !failed(); i++) {
        if (!check_same_kind(cond, "result", i, second.items[i], first.items[i],
                             "in the other branch"))
            return false;
        extents others = self->bodies[1 - taken].body->outputs[i]->sizes;
        self->dtypes[i] = first.items[i]->dtype;
        self->sizes[i] = self->bodies[taken].body->outputs[i]->sizes;
        self->causes = joined_causes(
            self->causes, joined_causes(causes_of_all(self->sizes[i]), causes_of_all(others)));
        forget_differences(&self->sizes[i], others);
    }
    return !failed();
}

static void make_hollow_beside(wk_tensor *x, const wk_tensor *other)
{
    x->device = other->device;
    x->is_unplaced = other->is_unplaced;
    tensor_allocate(x, true);
}

/* The first item of a sequence, which no observer sees being taken. */
static body_input item_of(wk_tensor *sequence)
{
    extents sizes = extents_without(extents_of(sequence), 0);
    wk_tensor *item = tensor_describe(sequence->dtype, sequence->sizes + 1, sequence->rank - 1);
    if (item && sequence->sizes[0] > 0)
        tensor_attach(item, sequence->storage, sequence->offset, sequence->strides + 1);
    else if (item)
        make_hollow_beside(item, sequence);
    return (body_input){item, sizes};
}

static bool describe_loop_outputs(node_builder *self, const body_input *state)
{
    const construct *loop = self->construct;
    const trace_body *body = self->bodies[0].body;
    int first = first_state_of(loop->op), count = loop->attrs.state_count;
    extent trips = loop->op == &scan_op ? extent_of(loop->inputs.items[count], 0)
                                        : (extent){1, UNKNOWN_FORMULA};
    self->causes.data = true;
    make_room_for_outputs(self, body->output_count - first);
    for (int i = 0; i < self->output_count && !failed(); i++) {
        const trace_value *result = body->outputs[first + i];
        self->dtypes[i] = result->dtype;
        if (i >= count && !check_rank_limit(result->sizes.count + 1))
            return false;
        self->sizes[i] = i < count ? state[i].sizes : extents_with(result->sizes, 0, trips);
        for (int d = 1; i >= count && d < self->sizes[i].count; d++) {
            if (is_local_to(self->sizes[i].items[d], body))
                self->sizes[i].items[d].formula = UNKNOWN_FORMULA;
        }
    }
    return !failed();
}

/* A size of the state is taken to stay until the body shows otherwise, and then it is recorded
 * again. A scan's must stay, or the model fails. */
static bool record_loop_body(node_builder *self)
{
    const construct *loop = self->construct;
    int first = first_state_of(loop->op), count = loop->attrs.state_count;
    int input_count = count + loop->attrs.sequence_count;
    body_input *inputs = scope_allocate((size_t)input_count, sizeof *inputs);
    if (!inputs)
        return false;
    for (int i = 0; i < input_count; i++) {
        wk_tensor *x = loop->inputs.items[first + i];
        inputs[i] = i < count ? (body_input){x, extents_of(x)} : item_of(x);
    }
    bool is_reached = loop->op == &scan_op ? has_values(loop->inputs)
                                           : is_known_to_be(loop->inputs.items[0], true) &&
                                                 loop->attrs.most_trips.concrete > 0;
    recorded_body *recorded = &self->bodies[0];
    for (bool again = true; again;) {
        if (!record_body(loop, 0, inputs, input_count, !is_reached, recorded) ||
            !check_next_state(loop, recorded->inputs, recorded->results))
            return false;
        again = false;
        for (int i = 0; loop->op == &loop_op && i < count; i++)
            again |=
                forget_differences(&inputs[i].sizes, recorded->body->outputs[first + i]->sizes);
    }
    return describe_loop_outputs(self, inputs);
}

static wk_tensors all_inputs(const node_builder *self)
{
    const recorded_body *bodies = self->bodies;
    wk_tensor **captured = scope_allocate(
        (size_t)bodies[0].capture_count + (size_t)bodies[1].capture_count, sizeof(wk_tensor *));
    map seen = {0};
    int count = 0;
    for (int i = 0; captured && i < COUNT_OF(self->bodies); i++) {
        for (const capture *at = bodies[i].captures;
             at && at < bodies[i].captures + bodies[i].capture_count; at++) {
            if (!map_get(&seen, (uintptr_t)at->value) &&
                map_put(&seen, (uintptr_t)at->value, at->value))
                captured[count++] = at->tensor;
        }
    }
    map_free(&seen);
    return joined_tensors(self->construct->inputs, (wk_tensors){captured, count});
}

typedef struct counted_body {
    const construct *loop;
    int64_t *trips;
} counted_body;

static wk_tensors count_trip(wk_tensors inputs, void *user)
{
    const counted_body *self = user;
    *self->trips += !is_speculating();
    return self->loop->bodies[0](inputs, self->loop->users[0]);
}

/* Gradients stay enabled, since a callback may take some, but the results get no history. */
static wk_tensors compute_unobserved(const construct *self, int64_t *trips)
{
    const observer *tracer = this_thread.tracer;
    wk_scope *scope = wk_scope_open();
    this_thread.tracer = NULL;
    construct plain = *self;
    counted_body counted = {self, trips};
    plain.bodies[0] = count_trip;
    plain.users[0] = &counted;
    plain.attrs.most_trips = fixed_extent(self->attrs.most_trips.concrete);
    wk_tensors results = joined_tensors(run_on_host(&plain), (wk_tensors){0});
    for (int64_t i = 0; i < results.count && !failed(); i++)
        ((wk_tensor **)results.items)[i] = tensor_alias(results.items[i]);
    this_thread.tracer = tracer;
    return wk_scope_return_tensors(scope, results);
}

static bool has_unknown(extents sizes)
{
    for (int d = 0; d < sizes.count; d++) {
        if (sizes.items[d].formula == UNKNOWN_FORMULA)
            return true;
    }
    return false;
}

/* What a body gives for an output. Of two branches, one may give a tensor that goes anywhere. */
static const wk_tensor *result_behind(const node_builder *self, int output)
{
    wk_tensors results = self->bodies[0].results;
    const wk_tensor *x = results.items[results.count - self->output_count + output];
    return x->is_unplaced && self->body_count > 1 ? self->bodies[1].results.items[output] : x;
}

/* Where only values could tell their sizes, any will do in a branch that is not taken. */
static wk_tensors hollow_outputs(const node_builder *self)
{
    const construct *made = self->construct;
    bool is_decided = made->op == &cond_op && has_values(made->inputs);
    wk_tensor **outputs = scope_allocate((size_t)self->output_count, sizeof(wk_tensor *));
    for (int i = 0; i < self->output_count && !failed(); i++) {
        if (has_unknown(self->sizes[i]) && !is_decided && !is_speculating())
            fail_for_lack_of_values();
        wk_dims shape = concrete_dims(self->sizes[i]);
        outputs[i] = tensor_describe(self->dtypes[i], shape.items, shape.count);
        if (outputs[i])
            make_hollow_beside(outputs[i], result_behind(self, i));
    }
    return (wk_tensors){outputs, self->output_count};
}

/* A callback that does something else in a later trip has not been recorded rightly. */
static bool check_as_recorded(const node_builder *self, wk_tensors outputs)
{
    bool fits = outputs.count == self->output_count;
    for (int i = 0; fits && i < self->output_count; i++) {
        const wk_tensor *x = outputs.items[i];
        fits = x->dtype == self->dtypes[i] && x->rank == self->sizes[i].count;
        for (int d = 0; fits && d < x->rank; d++) {
            extent size = self->sizes[i].items[d];
            fits = size.formula == UNKNOWN_FORMULA || size.concrete == x->sizes[d];
        }
    }
    return fits || fail(WK_ERROR_TRACE,
                        "the callback of %s gives other shapes when it is called again; it must "
                        "depend on its tensors alone",
                        self->construct->name);
}

wk_tensors run_as_node(const construct *self)
{
    recorder *tracer = current_recorder();
    node_builder builder = {self, .body_count = self->op == &cond_op ? 2 : 1};
    is_recorded(self->inputs.items, (int)self->inputs.count);
    if (failed() ||
        !(self->op == &cond_op ? record_branches(&builder) : record_loop_body(&builder)))
        return (wk_tensors){0};
    wk_tensors inputs = all_inputs(&builder);
    bool has_gradient = !failed() && is_recorded(inputs.items, (int)inputs.count);
    bool computes = has_values(inputs) && !tracer->subject->skips_large_results;
    loop_attrs attrs = self->attrs;
    attrs.example_trips = !computes;
    wk_tensors outputs =
        computes ? compute_unobserved(self, &attrs.example_trips) : hollow_outputs(&builder);
    if (failed() || !check_as_recorded(&builder, outputs))
        return (wk_tensors){0};

    op_call call = {self->op,          &attrs,
                    inputs.items,      (wk_tensor **)outputs.items,
                    (int)inputs.count, .output_count = (int)outputs.count};
    trace_node *node = start_node(tracer, &call);
    if (!node)
        return (wk_tensors){0};
    for (int i = 0; i < builder.body_count; i++)
        node->bodies[i] = builder.bodies[i].body;
    finish_node(tracer, node, &call, builder.sizes, builder.causes);
    const char *no_gradient = builder.bodies[0].no_gradient;
    if (has_gradient && !failed())
        record_on_tape(node, &call, self,
                       no_gradient ? no_gradient : builder.bodies[1].no_gradient);
    return failed() ? (wk_tensors){0} : outputs;
}
