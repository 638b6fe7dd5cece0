/* Making a runner, and what it keeps between runs: the inputs' shapes and the state. */
#include "plan/runner.h"

#include <stdio.h>

#include "libtensor/base/object.h"
#include "libtensor/base/scope.h"
#include "libtensor/dispatch/transfer.h"
#include "plan/device_run.h"
#include "plan/fit.h"

static void destroy_runner(void *self)
{
    plan_runner *runner = self;
    memory_free(runner->in_ports.items);
    release(runner->memory);
}

static char *aligned_memory(arena *memory, size_t size)
{
    char *start = arena_allocate(memory, DATA_ALIGNMENT + size, 1);
    return start ? align_pointer(start) : NULL;
}

static void bind_in_block(const plan_runner *runner, storage *own, size_t offset)
{
    own->data = runner->block + offset;
    own->device = runner->program->device;
}

static void bind_port(plan_runner *runner, storage *own, const plan_value *value)
{
    const plan_port *port = &runner->program->ports[value->port];
    own->device = runner->program->device;
    if (port->has_room)
        bind_in_block(runner, own, port->room_offset);
    else
        (void)LIST_PUSH(&runner->in_ports, value);
}

static void bind_value(plan_runner *runner, const plan_value *value)
{
    storage *own = &runner->values[value->index].own;
    own->size = value->size;
    if (value->kind == IN_PROGRAM) {
        own->data = value->data;
        own->device = value->device;
        set_shape(runner, value, value->shape);
    } else if (value->kind == ON_HOST) {
        own->data = aligned_memory(runner->memory, value->size);
    } else if (runner->block && value->kind == IN_PORT) {
        bind_port(runner, own, value);
    } else if (runner->block) {
        bind_in_block(runner, own, value->offset);
    }
}

static void bind_step(const plan_runner *runner, const plan_step *step, op_call *call)
{
    wk_tensor **tensors =
        arena_allocate(runner->memory, (size_t)step_operand_count(step), sizeof(wk_tensor *));
    for (int i = 0; tensors && i < step->call.input_count; i++)
        tensors[i] = step->operands[i] ? runner_tensor(runner, step->operands[i]) : NULL;
    *call = step->call;
    call->inputs = tensors;
    call->outputs = tensors ? tensors + call->input_count : NULL;
    if (step->sizes)
        call->attrs = arena_copy(runner->memory, call->attrs, 1, call->op->attrs_size);
}

static char *new_block(arena *memory, const plan_program *program)
{
    if (!program->device)
        return aligned_memory(memory, program->block_size);
    storage *block = scope_adopt(storage_new_on(program->device, program->block_size));
    return arena_retain(memory, block) ? block->data : NULL;
}

static void allocate_parts(plan_runner *runner)
{
    const plan_program *program = runner->program;
    arena *memory = runner->memory;
    runner->values = arena_allocate(memory, program->values.count, sizeof *runner->values);
    runner->steps = arena_allocate(memory, program->steps.count, sizeof *runner->steps);
    runner->described = arena_allocate(memory, (size_t)program->most_outputs, sizeof(wk_tensor));
    runner->described_outputs =
        arena_allocate(memory, (size_t)program->most_outputs, sizeof(wk_tensor *));
    runner->slots = arena_allocate(memory, (size_t)program->most_slots, sizeof *runner->slots);
    if (runner->block || !program->state_offsets)
        return;
    runner->block = new_block(memory, program);
}

/* A program that is not placed yet gets no block: its values are hollow. */
plan_runner *runner_new(const plan_program *program, char *block)
{
    plan_runner *runner = program ? wk_handle_new(sizeof *runner, destroy_runner) : NULL;
    if (!runner)
        return NULL;
    runner->memory = retain(arena_new());
    if (!runner->memory)
        return NULL;
    runner->program = program;
    runner->block = block;
    arena_retain(runner->memory, (void *)program);
    allocate_parts(runner);
    for (size_t i = 0; i < program->values.count && !failed(); i++)
        bind_value(runner, program->values.items[i]);
    for (size_t i = 0; i < program->steps.count && !failed(); i++)
        bind_step(runner, &program->steps.items[i], &runner->steps[i].call);
    if (failed() || (runner->block && program->device && !add_device_part(runner)))
        return NULL;
    for (int i = 0; i < program->input_count; i++)
        runner_resize(runner, i, program->ports[i].example);
    if (runner->block)
        runner_reset(runner);
    return failed() ? NULL : runner;
}

bool check_within_bounds(const dynamic_axis *axis, int64_t size, const char *input)
{
    if (size >= axis->low && size <= axis->high && size % axis->multiple == 0)
        return true;
    char allowed[64];
    if (size < axis->low || size > axis->high)
        snprintf(allowed, sizeof allowed, "%" PRId64 " to %" PRId64, axis->low, axis->high);
    else
        snprintf(allowed, sizeof allowed, "multiples of %" PRId64, axis->multiple);
    return fail(WK_ERROR_SHAPE,
                "the axis \"%s\" is %" PRId64 "%s%s%s, but the plan was made for %s", axis->name,
                size, input ? " in \"" : "", input ? input : "", input ? "\"" : "", allowed);
}

wk_dims shape_at(const plan_port *input, const int64_t *sizes)
{
    wk_dims shape = input->example;
    for (int d = 0; d < shape.count; d++)
        shape.items[d] = input->axes[d] == FIXED_AXIS ? shape.items[d] : sizes[input->axes[d]];
    return shape;
}

bool check_fits_port(const plan_program *program, int input, wk_dtype dtype, wk_dims shape)
{
    const plan_port *port = &program->ports[input];
    wk_dims expected = port->example;
    for (int d = 0; d < shape.count && shape.count == expected.count; d++) {
        if (port->axes[d] == FIXED_AXIS)
            continue;
        if (!check_within_bounds(&program->axes[port->axes[d]], shape.items[d], port->name))
            return false;
        expected.items[d] = shape.items[d];
    }
    return (dtype == port->value->dtype && dims_equal(shape, expected)) ||
           fail(dtype == port->value->dtype ? WK_ERROR_SHAPE : WK_ERROR_DTYPE,
                "\"%s\" is %s%s, the plan expects %s%s%s", port->name, wk_dtype_name(dtype),
                DIMS_TEXT(shape), wk_dtype_name(port->value->dtype), DIMS_TEXT(expected),
                dtype == port->value->dtype && shape.count == expected.count
                    ? "; a size that varies needs an axis in the option `inputs` or `bounds`"
                    : "");
}

void runner_resize(plan_runner *runner, int input, wk_dims shape)
{
    uint64_t before = runner->clock;
    set_shape(runner, runner->program->ports[input].value, shape);
    runner->is_settled &= runner->clock == before;
    runner->resizes += runner->clock - before;
}

void runner_set_state(plan_runner *runner, int state, const wk_tensor *x)
{
    const plan_program *program = runner->program;
    int input = program->states[state].input;
    runner_resize(runner, input, shape_of(x));
    wk_tensor *own = runner_port(runner, input);
    own->storage->data = runner->block + program->state_offsets[2 * state + runner->reading_half];
    point_at_memory(own);
    if (transfer_elements(own, x) && runner->on_device)
        store_state_shape(runner, state);
}

void runner_reset(plan_runner *runner)
{
    for (int i = 0; i < runner->program->state_count; i++)
        runner_set_state(runner, i, runner->program->states[i].first);
}
