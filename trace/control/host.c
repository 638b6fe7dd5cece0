/* Control flow on the host: a plain branch or loop, with a scope for each trip. */
#include <wick/copy.h>
#include <wick/shape.h>

#include "libtensor/base/memory.h"
#include "libtensor/base/object.h"
#include "libtensor/base/scope.h"
#include "libtensor/ops/creation.h"
#include "libtensor/ops/size_check.h"
#include "trace/control/constructs.h"

static bool check_state_stays(wk_dims next, wk_dims old, const char *name)
{
    return dims_equal(next, old) ||
           fail(WK_ERROR_SHAPE, "a state of %s is %s, but %s before the trip", name,
                DIMS_TEXT(next), DIMS_TEXT(old));
}

/* check_next_state comes after the body, where a trace can add nothing to that. */
static void keep_state_checks(const construct *scan, wk_tensors state, wk_tensors results)
{
    for (int i = 0; state.items && i < scan->attrs.state_count && i < results.count; i++) {
        extents next = extents_of(results.items[i]), old = extents_of(state.items[i]);
        if (!extents_same(next, old))
            keep_size_check(check_state_stays, next, old, scan->name);
    }
}

wk_tensors call_body(const construct *self, int which, wk_tensors inputs)
{
    wk_tensors results =
        failed() ? (wk_tensors){0} : self->bodies[which](inputs, self->users[which]);
    if (results.count == 0)
        record_error(WK_ERROR_ARGUMENT, "%s of %s gives no tensor",
                     self->op == &cond_op ? "a branch" : "the body", self->name);
    if (failed() || !check_tensor_list(results, "the callback's result", false))
        return (wk_tensors){0};
    if (self->op == &scan_op && this_thread.tracer)
        keep_state_checks(self, inputs, results);
    return failed() ? (wk_tensors){0} : results;
}

bool check_same_kind(const construct *self, const char *role, int64_t index, const wk_tensor *x,
                     const wk_tensor *old, const char *before)
{
    if (x->dtype == old->dtype && x->rank == old->rank)
        return true;
    return fail(x->dtype == old->dtype ? WK_ERROR_SHAPE : WK_ERROR_DTYPE,
                "%s %" PRId64 " of %s is %s%s, but %s%s %s; its dtype and its number of dimensions "
                "must stay, as wk_to and wk_reshape can see to",
                role, index, self->name, wk_dtype_name(x->dtype), SHAPE_TEXT(x),
                wk_dtype_name(old->dtype), SHAPE_TEXT(old), before);
}

static bool check_same_sizes(const construct *self, const char *role, int64_t index,
                             const wk_tensor *x, const wk_tensor *old)
{
    return same_shape(x, old) || is_speculating() ||
           fail(WK_ERROR_SHAPE,
                "%s %" PRId64 " of %s is %s, but %s before the trip; only the state of wk_while "
                "may change its sizes",
                role, index, self->name, SHAPE_TEXT(x), SHAPE_TEXT(old));
}

bool check_next_state(const construct *self, wk_tensors state, wk_tensors results)
{
    int first = first_state_of(self->op), count = self->attrs.state_count;
    if (failed())
        return false;
    if (results.count < first + count)
        return fail(WK_ERROR_ARGUMENT,
                    "the body of %s gives %" PRId64
                    " tensors, which are too few for its state of %d",
                    self->name, results.count, count);
    for (int i = 0; results.items && i < count && !(self->is_pure && self->stays_on_host); i++) {
        const wk_tensor *next = results.items[first + i];
        if (!check_same_kind(self, "state", i, next, state.items[i], "before the trip") ||
            (self->op == &scan_op && !check_same_sizes(self, "state", i, next, state.items[i])))
            return false;
    }
    return true;
}

/* What lasts from trip to trip, as a handle. All its tensors are references. */
typedef struct journey {
    const construct *loop;
    int64_t trips, stacked_count;
    LIST_OF(wk_tensor *) to_stack; /* trip by trip */
    wk_tensor *state[];
} journey;

static void destroy_journey(void *handle)
{
    journey *self = handle;
    for (int i = 0; i < self->loop->attrs.state_count; i++)
        release(self->state[i]);
    for (size_t i = 0; i < self->to_stack.count; i++)
        release(self->to_stack.items[i]);
    memory_free(self->to_stack.items);
}

