/* Random programs of views, writes, branches and loops, as plans with state, against eager calls.
 * PROGRAMS="first count" in the environment chooses other seeds. */
#ifndef TESTS_PLAN_STATEFUL_PROGRAMS_H
#define TESTS_PLAN_STATEFUL_PROGRAMS_H

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tests/support/test.h"

enum {
    RUNS = 12,
    MOST_VALUES = 64,
    MOST_TRIPS = 3,
    DEEPEST = 2,
    KIND_COUNT = 15,
    ROWS = 4,
    COLUMNS = 3,
    CAPACITY = 6,
    NARROW = 4,
    WIDE = 150,
    BAD_TOKEN = 2
};

/* The inputs. The states come last, among the outputs too. */
enum {
    X,
    Y,
    PLACE,
    TOKEN,
    FIRST_STATE,
    OTHER_STATE,
    HISTORY,
    INPUT_COUNT,
    STATE_COUNT = INPUT_COUNT - FIRST_STATE,
    RESULT_COUNT = 3
};

typedef struct matrix {
    wk_tensor *x;
    bool is_writable;
} matrix;

/* A program is made as it runs, from choices that follow the seed alone. */
typedef struct program {
    uint64_t seed;
    int depth, count;
    int habit;        /* the kind of step that it takes most often */
    wk_tensor *place; /* an integer that follows the data */
    matrix values[MOST_VALUES];
} program;

static int pick(uint64_t *seed, int count)
{
    *seed = *seed * 6364136223846793005U + 1442695040888963407U;
    return (int)((*seed >> 33) % (uint64_t)count);
}

static int choose(program *self, int count)
{
    return pick(&self->seed, count);
}

static wk_tensor *keep(program *self, wk_tensor *x, bool is_writable)
{
    self->values[self->count < MOST_VALUES ? self->count++ : 0] = (matrix){x, is_writable};
    return x;
}

/* Mostly a recent one, so that chains form. */
static matrix any_value(program *self)
{
    int reach = choose(self, 2) && self->count > 2 ? 2 : self->count;
    return self->values[self->count - 1 - choose(self, reach)];
}

static wk_tensor *writable_value(program *self)
{
    matrix value = any_value(self);
    return value.is_writable ? value.x : keep(self, wk_clone(value.x), true);
}

static wk_tensor *number(int64_t value)
{
    return wk_scalar_int(value);
}

/* An item's index, unless there is none: fixed, or from the sizes, or from the data. */
static wk_tensor *any_place(program *self, wk_tensor *x, int dim)
{
    wk_tensor *last = wk_maximum(wk_sub(wk_size_of(x, dim), number(1)), number(0));
    wk_tensor *places[] = {number(0), wk_minimum(number(1), last), wk_floor_divide(last, number(2)),
                           wk_minimum(self->place, last)};
    return places[choose(self, 4)];
}

static wk_tensor *any_view(program *self, wk_tensor *x)
{
    int dim = choose(self, 2);
    wk_tensor *place = any_place(self, x, dim);
    switch (choose(self, 6)) {
    case 0:
        return wk_t(x);
    case 1:
        return wk_slice(x, dim, 0, WK_END, 2);
    case 2:
        return wk_slice_dynamic(x, dim, place, number(WK_END), number(1));
    case 3:
        return wk_narrow_dynamic(x, dim, place, number(1));
    case 4:
        return wk_unsqueeze(wk_select_dynamic(x, dim, place), choose(self, 2));
    default:
        return wk_slice(x, dim, -2, WK_END, 1);
    }
}

