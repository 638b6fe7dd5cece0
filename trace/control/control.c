/* The public functions of control flow. */
#include <wick/compare.h>
#include <wick/control.h>
#include <wick/copy.h>
#include <wick/shape.h>
#include <wick/view.h>

#include "libtensor/base/callback.h"
#include "libtensor/base/options.h"
#include "libtensor/base/scope.h"
#include "libtensor/ops/creation.h"
#include "libtensor/ops/dynamic.h"
#include "libtensor/ops/view.h"
#include "libtensor/tensor/view_origin.h"
#include "trace/control/constructs.h"
#include "trace/recording.h"

#define LOOP_ATTRS                                                                     \
    ATTRS(loop_attrs, ATTR(loop_attrs, state_count), ATTR(loop_attrs, sequence_count), \
          ATTR(loop_attrs, reverse), ATTR(loop_attrs, most_trips))

const op_def cond_op = {.name = "cond"};
const op_def loop_op = {"loop", LOOP_ATTRS};
const op_def scan_op = {"scan", LOOP_ATTRS};

wk_tensors joined_tensors(wk_tensors a, wk_tensors b)
{
    wk_tensor **items =
        failed() ? NULL : scope_allocate((size_t)(a.count + b.count), sizeof(wk_tensor *));
    for (int64_t i = 0; items && i < a.count + b.count; i++)
        items[i] = i < a.count ? a.items[i] : b.items[i - a.count];
    return (wk_tensors){items, items ? a.count + b.count : 0};
}

static bool check_condition(const wk_tensor *x, const char *name)
{
    if (!x)
        return fail(WK_ERROR_ARGUMENT, "the condition of %s is NULL", name);
    if (x->dtype != WK_BOOL)
        return fail(WK_ERROR_DTYPE, "the condition of %s is %s; it must be bool, as from wk_lt",
                    name, wk_dtype_name(x->dtype));
    return x->numel == 1 || fail(WK_ERROR_SHAPE,
                                 "the condition of %s has the shape %s; it must have one element, "
                                 "as from wk_any or wk_all",
                                 name, SHAPE_TEXT(x));
}

wk_tensor *as_condition(wk_tensor *x, const char *name)
{
    if (failed() || !check_condition(x, name))
        return NULL;
    return x->rank == 0 ? x : wk_reshape(x, WK_NO_DIMS);
}

static bool can_vary(wk_tensor *x)
{
    view_refresh(x);
    const recorded_value *known = find_value(current_recorder(), x);
    return known && is_variable(&known->value);
}

/* A branch that nothing decides leaves no node, and in a plan neither does such a loop. */
bool becomes_node(const construct *self)
{
    const recorder *tracer = current_recorder();
    if (!tracer || self->stays_on_host || !self->inputs.items)
        return false;
    if (can_vary(self->inputs.items[0]) && self->op != &scan_op)
        return true;
    if (self->op == &cond_op || !tracer->subject->is_for_plan)
        return self->op != &cond_op;
    return !is_fixed(self->op == &loop_op
                         ? self->attrs.most_trips
                         : extent_of(self->inputs.items[self->attrs.state_count], 0));
}

static wk_tensors run_with_items(const construct *self)
{
    if (failed())
        return (wk_tensors){0};
    return becomes_node(self) ? run_as_node(self) : run_on_host(self);
}

/* A sequence that is empty gets one item of zeros, whose effects are then undone. */
static wk_tensors scan_maybe_nothing(construct scan, extent length)
{
    extent is_empty = extent_is_equal(length, fixed_extent(0));
    wk_tensors given = scan.inputs;
    scan.inputs = joined_tensors(given, (wk_tensors){0});
    for (int64_t i = scan.attrs.state_count; scan.inputs.items && i < scan.inputs.count; i++) {
        extents shape = extents_of(given.items[i]);
        shape.items[0] = is_empty;
        wk_tensor *filler = expanded_full(shape, given.items[i]->dtype, 0);
        ((wk_tensor **)scan.inputs.items)[i] = wk_cat(WK_TENSORS(given.items[i], filler), 0);
    }
    wk_tensors results = run_with_items(&scan);
    wk_tensor *was_empty = wk_to(extent_tensor(is_empty), WK_BOOL),
              **items = (wk_tensor **)results.items;
    for (int64_t i = 0; i < results.count; i++)
        items[i] = i < scan.attrs.state_count ? wk_where(was_empty, given.items[i], items[i])
                                              : narrow_to(items[i], 0, fixed_extent(0), length);
    return results;
}

