#include "plan/measurer.h"

#include "libtensor/base/scope.h"
#include "libtensor/dispatch/on_device.h"
#include "libtensor/ops/index.h"
#include "libtensor/ops/view.h"
#include "plan/fit.h"
#include "plan/size_code.h"
#include "trace/control/constructs.h"

enum {
    MOST_MEASURED_TRIPS = 64
};

static void reserve(measurer *self, plan_value *value, size_t size)
{
    self->grew |= size > value->size;
    value->size = size > value->size ? size : value->size;
}

/* A reshape that may be a copy at other sizes gets memory also where it is a view. */
static bool needs_own_memory(const plan_step *step, const plan_value *value)
{
    const op_def *op = step->call.op;
    if (step->kind != STEP_OP || !value->parent)
        return true;
    return op->flags & OP_VIEW_OR_COPY && (value->varies || !value->was_view) &&
           !(op == &reshape_op && ((const reshape_attrs *)step->call.attrs)->is_view);
}

static void note_layout(measurer *self, const plan_step *step, plan_value *value, uint64_t since)
{
    const runner_value *own = &self->runner->values[value->index];
    const wk_tensor *x = &own->tensor;
    value->dtype = x->dtype;
    value->was_view = x->storage != &own->own;
    value->was_strided |= !x->contiguous;
    value->layout_count += x->serial > since;
    value->shape.count = x->rank;
    for (int d = 0; d < x->rank; d++)
        value->shape.items[d] = max_int64(value->shape.items[d], x->sizes[d]);
    if (needs_own_memory(step, value))
        reserve(self, value, dense_bytes(x));
}

static plan_value *new_scratch(plan_program *program)
{
    return arena_allocate(program->memory, 1, sizeof(plan_value));
}

/* Which of a step's methods needs the most can change from size to size, so the steps whose sizes
 * vary share the memory of the one that needs the most. */
static void reserve_scratch(measurer *self, plan_step *step, size_t size)
{
    if (!step->scratch && step->call.sizes_vary)
        step->scratch = self->shared_scratch;
    if (!step->scratch && size > 0)
        step->scratch = new_scratch(self->program);
    if (step->scratch)
        reserve(self, step->scratch, size);
}

static bool choose_step_kernel(plan_step *step, const op_call *call)
{
    step->call.kernel = find_kernel(call->op, kernel_dtype(call), &step->through_float32);
    if (!step->call.kernel)
        return false;
    if (call->device) {
        step->call.kernel = &device_kernel;
        step->through_float32 = false;
    }
    step->call.packs_once = can_pack_once(step);
    return true;
}

static void note_spare_inputs(plan_step *step, const op_call *call)
{
    const wk_tensor *result = call->outputs[0];
    unsigned alike = 0;
    for (int i = 0; result && i < call->input_count && i < 32; i++) {
        const wk_tensor *x = call->inputs[i];
        alike |=
            (unsigned)(x && x->dtype == result->dtype && x->offset == 0 && same_layout(x, result))
            << i;
    }
    step->spare_inputs &= alike;
}

static void measure_kernel(measurer *self, plan_step *step, op_call *call)
{
    if (!step->call.kernel && !choose_step_kernel(step, call))
        return;
    prepare_call(step, call);
    if (call->packs_once)
        pack_once(self, step, *call);
    reserve_scratch(self, step, scratch_bytes(call));
    note_spare_inputs(step, call);
}

static bool has_values(const plan_step *step, const op_call *call)
{
    for (int i = 0; i < call->input_count && !(call->op->flags & OP_SHAPES_ONLY); i++) {
        if (call->inputs[i] && is_hollow(call->inputs[i]))
            return false;
    }
    return !(step->call.op->flags & OP_RANDOM);
}

/* Without values, such an op describes the largest result that it could give. */
static bool describe_by_guess(measurer *self, const plan_step *step, size_t index)
{
    bool speculated = this_thread.speculates;
    this_thread.speculates = true;
    bool is_described = describe_results(self->runner, index);
    this_thread.speculates = speculated;
    if (!is_described)
        return false;
    wk_dims shape = shape_of(runner_tensor(self->runner, step_output(step, 0)));
    int64_t guess = self->runner->guesses[step->guess];
    shape.items[0] = step->call.op == &nonzero_op ? min_int64(guess, shape.items[0]) : guess;
    set_shape(self->runner, step_output(step, 0), shape);
    return !failed();
}