/* A view of any value, which broadcasts to `model` or else has its shape. */
static wk_tensor *any_like(program *self, wk_tensor *model)
{
    wk_tensor *x = any_value(self).x;
    if (choose(self, 3) == 0)
        return choose(self, 2) ? model : wk_sin(model);
    for (int dim = 0; dim < 2; dim++) {
        wk_tensor *size = wk_size_of(model, dim), *own = wk_size_of(x, dim);
        if (choose(self, 2)) {
            x = wk_narrow_dynamic(x, dim, any_place(self, x, dim), number(1));
            continue;
        }
        wk_tensor *turns = wk_remainder(wk_arange_dynamic(number(0), size, number(1)), own);
        x = wk_index_select(x, dim, turns);
    }
    return wk_expand_dynamic(x, wk_shape_tensor(model));
}

/* The new value of `x`, which is written through a view if `in_place`. */
static wk_tensor *written(program *self, wk_tensor *x, bool in_place)
{
    int dim = choose(self, 2), way = choose(self, 5);
    wk_tensor *place = any_place(self, x, dim), *index = wk_reshape(place, WK_DIMS(1));
    wk_tensor *line = wk_narrow_dynamic(x, dim, place, number(1));
    wk_tensor *source = choose(self, 3) ? any_like(self, line) : wk_narrow(x, dim, 0, 1);
    if (way == 0)
        return (in_place ? wk_index_add_ : wk_index_add)(x, dim, index, source);
    if (way == 1)
        return (in_place ? wk_scatter_ : wk_scatter)(
            x, dim, wk_expand_dynamic(index, wk_shape_tensor(line)), source);
    if (way == 2 && !in_place)
        return wk_slice_scatter(x, wk_slice(x, dim, 0, -1, 1), dim, 1, WK_END, 1);
    if (!in_place)
        return wk_select_scatter_dynamic(x, wk_select(source, dim, 0), dim, place);
    if (way == 2)
        wk_copy_(wk_slice(x, dim, 1, WK_END, 1), wk_slice(x, dim, 0, -1, 1));
    else
        (way == 3 ? wk_copy_ : wk_add_)(line, source);
    return x;
}

/* What a write to a view is traced as, but with the steps between left to use. */
static wk_tensor *written_in_steps(program *self, wk_tensor *x)
{
    if (choose(self, 2))
        return wk_t(keep(self, written(self, wk_t(x), false), false));
    wk_tensor *part = keep(self, written(self, wk_slice(x, 0, 0, 2, 1), false), false);
    return wk_slice_scatter(x, part, 0, 0, 2, 1);
}

static wk_tensor *grown(program *self, wk_tensor *x)
{
    wk_tensor *row = any_like(self, wk_sum(x, WK_DIMS(0), true));
    return wk_cat(WK_TENSORS(x, row), 0);
}

static wk_tensor *computed(program *self, wk_tensor *x)
{
    switch (choose(self, 8)) {
    case 0:
        return wk_cos(x);
    case 1:
        return wk_add(x, any_like(self, x));
    case 2:
        return wk_mul(wk_sin(any_like(self, x)), x);
    case 3:
        return wk_sin(wk_sum(x, WK_DIMS(choose(self, 2)), true));
    case 4:
        return grown(self, x);
    case 5:
        return wk_tanh(wk_matmul(x, wk_t(x)));
    case 6:
        return wk_ones_like(x, NULL);
    default:
        return wk_clone(x);
    }
}

static void take_steps(program *self, int count);

/* A body may read all values around it, and write to none. */
static program start_body(const program *outer, uint64_t salt, wk_tensors inputs)
{
    program body = *outer;
    body.seed ^= salt;
    body.depth++;
    for (int i = 0; i < body.count; i++)
        body.values[i].is_writable = false;
    for (int64_t i = 0; i < inputs.count; i++)
        keep(&body, inputs.items[i], false);
    take_steps(&body, choose(&body, 4));
    return body;
}

static wk_tensors run_branch(const program *outer, uint64_t salt)
{
    program body = start_body(outer, salt, (wk_tensors){0});
    wk_tensor *first = any_value(&body).x;
    return WK_TENSORS(first, any_value(&body).x);
}