static bool check_lengths(wk_dims first, wk_dims other, const char *name)
{
    return first.items[0] == other.items[0] || is_speculating() ||
           fail(WK_ERROR_SHAPE, "the sequences of %s have %" PRId64 " and %" PRId64 " items", name,
                first.items[0], other.items[0]);
}

static bool check_equally_long(const construct *scan)
{
    wk_tensor *const *sequences = scan->inputs.items + scan->attrs.state_count;
    for (int64_t i = 1; i < scan->inputs.count - scan->attrs.state_count; i++)
        check_shapes_with(check_lengths, sequences[0], sequences[i], scan->name);
    return !failed();
}

wk_tensors run_construct(const construct *self)
{
    if (failed() || (self->op == &scan_op && !(self->inputs.items && check_equally_long(self))))
        return (wk_tensors){0};
    wk_scope *scope = wk_scope_open();
    extent length = self->op == &scan_op ? extent_of(self->inputs.items[self->attrs.state_count], 0)
                                         : fixed_extent(1);
    wk_tensors results =
        surely_at_least(length, 1) ? run_with_items(self) : scan_maybe_nothing(*self, length);
    return wk_scope_return_tensors(scope, failed() ? (wk_tensors){0} : results);
}

/* ---- wk_cond ---- */

typedef struct branch {
    wk_function function;
    void *user;
    wk_tensors inputs;
} branch;

static wk_tensors call_branch(wk_tensors none, void *user)
{
    (void)none;
    const branch *self = user;
    USER_CALLBACK;
    return self->function(self->inputs, self->user);
}

wk_tensors wk_cond(wk_tensor *condition, wk_function if_true, wk_function if_false, void *user,
                   wk_tensors inputs)
{
    API_CALL;
    if (!READY(condition) || !FUNCTION_PRESENT(if_true) || !FUNCTION_PRESENT(if_false) ||
        !check_tensor_list(inputs, "input", true))
        return (wk_tensors){0};
    wk_scope *scope = wk_scope_open();
    condition = as_condition(condition, __func__);
    branch branches[] = {{if_true, user, inputs}, {if_false, user, inputs}};
    construct cond = {&cond_op, __func__, .inputs = {&condition, 1},
                      .bodies = {call_branch, call_branch}, .users = {&branches[0], &branches[1]}};
    return wk_scope_return_tensors(scope, run_construct(&cond));
}

/* ---- wk_while ---- */

void wk_while_opts_init(wk_while_opts *opts, size_t size)
{
    DEFAULT_OPTS(wk_while_opts, opts, size, .max_trips = 1000000);
}

typedef struct while_loop {
    wk_predicate goes_on;
    wk_function body;
    void *user;
    construct loop;
} while_loop;

static wk_tensor *ask_predicate(const while_loop *self, wk_tensors state)
{
    const char *outer = wk_enter_call(NULL);
    wk_tensor *answer = failed() ? NULL : self->goes_on(state, self->user);
    wk_leave_call(outer);
    return as_condition(answer, self->loop.name);
}

/* The condition is also the last of the loop's state, so that it shows why the loop ended. */
static wk_tensors take_while_trip(wk_tensors state, void *user)
{
    const while_loop *self = user;
    state.count--;
    const char *outer = wk_enter_call(NULL);
    wk_tensors next = self->body(state, self->user);
    wk_leave_call(outer);
    if (failed() || !check_tensor_list(next, "the body's result", false))
        return (wk_tensors){0};
    if (next.count != state.count)
        record_error(WK_ERROR_ARGUMENT,
                     "the body of %s gives %" PRId64 " tensors for a state of %" PRId64,
                     self->loop.name, next.count, state.count);
    for (int64_t i = 0; i < state.count && !failed(); i++)
        check_same_kind(&self->loop, "state", i, next.items[i], state.items[i], "before the trip");
    wk_tensor *goes_on = ask_predicate(self, next);
    return joined_tensors(joined_tensors((wk_tensors){&goes_on, 1}, next),
                          (wk_tensors){&goes_on, 1});
}

