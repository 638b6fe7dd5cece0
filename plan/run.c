/* One run of a program. A step is fitted again only where a layout or a size has changed. */
#include "libtensor/cpu/convert.h"
#include "libtensor/dispatch/kernel.h"
#include "libtensor/dispatch/transfer.h"
#include "plan/device_run.h"
#include "plan/fit.h"
#include "plan/size_code.h"
#include "trace/control/constructs.h"

static bool fail_for_room(void)
{
    return fail(WK_ERROR_SHAPE,
                "these sizes need more memory than the plan has; raise max_data_size "
                "if they follow from the data, or make the plan from an example that has them");
}

static bool check_room(const plan_runner *runner, const plan_value *value)
{
    const wk_tensor *x = runner_tensor(runner, value);
    return x->storage != &runner->values[value->index].own || value->strides ||
           dense_bytes(x) <= value->size || fail_for_room();
}

static bool fit_kernel(plan_runner *runner, const plan_step *step, op_call *call)
{
    for (int i = 0; i < call->output_count; i++) {
        if (call->outputs[i] && !check_room(runner, step_output(step, i)))
            return false;
    }
    if (!step->call.kernel)
        return fail_for_room();
    prepare_call(step, call);
    if (scratch_bytes(call) > (step->scratch ? step->scratch->size : 0) ||
        (call->packs_once && call->packed_size != step->call.packed_size))
        return fail_for_room();
    give_scratch(step, call, runner->block + (step->scratch ? step->scratch->offset : 0));
    return true;
}

/* A result that was computed in its port needs no copy. */
static bool fit_output(const plan_step *step, runner_step *own)
{
    own->gives_view = step->operands[1]->needs_no_copy;
    return !own->gives_view || same_layout(own->call.inputs[0], own->call.outputs[0]) ||
           fail_for_room();
}

static bool fit_op(plan_runner *runner, const plan_step *step, size_t index)
{
    runner_step *own = &runner->steps[index];
    if (!needs_fitting(runner, index))
        return !failed();
    if (failed() || !describe_results(runner, index) ||
        (step->kind == STEP_OUTPUT && !fit_output(step, own)) ||
        (!own->gives_view && !fit_kernel(runner, step, &own->call)))
        return false;
    own->fitted_at = runner->clock;
    return true;
}

static void run_op(plan_runner *runner, const plan_step *step, size_t index)
{
    runner_step *own = &runner->steps[index];
    if (!runner->is_settled && !fit_op(runner, step, index))
        return;
    for (int i = 0; i < own->call.output_count; i++) {
        if (own->call.outputs[i])
            point_at_memory(own->call.outputs[i]);
    }
    if (own->gives_view)
        return;
    if (step->scratch && step->scratch->kind == IN_PORT)
        give_scratch(step, &own->call, runner->ports[step->scratch->port]);
    if (runner->on_device)
        queue_step(runner, &own->call);
    else
        run_prepared(&own->call);
}

static size_t run_steps(plan_runner *runner, size_t begin, size_t end);

static bool holds(const wk_tensor *condition)
{
    return read_integer(condition, 0) > 0;
}

static void run_loop(plan_runner *runner, const plan_step *step, size_t index)
{
    const op_call *call = &runner->steps[index].call;
    const loop_attrs *attrs = call->attrs;
    const wk_tensor *first = call->inputs[0];
    bool is_scan = step->kind == STEP_SCAN;
    int64_t most = is_scan ? first->sizes[0] : attrs->most_trips.concrete;
    loop_trip outer = runner->trip;
    for (int64_t trip = 0; trip < most && !failed() && (is_scan || holds(first)); trip++) {
        runner->trip = (loop_trip){attrs->reverse ? most - 1 - trip : trip,
                                   is_scan ? most : trip + 1, trip == 0};
        run_steps(runner, index + 1, step->next);
    }
    runner->trip = outer;
}

static void stack_item(plan_runner *runner, const plan_step *step)
{
    if (!describe_stack(runner, step) || !check_room(runner, step_output(step, 0)))
        return;
    wk_tensor *stack = runner_tensor(runner, step_output(step, 0));
    point_at_memory(stack);
    wk_tensor place = part_of(stack, 0, runner->trip.place, 1, 1);
    transfer_elements(&place, runner_tensor(runner, step->operands[0]));
}