static wk_tensors if_true(wk_tensors inputs, void *outer)
{
    (void)inputs;
    return run_branch(outer, 0x1234);
}

static wk_tensors if_false(wk_tensors inputs, void *outer)
{
    (void)inputs;
    return run_branch(outer, 0x4321);
}

/* The next of two states of one shape. */
static wk_tensor *next_state(program *self, wk_tensor *const *states)
{
    wk_tensor *x = states[choose(self, 2)];
    switch (choose(self, 5)) {
    case 0:
        return x;
    case 1:
        return written(self, x, false);
    case 2:
        return written(self, wk_clone(x), true);
    case 3:
        return written_in_steps(self, x);
    default:
        return wk_sin(wk_add(x, any_like(self, x)));
    }
}

static wk_tensors scan_body(wk_tensors inputs, void *outer)
{
    wk_tensor *const *state = inputs.items;
    program body =
        start_body(outer, 0x77, WK_TENSORS(state[0], state[1], wk_unsqueeze(state[2], 0)));
    wk_tensor *first = next_state(&body, state), *second = next_state(&body, state);
    return WK_TENSORS(first, second, wk_sin(wk_sum(any_like(&body, first), WK_DIMS(0), false)));
}

static wk_tensor *has_trips_left(wk_tensors state, void *outer)
{
    (void)outer;
    return wk_gt(state.items[3], number(0));
}

/* The state is two values of one shape, one that may grow, and the trips that are left. */
static wk_tensors while_body(wk_tensors state, void *outer)
{
    program around = *(const program *)outer;
    around.place = state.items[3];
    program body = start_body(&around, 0x99, (wk_tensors){state.items, 3});
    wk_tensor *first = next_state(&body, state.items), *second = next_state(&body, state.items);
    wk_tensor *third = choose(&body, 2) ? grown(&body, state.items[2]) : state.items[2];
    return WK_TENSORS(first, second, third, wk_sub(state.items[3], number(1)));
}

static void add_construct(program *self)
{
    wk_tensor *x = any_value(self).x, *other = any_value(self).x;
    wk_tensor *count = choose(self, 2) ? self->place : wk_size_of(other, 0);
    int kind = choose(self, 3);
    const wk_scan_opts *order = WK_OPTS(wk_scan_opts, .reverse = choose(self, 2));
    wk_tensors results =
        kind == 0 ? wk_cond(wk_gt(count, number(1)), if_true, if_false, self, (wk_tensors){0})
        : kind == 1
            ? wk_scan(scan_body, self, WK_TENSORS(x, wk_neg(x)), WK_TENSORS(other), order)
            : wk_while(has_trips_left, while_body, self,
                       WK_TENSORS(x, wk_neg(x), other, wk_minimum(count, number(MOST_TRIPS))),
                       WK_OPTS(wk_while_opts, .max_trips = MOST_TRIPS));
    for (int i = 0; i < (kind == 0 ? 2 : 3); i++)
        keep(self, wk_tensor_at(results, i), true);
}

static void take_steps(program *self, int count)
{
    for (int i = 0; i < count; i++) {
        matrix value = any_value(self);
        int kind = choose(self, 3) ? choose(self, KIND_COUNT) : self->habit;
        if (kind < 3)
            keep(self, any_view(self, value.x), value.is_writable);
        else if (kind < 6)
            written(self, writable_value(self), true);
        else if (kind < 8)
            keep(self, written(self, value.x, false), true);
        else if (kind == 8)
            keep(self, written_in_steps(self, value.x), true);
        else if (kind == 9)
            keep(self,
                 wk_reshape_dynamic(value.x,
                                    WK_SIZES(wk_size_of(value.x, 1), wk_size_of(value.x, 0))),
                 false);
        else if (kind < KIND_COUNT - 2 || self->depth == DEEPEST)
            keep(self, computed(self, value.x), true);
        else
            add_construct(self);
    }
}

