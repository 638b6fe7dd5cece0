/* Laying out the block. In the order of the steps, each value takes the lowest gap that fits, so
 * memory is used again while it is still in the cache. */
#include <string.h>

#include "libtensor/base/scope.h"
#include "plan/measurer.h"
#include "plan/size_code.h"
#include "plan/slots.h"

/* Measuring has shown whether a reshape whose layout never varies is a view. */
static void settle_views(const plan_program *program)
{
    for (size_t i = 0; i < program->values.count; i++) {
        plan_value *value = program->values.items[i];
        if (value->parent && !value->varies && !value->was_view)
            value->parent = NULL;
    }
}

/* What was made before a loop and is used in it must last until the loop ends. */
typedef struct open_loop {
    size_t head, end;
    const struct open_loop *outer;
} open_loop;

/* `births` has, by value, one more than the first step that gives it. */
static void note_use(plan_value *value, size_t step, const open_loop *loop, const size_t *births)
{
    for (; value; value = value->parent) {
        size_t last = step;
        for (const open_loop *at = loop; at && births[value->index] <= at->head; at = at->outer)
            last = at->end;

        value->last_step = last > value->last_step ? last : value->last_step;
    }
}

static void find_lifetimes(const plan_program *program, size_t begin, size_t end,
                           const open_loop *loop, size_t *births)
{
    for (size_t i = begin; i < end; i = program->steps.items[i].next) {
        const plan_step *step = &program->steps.items[i];
        for (int j = 0; j < step->call.output_count; j++) {
            size_t *birth = &births[step_output(step, j)->index];
            *birth = *birth ? *birth : i + 1;
        }
        for (int j = 0; j < step_operand_count(step); j++)
            note_use(step->operands[j], i, loop, births);
        for (int j = 0; step->sizes && j < step->sizes->count; j++) {
            if (reads_elements(&step->sizes->items[j]))
                note_use(step->sizes->items[j].source, i, loop, births);
        }
        if (step->scratch)
            step->scratch->last_step = i;
        open_loop inner = {i, step->next - 1, loop};
        for (int j = 0; step->kind == STEP_LOOP && j < step->call.input_count; j++)
            note_use(step->operands[j], inner.end, loop, births);
        find_lifetimes(program, i + 1, step->next, step->kind == STEP_BRANCH ? loop : &inner,
                       births);
    }
}

/* The value whose own memory `value` surely lies in, or NULL if that can change. */
static plan_value *owner_of(plan_value *value)
{
    for (; value->parent; value = value->parent) {
        if (value->size > 0 || value->varies)
            return NULL;
    }
    return value;
}

static bool may_lie_in(const plan_value *value, const plan_value *owner)
{
    while (value && value != owner)
        value = value->parent;
    return value;
}

static bool can_write_over(const plan_step *step, size_t index, int input)
{
    const plan_value *owner = owner_of(step->operands[input]);
    if (!owner || owner->kind != IN_BLOCK || owner->last_step != index)
        return false;
    for (int i = 0; i < step->call.input_count; i++) {
        if (i != input && may_lie_in(step->operands[i], owner))
            return false;
    }
    return true;
}

static void take_over_input(plan_step *step, size_t index)
{
    unsigned candidates = step->call.kernel ? step->spare_inputs : 0;
    step->spare_inputs = 0;
    for (; candidates && step_output(step, 0)->kind == IN_BLOCK; candidates &= candidates - 1) {
        int input = __builtin_ctz(candidates);
        if (!can_write_over(step, index, input))
            continue;
        plan_value *result = step_output(step, 0), *host = owner_of(step->operands[input]);
        result->host = host = host->host ? host->host : host;
        host->size = result->size > host->size ? result->size : host->size;
        host->hosts_until = result->last_step;
        step->spare_inputs = 1U << input;
        return;
    }
}

/* A variable of a loop may pass through larger sizes than it ends with. */
static bool lies_as_port(const plan_runner *measured, const plan_value *result,
                         const plan_value *output)
{
    const wk_tensor *x = runner_tensor(measured, result);
    if (result->dynamic_dims)
        return !result->parent && !result->is_row_major && !result->was_strided &&
               result->layout_count > 0;
    return result->layout_count == 1 && x->offset == 0 &&
           same_layout(x, runner_tensor(measured, output));
}

/* Where it can be, an output is computed in its port. */
static void compute_in_port(const plan_runner *measured, const plan_step *copy)
{
    plan_value *result = copy->operands[0], *output = copy->operands[1];
    plan_value *owner = owner_of(result);
    bool is_state =
        output->feeds && output->dynamic_dims; /* it must be checked before it is written */
    if (!owner || owner->kind != IN_BLOCK || is_state || owner->size != output->size ||
        !lies_as_port(measured, result, output))
        return;
    owner->kind = IN_PORT;
    owner->port = output->port;
    output->needs_no_copy = true;
}