static void run_other_step(plan_runner *runner, const plan_step *step, size_t index)
{
    op_call *call = &runner->steps[index].call;
    if (runner->is_settled) /* so it is a check, which these sizes have passed */
        return;
    if (step->sizes)
        update_sizes(runner, step->sizes, (void *)call->attrs);
    if (failed())
        return;
    if (step->kind == STEP_CHECK)
        check_demand(call);
    else if (step->kind == STEP_NEW_STACK)
        describe_new_stack(runner, index);
    else if (step->kind == STEP_STACK)
        stack_item(runner, step);
    else if (step->kind != STEP_BRANCH)
        run_loop(runner, step, index);
    else if (holds(call->inputs[0]))
        run_steps(runner, index + 1, step->second_body);
    else if (!failed())
        run_steps(runner, step->second_body, step->next);
}

/* Returns the step that failed, or else `end`. */
static size_t run_steps(plan_runner *runner, size_t begin, size_t end)
{
    const plan_step *steps = runner->program->steps.items;
    for (size_t i = begin; i < end; i = steps[i].next) {
        enter_step(&steps[i]);
        (steps[i].kind <= STEP_OUTPUT ? run_op : run_other_step)(runner, &steps[i], i);
        if (failed())
            return i;
    }
    return end;
}

static bool check_axes_agree(const plan_runner *runner)
{
    const plan_program *program = runner->program;
    struct {
        const plan_port *port;
        int64_t size;
    } first[MAX_AXES];
    for (int axis = 0; axis < program->axis_count; axis++)
        first[axis].port = NULL;
    for (const plan_port *port = program->ports; port < program->ports + program->input_count;
         port++) {
        const wk_tensor *x = runner_tensor(runner, port->value);
        for (int d = 0; d < x->rank; d++) {
            int axis = port->axes[d];
            if (axis == FIXED_AXIS)
                continue;
            if (first[axis].port && first[axis].size != x->sizes[d])
                return fail(WK_ERROR_SHAPE,
                            "the axis \"%s\" is %" PRId64 " in \"%s\", but %" PRId64 " in \"%s\"",
                            program->axes[axis].name, first[axis].size, first[axis].port->name,
                            x->sizes[d], port->name);
            first[axis].port = port;
            first[axis].size = x->sizes[d];
        }
    }
    return true;
}

/* `half` is 0 for the one that the next run reads. */
static char *address_of_state(const plan_runner *runner, int state, int half)
{
    return runner->block +
           runner->program->state_offsets[2 * state + (runner->reading_half ^ half)];
}

static void bind_ports(plan_runner *runner, void *const *ports)
{
    runner->ports = ports;
    for (size_t i = 0; i < runner->in_ports.count; i++) {
        runner_value *own = &runner->values[runner->in_ports.items[i]->index];
        int port = runner->in_ports.items[i]->port, state = runner->program->ports[port].state;
        own->own.data = state == NO_STATE
                            ? ports[port]
                            : address_of_state(runner, state, port >= runner->program->input_count);
        own->tensor.data = own->own.data;
    }
}

void run_all_steps(plan_runner *runner)
{
    const plan_program *program = runner->program;
    step_context context;
    enter_program(program, &context);
    runner->progress = run_steps(runner, 0, program->run_count);
    leave_program(&context);
    runner->is_settled = !failed() && !program->follows_data;
}

void runner_run(plan_runner *runner, void *const *ports)
{
    runner->progress = 0;
    if ((runner->on_device && !recover_state_shapes(runner)) ||
        (!runner->is_settled && !check_axes_agree(runner)))
        return;
    bind_ports(runner, ports);
    (runner->on_device ? queue_steps : run_all_steps)(runner);
}

void run_undoing_steps(plan_runner *runner)
{
    const plan_program *program = runner->program;
    runner->is_settled = false;
    step_context context;
    enter_program(program, &context);
    for (size_t i = program->run_count; i < program->steps.count; i++) {
        if (program->steps.items[i].undoes < runner->progress)
            run_steps(runner, i, i + 1);
    }
    leave_program(&context);
}

void undo_writes(plan_runner *runner)
{
    wk_status error = this_thread.error;
    this_thread.error = WK_OK;
    run_undoing_steps(runner);
    this_thread.error = error;
}

void runner_finish(plan_runner *runner)
{
    const plan_program *program = runner->program;
    if (runner->on_device && !failed())
        queue_next_state(runner);
    if (failed()) {
        (runner->on_device ? undo_on_device : undo_writes)(runner);
        return;
    }
    runner->reading_half ^= !runner->on_device;
    for (const plan_state *state = program->states; state < program->states + program->state_count;
         state++) {
        if (program->ports[state->input].value->varies)
            runner_resize(runner, state->input,
                          shape_of(runner_port(runner, program->input_count + state->output)));
        runner_port(runner, state->input)->data =
            address_of_state(runner, (int)(state - program->states), 0);
    }
}