/* The token is looked up last, so a bad one fails a run that has made all its writes. */
static wk_tensors run_program(wk_tensors inputs, void *seed)
{
    wk_tensor *const *in = inputs.items;
    program self = {*(const uint64_t *)seed * 0x9E3779B97F4A7C15U, .place = in[PLACE]};
    for (int i = 0; i < INPUT_COUNT; i++) {
        if (i != PLACE && i != TOKEN)
            keep(&self, in[i], true);
    }
    self.habit = choose(&self, KIND_COUNT);
    take_steps(&self, choose(&self, 5));
    int way = choose(&self, 4);
    wk_tensor *history = way == 0 ? in[HISTORY] : grown(&self, in[HISTORY]);
    history = keep(&self, way == 1 ? wk_slice(history, 0, -3, WK_END, 1) : history, true);
    keep(&self, in[FIRST_STATE + choose(&self, STATE_COUNT)], true);
    take_steps(&self, choose(&self, 8));
    wk_tensor *first = next_state(&self, in + FIRST_STATE);
    wk_tensor *other = choose(&self, 6) ? next_state(&self, in + FIRST_STATE) : first;
    keep(&self, first, false);
    take_steps(&self, choose(&self, 3));
    wk_tensor *a = any_value(&self).x, *b = any_value(&self).x, *c = any_value(&self).x;
    wk_tensor *factor = wk_embedding(in[TOKEN], FLOATS(WK_DIMS(BAD_TOKEN, 1), 1, 2), NULL);
    return WK_TENSORS(a, b, wk_mul(c, factor), first, other, history);
}

/* Where an axis is fixed, its size is 2. */
typedef struct trial {
    uint64_t seed, random;
    wk_device device; /* of the plan */
    bool varies[2];
    int most; /* of each axis, and of the place */
    wk_tensor *inputs[INPUT_COUNT];
} trial;

static void draw_inputs(trial *self, bool may_fail)
{
    int64_t n = self->varies[0] ? 1 + pick(&self->random, self->most) : 2;
    int64_t m = self->varies[1] ? !may_fail + pick(&self->random, self->most) : 2;
    self->inputs[X] = wk_randn(WK_DIMS(n, COLUMNS), NULL);
    self->inputs[Y] = wk_randn(WK_DIMS(ROWS, m), NULL);
    self->inputs[PLACE] =
        INTEGERS(WK_NO_DIMS, pick(&self->random, 1 + pick(&self->random, self->most)));
    self->inputs[TOKEN] = INTEGERS(WK_NO_DIMS, pick(&self->random, BAD_TOKEN + may_fail));
}

static wk_tensors copied_inputs(const trial *self)
{
    wk_tensor *const *in = self->inputs;
    return WK_TENSORS(wk_clone(in[X]), wk_clone(in[Y]), in[PLACE], in[TOKEN],
                      wk_clone(in[FIRST_STATE]), wk_clone(in[OTHER_STATE]), wk_clone(in[HISTORY]));
}

/* One tensor on a device puts the plan there. */
static wk_tensors run_for_plan(wk_tensors inputs, void *context)
{
    trial *self = context;
    wk_to_device(inputs.items[X], self->device);
    return run_program(inputs, &self->seed);
}

/* NULL if the trace refuses a write that only some sizes would show. */
static wk_plan *make_plan(trial *self)
{
    char axes[128], n[16], m[16];
    snprintf(n, sizeof n, "n=1..%d", self->most);
    snprintf(m, sizeof m, "m=0..%d", self->most);
    snprintf(axes, sizeof axes, "x[%s, _], y[_, %s], place, token, a, b, history[past=0..%d, _]",
             self->varies[0] ? n : "_", self->varies[1] ? m : "_", CAPACITY);
    wk_plan *plan =
        wk_plan_function(run_for_plan, self, copied_inputs(self),
                         WK_OPTS(wk_plan_opts, .num_threads = 1, .inputs = axes,
                                 .state_count = STATE_COUNT, .max_data_size = 3 * self->most));
    if (!plan && strstr(wk_error_message(), "a view or a copy"))
        wk_clear_error();
    ck_assert_msg(wk_error() == WK_OK, "program %d: %s", (int)self->seed, wk_error_message());
    return plan;
}