static bool measure_layouts(measurer *self, plan_step *step, size_t index)
{
    runner_step *own = &self->runner->steps[index];
    uint64_t since = self->runner->clock;
    bool guesses = step->guess != NO_GUESS && !has_values(step, &own->call);
    if (!(guesses ? describe_by_guess(self, step, index) : describe_results(self->runner, index)))
        return false;
    for (int i = 0; i < step->call.output_count; i++) {
        if (own->call.outputs[i] &&
            (step->call.input_count == 0 || step_output(step, i) != step->operands[0]))
            note_layout(self, step, step_output(step, i), since);
    }
    if (!own->gives_view)
        measure_kernel(self, step, &own->call);
    own->fitted_at = failed() ? 0 : self->runner->clock;
    return !failed();
}

static void *borrow_memory(size_t size)
{
    char *memory = scope_allocate(DATA_ALIGNMENT + size, 1);
    return memory ? align_pointer(memory) : NULL;
}

/* A measurement has all its tensors on the host. */
static void compute(const plan_step *step, op_call call)
{
    if (call.device) {
        compute_on_host(call);
        return;
    }
    char *scratch = borrow_memory(scratch_bytes(&call));
    if (failed())
        return;
    give_scratch(step, &call, scratch);
    run_prepared(&call);
}

/* Only what gives a size is computed. */
static void measure_op(measurer *self, plan_step *step, size_t index)
{
    const runner_step *own = &self->runner->steps[index];
    if (needs_fitting(self->runner, index) && !measure_layouts(self, step, index))
        return;
    bool computes = false;
    for (int i = 0; i < step->call.output_count; i++)
        computes |= step_output(step, i)->gives_size;
    computes &= !own->gives_view && has_values(step, &own->call);
    for (int i = 0; i < step->call.output_count; i++) {
        wk_tensor *x = own->call.outputs[i];
        bool is_in_place = step->call.input_count > 0 && x == own->call.inputs[0];
        if (x && !own->gives_view && !(computes && is_in_place))
            x->storage->data = computes ? borrow_memory(dense_bytes(x)) : NULL;
        if (x)
            point_at_memory(x);
    }
    if (computes)
        compute(step, own->call);
}

static void measure_steps(measurer *self, size_t begin, size_t end);

/* The model may reject these sizes in one branch, and take them in the other. */
static bool try_branch(measurer *self, const plan_step *step, size_t index, int branch,
                       bool is_last)
{
    errors_mute();
    measure_steps(self, branch ? step->second_body : index + 1,
                  branch ? step->next : step->second_body);
    bool succeeded = !failed();
    errors_unmute(!is_last && is_rejection(wk_error()));
    return succeeded;
}

/* The branch that is measured last gives the results. */
static void measure_branches(measurer *self, const plan_step *step, size_t index)
{
    const wk_tensor *condition = runner_tensor(self->runner, step->operands[0]);
    if (!is_hollow(condition)) {
        self->branches = hash_bytes(self->branches, condition->data, 1);
        try_branch(self, step, index, !load_integer(WK_BOOL, condition->data), true);
        return;
    }
    int chosen = self->runner->guesses[step->guess] != 0;
    bool other_works = try_branch(self, step, index, !chosen, false);
    if (!failed() && !try_branch(self, step, index, chosen, !other_works) && !failed())
        try_branch(self, step, index, !chosen, true);
}

/* Stores each size of a loop's state in turn, and returns their number. */
static int read_state_sizes(const op_call *loop, int64_t *sizes)
{
    int count = 0;
    for (int i = 1; i < loop->input_count; i++) {
        for (int d = 0; d < loop->inputs[i]->rank; d++)
            sizes[count++] = loop->inputs[i]->sizes[d];
    }
    return count;
}

static void skip_trips(measurer *self, const plan_step *loop, const int64_t *growth, int64_t trips)
{
    for (int i = 1; i < loop->call.input_count; i++) {
        wk_dims shape = shape_of(runner_tensor(self->runner, loop->operands[i]));
        for (int d = 0; d < shape.count; d++)
            shape.items[d] += *growth++ * trips;
        set_shape(self->runner, loop->operands[i], shape);
    }
}

bool fail_for_no_bound(const plan_guess *guess)
{
    return fail(WK_ERROR_TRACE,
                "the memory that a run needs grows with a number from %s, which has no bound; set "
                "max_data_size, or a loop's max_trips",
                guess->subject);
}

/* A size that doubles passes any bound within a few trips, so there the bound is the size's own. */
static bool may_speed_up(const measurer *self, const plan_step *loop, int64_t size)
{
    const plan_guess *guess = &self->program->guesses.items[loop->guess];
    if (guess->is_open)
        return size <= guess->high || fail_for_no_bound(guess);
    return self->program->data_bound == 0 || size <= self->program->data_bound;
}