/* The largest output with a layout of its own that is not written before `step` ends, or NULL. */
static const plan_value *spare_output(const plan_program *program, const size_t *births,
                                      size_t step)
{
    const plan_value *best = NULL;
    for (int i = program->input_count; i < program->port_count; i++) {
        const plan_value *output = program->ports[i].value;
        if (output->strides && !output->feeds && births[output->index] > step + 1 &&
            (!best || output->size > best->size))
            best = output;
    }
    return best;
}

/* Weights that change are packed at each run. Their gradients come later, and have the room. */
static void borrow_outputs(const plan_program *program, size_t *births)
{
    for (size_t i = 0; i < program->values.count; i++) {
        const plan_value *value = program->values.items[i];
        if (value->kind != IN_PORT || value->port < program->input_count)
            continue;
        size_t *first_write = &births[program->ports[value->port].value->index];
        *first_write = births[i] < *first_write ? births[i] : *first_write;
    }
    for (size_t i = 0; i < program->steps.count; i = program->steps.items[i].next) {
        plan_step *step = &program->steps.items[i];
        bool has_own = step->scratch && !step->call.sizes_vary;
        const plan_value *output = has_own ? spare_output(program, births, i) : NULL;
        if (output && output->size >= step->scratch->size) {
            step->scratch->kind = IN_PORT;
            step->scratch->port = output->port;
        }
    }
}

/* The values in use, by rising offset. */
typedef LIST_OF(plan_value *) live_values;

static void end_lifetimes(live_values *live, size_t step)
{
    size_t kept = 0;
    for (size_t i = 0; i < live->count; i++) {
        if (live->items[i]->last_step >= step || live->items[i]->hosts_until >= step)
            live->items[kept++] = live->items[i];
    }
    live->count = kept;
}

static bool extend_block(plan_program *program, size_t offset, size_t size)
{
    if (size > SIZE_MAX / 8 || offset + size > SIZE_MAX / 8)
        return fail(WK_ERROR_MEMORY, "the size of the plan's block overflows");
    if (offset + size > program->block_size)
        program->block_size = offset + size;
    return true;
}

static void place(plan_program *program, live_values *live, plan_value *value)
{
    if (!value || value->kind != IN_BLOCK || value->is_placed || value->size == 0)
        return;
    value->is_placed = true;
    if (value->host) {
        value->offset = value->host->offset;
        return;
    }
    size_t size = align_size(value->size), offset = 0, at = 0;
    for (; at < live->count && live->items[at]->offset - offset < size; at++)
        offset = live->items[at]->offset + align_size(live->items[at]->size);
    if (!extend_block(program, offset, size) || !LIST_PUSH(live, value))
        return;
    memmove(live->items + at + 1, live->items + at, (live->count - 1 - at) * sizeof(plan_value *));
    live->items[at] = value;
    value->offset = offset;
}

static void place_in_order(plan_program *program)
{
    live_values live = {0};
    for (size_t i = 0; i < program->steps.count && !failed(); i++) {
        const plan_step *step = &program->steps.items[i];
        end_lifetimes(&live, i);
        for (int j = 0; j < step->call.output_count; j++)
            place(program, &live, step_output(step, j));
        place(program, &live, step->scratch);
    }
    memory_free(live.items);
}

/* A state that a run changes in place, or not at all, is kept once. */
static void place_states(plan_program *program)
{
    program->state_offsets =
        arena_allocate(program->memory, 2 * (size_t)program->state_count, sizeof(size_t));
    size_t *offset = program->state_offsets;
    for (int i = 0; i < program->state_count && !failed(); i++) {
        const plan_port *input = &program->ports[program->states[i].input];
        const plan_value *next =
            program->ports[program->input_count + program->states[i].output].value;
        *offset++ = program->block_size;
        extend_block(program, program->block_size, align_size(input->size));
        bool is_once = next == input->value || next->parent == input->value;
        *offset = is_once ? offset[-1] : program->block_size;
        extend_block(program, *offset++, align_size(input->size));
    }
}

static void place_rooms(plan_program *program)
{
    for (int i = 0; i < program->port_count && !failed(); i++) {
        plan_port *port = &program->ports[i];
        port->has_room &= port->state == NO_STATE;
        port->room_offset = program->block_size;
        if (port->has_room)
            extend_block(program, port->room_offset, align_size(port->size));
    }
}

bool place_values(plan_program *program, const plan_runner *measured)
{
    size_t *births = scope_allocate(program->values.count, sizeof *births);
    if (!births)
        return false;
    settle_views(program);
    find_lifetimes(program, 0, program->steps.count, NULL, births);
    for (size_t i = 0; i < program->steps.count; i++) {
        if (program->steps.items[i].kind == STEP_OUTPUT)
            compute_in_port(measured, &program->steps.items[i]);
    }
    for (size_t i = 0; i < program->steps.count; i++)
        take_over_input(&program->steps.items[i], i);
    for (int i = program->input_count; i < program->port_count; i++) {
        plan_value *output = program->ports[i].value;
        output->size = output->feeds ? output->feeds->size : output->size;
        program->ports[i].size = output->size;
    }
    borrow_outputs(program, births);
    place_in_order(program);
    place_in_slots(program);
    place_states(program);
    place_rooms(program);
    return !failed();
}