static wk_tensors state_of(const journey *self)
{
    return (wk_tensors){self->state, self->loop->attrs.state_count};
}

static journey *start_journey(const construct *loop)
{
    size_t count = (size_t)loop->attrs.state_count;
    journey *self = wk_handle_new(sizeof *self + count * sizeof(wk_tensor *), destroy_journey);
    if (self)
        self->loop = loop;
    for (size_t i = 0; self && i < count; i++)
        self->state[i] = retain(loop->inputs.items[(size_t)first_state_of(loop->op) + i]);
    return self;
}

static void keep_for_stacking(journey *self, wk_tensors items)
{
    if (self->trips > 0 && items.count != self->stacked_count)
        record_error(WK_ERROR_ARGUMENT,
                     "the body of %s gives %" PRId64 " outputs, but gave %" PRId64
                     " in its first trip",
                     self->loop->name, items.count, self->stacked_count);
    self->stacked_count = items.count;
    for (int64_t i = 0; i < items.count && !failed(); i++) {
        const wk_tensor *first = self->trips > 0 ? self->to_stack.items[i] : items.items[i];
        if (!check_same_kind(self->loop, "output", i, items.items[i], first, "in the first trip") ||
            !check_same_sizes(self->loop, "output", i, items.items[i], first))
            return;
        /* A later trip may write to what it was given. */
        wk_tensor *copy = self->loop->is_pure ? items.items[i] : wk_clone(items.items[i]);
        if (copy && LIST_PUSH(&self->to_stack, copy))
            retain(copy);
    }
}

/* Returns the body's results, in the current scope. */
static wk_tensors take_trip(journey *self, wk_tensors items)
{
    wk_tensors inputs = joined_tensors(state_of(self), items),
               results = call_body(self->loop, 0, inputs);
    if (!check_next_state(self->loop, inputs, results))
        return (wk_tensors){0};
    int first = first_state_of(self->loop->op), count = self->loop->attrs.state_count;
    keep_for_stacking(self, tensors_from(results, first + count, results.count - first - count));
    for (int i = 0; results.items && i < count; i++) {
        wk_tensor *old = self->state[i];
        self->state[i] = retain(results.items[first + i]);
        scope_adopt(old); /* it may be among the results too */
    }
    self->trips++;
    return results;
}

static wk_tensor *stacked(const journey *self, int64_t index)
{
    wk_tensor **items = scope_allocate((size_t)self->trips, sizeof(wk_tensor *));
    for (int64_t trip = 0; items && trip < self->trips; trip++)
        items[self->loop->attrs.reverse ? self->trips - 1 - trip : trip] =
            self->to_stack.items[trip * self->stacked_count + index];
    return wk_stack((wk_tensors){items, self->trips}, 0);
}

static wk_tensors copies_of(wk_tensors list)
{
    wk_tensors copies = joined_tensors(list, (wk_tensors){0});
    for (int64_t i = 0; i < copies.count; i++)
        ((wk_tensor **)copies.items)[i] = wk_clone(list.items[i]);
    return copies;
}

static wk_tensors as_results(const construct *self, wk_tensors list)
{
    return self->is_pure && self->stays_on_host ? list : copies_of(list);
}

static wk_tensors end_journey(const journey *self)
{
    wk_tensor **outputs =
        failed() ? NULL : scope_allocate((size_t)self->stacked_count, sizeof(wk_tensor *));
    for (int64_t i = 0; outputs && i < self->stacked_count; i++)
        outputs[i] = stacked(self, i);
    return joined_tensors(as_results(self->loop, state_of(self)),
                          (wk_tensors){outputs, self->stacked_count});
}