static void check_close(const trial *self, wk_tensor *actual, wk_tensor *expected, double tolerance)
{
    char label[32];
    snprintf(label, sizeof label, "program %d", (int)self->seed);
    assert_close(actual, expected, tolerance, label, __FILE__, __LINE__);
}

/* A plan leaves out what no result needs, so it may pass where that fails on an empty tensor. */
static void check_run(trial *self, wk_plan *plan)
{
    draw_inputs(self, true);
    wk_tensors expected = run_program(copied_inputs(self), &self->seed);
    bool should_work = wk_error() == WK_OK;
    wk_clear_error();
    bool must_fail = wk_item_int(self->inputs[TOKEN]) == BAD_TOKEN ||
                     (should_work && wk_size(expected.items[expected.count - 1], 0) > CAPACITY);
    wk_tensors actual = wk_plan_forward(plan, (wk_tensors){self->inputs, FIRST_STATE});
    bool works = wk_device_wait(self->device) == WK_OK;
    ck_assert_msg(must_fail ? !works : works || !should_work, "program %d: %s", (int)self->seed,
                  works ? "no error" : wk_error_message());
    wk_clear_error();
    for (int i = 0; works && should_work && i < RESULT_COUNT; i++)
        check_close(self, actual.items[i], expected.items[i], 1e-3);
    wk_named_tensors state = wk_plan_state(plan);
    for (int i = 0; i < STATE_COUNT; i++) {
        if (!works)
            check_close(self, state.items[i].tensor, self->inputs[FIRST_STATE + i], 0);
        else if (should_work)
            check_close(self, state.items[i].tensor, expected.items[RESULT_COUNT + i], 1e-3);
        self->inputs[FIRST_STATE + i] = wk_to_device(state.items[i].tensor, WK_CPU);
    }
}

static void shorten_history(trial *self, wk_plan *plan)
{
    self->inputs[HISTORY] = wk_randn(WK_DIMS(pick(&self->random, CAPACITY), COLUMNS), NULL);
    wk_plan_set_state(plan,
                      (wk_named_tensors){&(wk_named_tensor){"history", self->inputs[HISTORY]}, 1});
}

static bool check_program(uint64_t seed, wk_device device)
{
    trial self = {seed, seed, device, .varies = {seed & 1, seed & 2},
                  .most = seed % 7 == 0 ? WIDE : NARROW};
    wk_seed(seed);
    draw_inputs(&self, false);
    self.inputs[FIRST_STATE] = wk_randn(WK_DIMS(ROWS, COLUMNS), NULL);
    self.inputs[OTHER_STATE] = wk_randn(WK_DIMS(ROWS, COLUMNS), NULL);
    self.inputs[HISTORY] = wk_randn(WK_DIMS(1 + pick(&self.random, 2), COLUMNS), NULL);
    wk_plan *plan = make_plan(&self);
    for (int run = 0; plan && run < RUNS; run++) {
        check_run(&self, plan);
        if (run % 5 == 4)
            shorten_history(&self, plan);
    }
    return plan;
}

static void check_programs(long usual_count, wk_device device)
{
    char *range = getenv("PROGRAMS");
    long first = range ? strtol(range, &range, 10) : 0;
    long count = range ? strtol(range, NULL, 10) : usual_count, planned = 0;
    for (long seed = first; seed < first + count; seed++) {
        wk_scope *scope = wk_scope_open();
        _mark_point("program", (int)seed);
        planned += check_program((uint64_t)seed, device);
        wk_scope_close(scope);
    }
    ck_assert_int_ge(planned, count * 3 / 4);
}

#endif
