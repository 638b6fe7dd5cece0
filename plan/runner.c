#include "plan/runner.h"

#include "libtensor/base/object.h"
#include "libtensor/base/scope.h"
#include "libtensor/dispatch/kernel.h"

static void destroy_runner(void *self)
{
    plan_runner *runner = self;
    memory_free(runner->port_uses.items);
    release(runner->memory);
}

static wk_tensor *bind_operand(plan_runner *runner, const plan_operand *operand, char *block)
{
    const plan_region *region = operand->region;
    wk_tensor *x = region ? arena_copy(runner->memory, &operand->layout, 1, sizeof *x) : NULL;
    if (!x)
        return NULL;
    if (region->kind == REGION_PORT)
        return LIST_PUSH(&runner->port_uses, (port_use){x, region->port}) ? x : NULL;
    x->data = (region->kind == REGION_BLOCK ? block + region->offset : region->data) +
              x->offset * element_size(x);
    return x;
}

static void bind_step(plan_runner *runner, const plan_step *step, op_call *call, char *block)
{
    wk_tensor **tensors =
        arena_allocate(runner->memory, (size_t)step_operand_count(step), sizeof(wk_tensor *));
    if (!tensors)
        return;
    for (int i = 0; i < step_operand_count(step); i++)
        tensors[i] = bind_operand(runner, &step->operands[i], block);
    *call = step->call;
    call->inputs = tensors;
    call->outputs = tensors + call->input_count;
    call->scratch = block + step->scratch->offset;
    if (!call->packs_once) {
        call->packed = call->scratch;
        call->scratch = (char *)call->packed + align_size(call->packed_size);
    }
}

plan_runner *runner_new(const plan_program *program, size_t spare_size)
{
    plan_runner *runner = program ? wk_handle_new(sizeof *runner, destroy_runner) : NULL;
    if (!runner)
        return NULL;
    runner->memory = retain(arena_new());
    if (!runner->memory)
        return NULL;
    runner->program = arena_retain(runner->memory, (void *)program);
    runner->calls = arena_allocate(runner->memory, program->steps.count, sizeof *runner->calls);
    char *memory =
        arena_allocate(runner->memory, DATA_ALIGNMENT + program->block_size + spare_size, 1);
    if (failed())
        return NULL;
    char *block = align_pointer(memory);
    runner->spare = block + program->block_size;
    for (size_t i = 0; i < program->steps.count && !failed(); i++)
        bind_step(runner, &program->steps.items[i], &runner->calls[i], block);
    return failed() ? NULL : runner;
}

typedef struct step_location {
    location base;
    const char *module_path;
} step_location;

static const char *path_of_step(location *self)
{
    return ((step_location *)self)->module_path;
}

void runner_run(const plan_runner *runner, void *const *ports)
{
    const plan_program *program = runner->program;
    for (size_t i = 0; i < runner->port_uses.count; i++) {
        wk_tensor *x = runner->port_uses.items[i].tensor;
        x->data = (char *)ports[runner->port_uses.items[i].port] + x->offset * element_size(x);
    }
    kernel_settings outer = swap_kernel_settings((kernel_settings){program->threads, true});
    const char *outer_name = this_thread.api_name;
    location *outer_location = this_thread.location;
    step_location here = {{path_of_step}, ""};
    this_thread.location = &here.base;
    for (size_t i = 0; i < program->steps.count && !failed(); i++) {
        const plan_step *step = &program->steps.items[i];
        here.module_path = step->module_path;
        this_thread.api_name = step->call.op->name;
        run_prepared(&runner->calls[i]);
    }
    this_thread.location = outer_location;
    this_thread.api_name = outer_name;
    swap_kernel_settings(outer);
}