/* Only a call of the body shows the shapes of what it would have stacked. */
static wk_tensors stack_nothing(const construct *loop, wk_tensors state)
{
    int64_t hollow_from = this_thread.hollow_from;
    this_thread.hollow_from = 1;
    wk_tensors hollow = copies_of(state);
    this_thread.hollow_from = hollow_from;
    bool speculated = this_thread.speculates;
    this_thread.speculates = true;
    wk_tensors results = call_body(loop, 0, hollow);
    this_thread.speculates = speculated;
    if (!check_next_state(loop, state, results))
        return (wk_tensors){0};
    wk_tensors empty = joined_tensors(
        tensors_from(results, 1 + state.count, results.count - 1 - state.count), (wk_tensors){0});
    for (int64_t i = 0; i < empty.count && check_rank_limit(empty.items[i]->rank + 1); i++)
        ((wk_tensor **)empty.items)[i] = full_of(
            extents_with(extents_of(empty.items[i]), 0, fixed_extent(0)), empty.items[i]->dtype, 0);
    return joined_tensors(copies_of(state), empty);
}

static bool holds(wk_tensor *condition)
{
    return condition && !failed() && wk_item_int(condition) == 1;
}

/* What is left of a loop, whose next trip `condition` decides. */
static construct rest_of_loop(const journey *self, wk_tensor *condition)
{
    construct rest = *self->loop;
    rest.attrs.most_trips = extent_plus(rest.attrs.most_trips, -self->trips);
    rest.inputs = joined_tensors((wk_tensors){&condition, 1}, state_of(self));
    return rest;
}

static wk_tensors end_as_node(const journey *self, const construct *rest)
{
    wk_tensors results = run_as_node(rest);
    wk_tensor **later = (wk_tensor **)results.items;
    for (int64_t i = 0, first = rest->attrs.state_count; later && i < self->stacked_count; i++)
        later[first + i] = wk_cat(WK_TENSORS(stacked(self, i), later[first + i]), 0);
    return results;
}

/* In a plan, a loop is unrolled until the inputs first have a say in it. */
static wk_tensors run_loop(const construct *loop)
{
    journey *self = start_journey(loop);
    int64_t most_trips = read_extent(loop->attrs.most_trips, NULL);
    bool goes_on = self && holds(loop->inputs.items[0]);
    while (goes_on && self->trips < most_trips) {
        wk_scope *scope = wk_scope_open();
        wk_tensors results = take_trip(self, (wk_tensors){0});
        wk_tensor *condition = results.items ? as_condition(results.items[0], loop->name) : NULL;
        construct rest =
            condition && this_thread.tracer ? rest_of_loop(self, condition) : (construct){0};
        if (becomes_node(&rest))
            return wk_scope_return_tensors(scope, end_as_node(self, &rest));
        goes_on = holds(condition);
        wk_scope_close(scope);
    }
    if (!self || failed())
        return (wk_tensors){0};
    return self->trips == 0 && loop->stacks ? stack_nothing(loop, state_of(self))
                                            : end_journey(self);
}

static wk_tensors run_scan(const construct *scan)
{
    int count = scan->attrs.sequence_count;
    journey *self = start_journey(scan);
    wk_tensors *sequences = scope_allocate((size_t)count, sizeof *sequences);
    wk_tensor **items = scope_allocate((size_t)count, sizeof(wk_tensor *));
    for (int i = 0; i < count && !failed(); i++)
        sequences[i] = wk_unbind(scan->inputs.items[scan->attrs.state_count + i], 0);
    if (!self || !sequences || !items)
        return (wk_tensors){0};
    for (int64_t length = sequences[0].count; self->trips < length && !failed();) {
        for (int i = 0; i < count; i++)
            items[i] = wk_tensor_at(sequences[i],
                                    scan->attrs.reverse ? length - 1 - self->trips : self->trips);
        wk_scope *scope = wk_scope_open();
        take_trip(self, (wk_tensors){items, count});
        wk_scope_close(scope);
    }
    return end_journey(self);
}

wk_tensors run_on_host(const construct *self)
{
    wk_scope *scope = wk_scope_open();
    wk_tensors results;
    if (self->op == &cond_op) {
        wk_scope *inner = wk_scope_open();
        results = as_results(self, wk_scope_return_tensors(
                                       inner, call_body(self, holds(self->inputs.items[0]) ? 0 : 1,
                                                        (wk_tensors){0})));
    } else {
        results = self->op == &loop_op ? run_loop(self) : run_scan(self);
    }
    return wk_scope_return_tensors(scope, failed() ? (wk_tensors){0} : results);
}
