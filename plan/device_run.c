#include "plan/device_run.h"

#include <string.h>

#include "libtensor/base/scope.h"
#include "libtensor/cpu/convert.h"
#include "libtensor/dispatch/backend.h"
#include "libtensor/dispatch/kernel.h"
#include "libtensor/dispatch/transfer.h"
#include "plan/fit.h"
#include "plan/replays.h"

typedef struct device_part {
    open_device *device;
    replays *steps, *next_state;
    void **addresses; /* of the runner's `in_ports` */
    bool has_run, is_recorded;
    bool is_undoing;  /* so the steps are to run only after a fault */
    uint64_t resizes; /* the runner's count at the last run */

    /* If a state's shape varies: a row of sizes for each, as of the last run that succeeded. */
    wk_tensor *shapes;
    int64_t faults; /* the device's count when the host last knew those */
} device_part;

static bool has_varying_state(const plan_program *program)
{
    for (int i = 0; i < program->state_count; i++) {
        if (program->ports[program->states[i].input].value->varies)
            return true;
    }
    return false;
}

bool add_device_part(plan_runner *runner)
{
    const plan_program *program = runner->program;
    arena *memory = runner->memory;
    device_part *own = runner->on_device = arena_allocate(memory, 1, sizeof *own);
    if (!own)
        return false;
    own->device = find_device(program->device);
    own->steps = arena_retain(memory, replays_new(program->device, runner->in_ports.count));
    own->next_state = arena_retain(memory, replays_new(program->device, 0));
    own->addresses = arena_allocate(memory, runner->in_ports.count, sizeof(void *));
    if (has_varying_state(program))
        own->shapes =
            arena_retain(memory, tensor_new_on(program->device, WK_INT64,
                                               WK_DIMS(program->state_count, WK_MAX_DIMS)));
    own->faults = own->device ? own->device->faults : 0;
    return !failed();
}

/* ---- The steps ---- */

/* Only the call itself depends on a fault, and not the reading of its sizes before it. */
void queue_step(const plan_runner *runner, const op_call *call)
{
    const device_part *own = runner->on_device;
    if (!call->device) {
        compute_on_host(*call);
    } else if (!own->is_undoing) {
        run_prepared(call);
    } else {
        own->device->repairs_fault = true;
        run_prepared(call);
        own->device->repairs_fault = false;
    }
}

/* An op whose shape follows its data reads that into the scope. */
static void run_in_scope(void *runner)
{
    wk_scope *scope = wk_scope_open();
    run_all_steps(runner);
    wk_scope_close(scope);
}

/* Sizes that have just changed may well change again, as those of a growing cache do. */
void queue_steps(plan_runner *runner)
{
    device_part *own = runner->on_device;
    bool has_new_sizes = own->has_run && own->resizes != runner->resizes;
    bool reads_sizes_once = !runner->is_settled && !runner->program->follows_data;
    for (size_t i = 0; i < runner->in_ports.count; i++)
        own->addresses[i] = runner->values[runner->in_ports.items[i]->index].own.data;
    own->is_recorded =
        !has_new_sizes && queue_recorded(own->steps, own->addresses, run_in_scope, runner);
    if (has_new_sizes)
        run_in_scope(runner);
    if (own->is_recorded)
        runner->progress = runner->program->run_count;
    if (has_new_sizes || (reads_sizes_once && !own->is_recorded)) {
        forget_replays(own->steps);
        forget_replays(own->next_state);
    }
    own->has_run = true;
    own->resizes = runner->resizes;
}

/* ---- The shapes of the states ---- */

/* The host's copy of `shapes`, in the current scope, with its values unset. */
static wk_tensor *shape_table(const device_part *own)
{
    return tensor_new(WK_INT64, shape_of(own->shapes));
}

static int64_t *row_of(const wk_tensor *table, int state)
{
    return (int64_t *)table->data + (size_t)state * WK_MAX_DIMS;
}

void store_state_shape(plan_runner *runner, int state)
{
    const wk_tensor *shapes = runner->on_device->shapes;
    if (!shapes)
        return;
    wk_tensor row = part_of(shapes, 0, state, 1, 1);
    wk_tensor sizes = dense_tensor_over(
        runner_port(runner, runner->program->states[state].input)->sizes, WK_INT64, &row);
    transfer_elements(&row, &sizes);
}

static const wk_tensor *next_state_of(const plan_runner *runner, int state)
{
    return runner_port(runner,
                       runner->program->input_count + runner->program->states[state].output);
}

static void queue_next_shapes(const plan_runner *runner)
{
    wk_scope *scope = wk_scope_open();
    wk_tensor *table = shape_table(runner->on_device);
    for (int i = 0; table && i < runner->program->state_count; i++)
        memcpy(row_of(table, i), next_state_of(runner, i)->sizes, sizeof table->sizes);
    if (table)
        overwrite_elements(runner->on_device->shapes, table);
    wk_scope_close(scope);
}

bool recover_state_shapes(plan_runner *runner)
{
    device_part *own = runner->on_device;
    int64_t faults = own->device->faults;
    if (!own->shapes || own->faults == faults)
        return true;
    wk_scope *scope = wk_scope_open();
    wk_tensor *table = shape_table(own);
    bool is_read = table && transfer_elements(table, own->shapes);
    for (int i = 0; is_read && i < runner->program->state_count; i++) {
        int input = runner->program->states[i].input;
        runner_resize(runner, input, dims_from(row_of(table, i), runner_port(runner, input)->rank));
    }
    own->faults = is_read ? faults : own->faults;
    wk_scope_close(scope);
    return is_read;
}

bool await_state_shapes(plan_runner *runner)
{
    const device_part *own = runner->on_device;
    return !own || !own->shapes ||
           (wk_device_wait(own->device->number) == WK_OK && recover_state_shapes(runner));
}

/* ---- Their elements ---- */

static bool writes_in_place(const plan_program *program)
{
    return program->steps.count > program->run_count;
}

static void queue_undoing(plan_runner *runner)
{
    open_device *device = runner->on_device->device;
    if (!device->backend->enter(device))
        return;
    bool was_settled = runner->is_settled;
    runner->on_device->is_undoing = true;
    run_undoing_steps(runner);
    runner->on_device->is_undoing = false;
    runner->is_settled = was_settled;
    device->backend->leave(device);
}

/* The halves never change places, since the host cannot know which of them holds the state. */
static void move_state_on(void *context)
{
    plan_runner *runner = context;
    const plan_program *program = runner->program;
    if (writes_in_place(program))
        queue_undoing(runner);
    if (runner->on_device->shapes && !failed())
        queue_next_shapes(runner);
    for (int i = 0; i < program->state_count && !failed(); i++) {
        wk_tensor state = *next_state_of(runner, i);
        state.data = runner->block + program->state_offsets[2 * i];
        if (state.data != next_state_of(runner, i)->data)
            overwrite_elements(&state, next_state_of(runner, i));
    }
}

void queue_next_state(plan_runner *runner)
{
    device_part *own = runner->on_device;
    if (own->is_recorded && runner->program->state_count > 0)
        queue_recorded(own->next_state, NULL, move_state_on, runner);
    else
        move_state_on(runner);
}

/* The pending error stands for the run's other faults, and for those that undoing meets again. */
void undo_on_device(plan_runner *runner)
{
    open_device *device = runner->on_device->device;
    if (!writes_in_place(runner->program) || runner->progress == 0)
        return;
    wk_device_wait(device->number);
    if (!device->backend->enter(device))
        return;
    undo_writes(runner);
    device->backend->leave(device);
    wk_device_wait(device->number);
}