/* A state that grows evenly is taken to its last trip at once. */
static void measure_trips(measurer *self, const plan_step *loop, size_t index, int64_t trips)
{
    const op_call *call = &self->runner->steps[index].call;
    size_t room = (size_t)call->input_count * WK_MAX_DIMS;
    int64_t *before = scope_allocate(3 * room, sizeof(int64_t));
    if (!before)
        return;
    int64_t *after = before + room, *growth = after + room;
    for (int64_t trip = 0; trip < min_int64(trips, MOST_MEASURED_TRIPS) && !failed(); trip++) {
        int count = read_state_sizes(call, before);
        self->runner->trip = (loop_trip){0, trips, trip == 0};
        measure_steps(self, index + 1, loop->next);
        read_state_sizes(call, after);
        bool changes = false, is_even = trip > 0, is_bounded = true;
        for (int i = 0; i < count; i++) {
            changes |= after[i] != before[i];
            is_even &= after[i] - before[i] == growth[i];
            if (trip > 1 && growth[i] > 0 && after[i] - before[i] > growth[i])
                is_bounded &= may_speed_up(self, loop, before[i]);
            growth[i] = after[i] - before[i];
        }
        if (!changes || !is_bounded || failed())
            return;
        if (is_even && trip + 1 < trips) {
            skip_trips(self, loop, growth, trips - trip - 2);
            measure_steps(self, index + 1, loop->next);
            return;
        }
    }
}

static void measure_loop(measurer *self, const plan_step *step, size_t index)
{
    const op_call *call = &self->runner->steps[index].call;
    loop_trip outer = self->runner->trip;
    if (step->kind == STEP_SCAN)
        measure_trips(self, step, index, call->inputs[0]->sizes[0]);
    else
        measure_trips(self, step, index,
                      min_int64(self->runner->guesses[step->guess],
                                ((const loop_attrs *)call->attrs)->most_trips.concrete));
    self->runner->trip = outer;
}

static void measure_other_step(measurer *self, const plan_step *step, size_t index)
{
    plan_runner *runner = self->runner;
    uint64_t since = runner->clock;
    if (step->sizes)
        update_sizes(runner, step->sizes, (void *)runner->steps[index].call.attrs);
    if (step->kind == STEP_CHECK)
        return; /* a guess need not be one that it takes */
    if (step->kind == STEP_BRANCH)
        measure_branches(self, step, index);
    else if (step->kind == STEP_LOOP || step->kind == STEP_SCAN)
        measure_loop(self, step, index);
    else if (step->kind == STEP_STACK ? describe_stack(runner, step)
                                      : describe_new_stack(runner, index))
        note_layout(self, step, step_output(step, 0), since);
}

static void measure_steps(measurer *self, size_t begin, size_t end)
{
    plan_step *steps = self->program->steps.items;
    for (size_t i = begin; i < end && !failed(); i = steps[i].next) {
        enter_step(&steps[i]);
        if (steps[i].kind <= STEP_OUTPUT)
            measure_op(self, &steps[i], i);
        else
            measure_other_step(self, &steps[i], i);
    }
}

bool measure_at(measurer *self, const int64_t *sizes)
{
    const plan_program *program = self->program;
    wk_scope *scope = wk_scope_open();
    self->grew = false;
    self->branches = 0;
    self->runner->guesses = sizes + program->axis_count;
    for (int i = 0; i < program->input_count; i++)
        runner_resize(self->runner, i, shape_at(&program->ports[i], sizes));
    step_context context;
    enter_program(program, &context);
    measure_steps(self, 0, program->steps.count);
    leave_program(&context);
    self->total = 0;
    for (size_t i = 0; i < program->values.count; i++) {
        const plan_value *value = program->values.items[i];
        self->total += value->varies && value->size > 0
                           ? (double)runner_tensor(self->runner, value)->numel
                           : 0;
    }
    wk_scope_close(scope);
    return !failed();
}

static void want_elements(plan_value *value)
{
    if (value && value->follows_sizes_alone)
        value->gives_size = true;
}

/* Finds the values that a measurement must compute. */
static void mark_what_gives_sizes(const plan_program *program)
{
    for (size_t i = program->steps.count; i-- > 0;) {
        const plan_step *step = &program->steps.items[i];
        bool is_wanted = step->kind == STEP_BRANCH || step->call.op->flags & OP_SHAPE_FROM_DATA;
        for (int j = 0; j < step->call.output_count; j++)
            is_wanted |= step_output(step, j)->gives_size;
        for (int j = 0; is_wanted && j < step->call.input_count; j++)
            want_elements(step->operands[j]);
        for (int j = 0; step->sizes && j < step->sizes->count; j++) {
            if (reads_elements(&step->sizes->items[j]))
                want_elements(step->sizes->items[j].source);
        }
    }
}

bool start_measuring(measurer *self, plan_program *program)
{
    mark_what_gives_sizes(program);
    *self = (measurer){program, runner_new(program, NULL), .shared_scratch = new_scratch(program)};
    return !failed();
}

void end_measuring(measurer *self)
{
    map_free(&self->packings);
}