static bool check_has_ended(wk_tensor *goes_on, int64_t max_trips)
{
    extent unfinished;
    if (!extent_in(wk_to(goes_on, WK_INT64), "the condition", &unfinished))
        return false;
    if (unfinished.concrete && !is_hollow(goes_on) && !is_speculating())
        return fail(WK_ERROR_ARGUMENT,
                    "the loop has not ended after %" PRId64
                    " trips; mend its predicate, or raise max_trips",
                    max_trips);
    require_none(unfinished, "wk_while ends within max_trips");
    return !failed();
}

wk_tensors wk_while(wk_predicate goes_on, wk_function body, void *user, wk_tensors state,
                    const wk_while_opts *opts)
{
    API_CALL;
    wk_while_opts options = READ_OPTS(wk_while_opts, opts);
    if (options.max_trips < 0)
        record_error(WK_ERROR_ARGUMENT, "max_trips is %" PRId64 ", which is negative",
                     options.max_trips);
    if (failed() || !FUNCTION_PRESENT(goes_on) || !FUNCTION_PRESENT(body) ||
        !check_tensor_list(state, "state", false))
        return (wk_tensors){0};
    wk_scope *scope = wk_scope_open();
    while_loop self = {goes_on,
                       body,
                       user,
                       {&loop_op,
                        __func__,
                        {(int)state.count + 1, .most_trips = fixed_extent(options.max_trips)},
                        .bodies = {take_while_trip},
                        .users = {&self}}};
    wk_tensor *starts = ask_predicate(&self, state);
    self.loop.inputs =
        joined_tensors(joined_tensors((wk_tensors){&starts, 1}, state), (wk_tensors){&starts, 1});
    wk_tensors last = run_construct(&self.loop);
    bool has_ended = last.items && check_has_ended(last.items[state.count], options.max_trips);
    return wk_scope_return_tensors(scope, has_ended ? tensors_from(last, 0, state.count)
                                                    : (wk_tensors){0});
}

/* ---- wk_scan ---- */

void wk_scan_opts_init(wk_scan_opts *opts, size_t size)
{
    DEFAULT_OPTS(wk_scan_opts, opts, size, .dim = 0);
}

static wk_tensors call_scan_body(wk_tensors inputs, void *user)
{
    const branch *self = user;
    USER_CALLBACK;
    return self->function(inputs, self->user);
}

/* Moves dimension `dim` of the tensors from `first` on to the front, or else back from there. */
static void move_dims(wk_tensors list, int64_t first, int dim, bool to_front)
{
    for (int64_t i = first; list.items && i < list.count && !failed(); i++) {
        wk_tensor *x = list.items[i];
        int place = dim;
        if (!wrap_existing_dim(x, &place) || place == 0)
            continue;
        wk_dims order =
            dims_with(dims_without((wk_dims){{0, 1, 2, 3, 4, 5, 6, 7}, x->rank}, place), 0, place);
        ((wk_tensor **)list.items)[i] = wk_permute(x, to_front ? order : inverse_order(order));
    }
}

wk_tensors wk_scan(wk_function body, void *user, wk_tensors state, wk_tensors sequences,
                   const wk_scan_opts *opts)
{
    API_CALL;
    wk_scan_opts options = READ_OPTS(wk_scan_opts, opts);
    if (sequences.count == 0)
        record_error(WK_ERROR_ARGUMENT,
                     "there is no sequence to scan; for a number of trips, give wk_arange");
    if (failed() || !FUNCTION_PRESENT(body) || !check_tensor_list(state, "state", false) ||
        !check_tensor_list(sequences, "sequence", false))
        return (wk_tensors){0};
    wk_scope *scope = wk_scope_open();
    construct scan = {&scan_op,
                      __func__,
                      {(int)state.count, (int)sequences.count, .reverse = options.reverse},
                      joined_tensors(state, sequences),
                      {call_scan_body},
                      .users = {&(branch){body, .user = user}}};
    move_dims(scan.inputs, state.count, options.dim, true);
    wk_tensors results = run_construct(&scan);
    move_dims(results, state.count, options.dim, false);
    return wk_scope_return_tensors(scope, failed() ? (wk_tensors){0} : results);
}
