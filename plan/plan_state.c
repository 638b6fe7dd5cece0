/* Reading and setting the state of an inference plan. */
#include <string.h>

#include "libtensor/base/scope.h"
#include "libtensor/dispatch/observer.h"
#include "libtensor/dispatch/transfer.h"
#include "plan/device_run.h"
#include "plan/plan.h"

wk_status wk_plan_reset(wk_plan *plan)
{
    API_CALL;
    if (!READY(plan) || !enter_plan(plan, RUNNING))
        return wk_error();
    runner_reset(plan->runner);
    leave_plan(plan, RUNNING);
    return wk_error();
}

static const char *state_name(const plan_program *program, int state)
{
    return program->ports[program->states[state].input].name;
}

wk_named_tensors wk_plan_state(wk_plan *plan)
{
    API_CALL;
    if (!READY(plan) || !check_untraced() || !enter_plan(plan, RUNNING))
        return (wk_named_tensors){0};
    const plan_program *program = plan->runner->program;
    await_state_shapes(plan->runner);
    wk_named_tensor *items = scope_allocate((size_t)program->state_count, sizeof *items);
    for (int i = 0; i < program->state_count && !failed(); i++) {
        const wk_tensor *state = state_tensor(plan->runner, i);
        items[i] = (wk_named_tensor){scope_format("%s", state_name(program, i)),
                                     tensor_new_on(program->device, state->dtype, shape_of(state))};
        if (items[i].tensor)
            transfer_elements(items[i].tensor, state);
    }
    wk_named_tensors copies = {items, program->state_count};
    leave_plan(plan, RUNNING);
    return failed() ? (wk_named_tensors){0} : copies;
}

/* The state that an item is for and fits, or NO_STATE with an error. */
static int find_state(const plan_program *program, wk_named_tensor item)
{
    if (!PRESENT(item.name, item.tensor) || !begin_host_read(item.tensor))
        return NO_STATE;
    for (int i = 0; i < program->state_count; i++) {
        if (strcmp(state_name(program, i), item.name) == 0)
            return check_fits_port(program, program->states[i].input, item.tensor->dtype,
                                   shape_of(item.tensor))
                       ? i
                       : NO_STATE;
    }
    record_error(WK_ERROR_ARGUMENT,
                 "the plan has no state \"%s\"; wk_plan_state lists those that it has", item.name);
    return NO_STATE;
}

wk_status wk_plan_set_state(wk_plan *plan, wk_named_tensors state)
{
    API_CALL;
    if (state.count < 0 || (state.count > 0 && !state.items))
        record_error(WK_ERROR_ARGUMENT, "the list of %" PRId64 " tensors has no items",
                     state.count);
    if (!READY(plan) || !check_untraced() || !enter_plan(plan, RUNNING))
        return wk_error();
    const plan_program *program = plan->runner->program;
    for (int64_t i = 0; state.items && i < state.count && !failed(); i++) {
        int found = find_state(program, state.items[i]);
        if (found != NO_STATE)
            plan->new_states[found] = state.items[i].tensor;
    }
    for (int i = 0; i < program->state_count; i++) {
        if (plan->new_states[i] && !failed())
            runner_set_state(plan->runner, i, plan->new_states[i]);
        plan->new_states[i] = NULL;
    }
    leave_plan(plan, RUNNING);
    return wk_error();
}
