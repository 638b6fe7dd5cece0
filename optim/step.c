/* A step: the closure, the hooks, and an update that changes everything or nothing. */
#include <math.h>
#include <wick/autograd.h>
#include <wick/copy.h>

#include "libtensor/base/callback.h"
#include "libtensor/base/object.h"
#include "libtensor/dispatch/transfer.h"
#include "libtensor/dispatch/write.h"
#include "optim/optimizer.h"

static double call_closure(const step_run *run)
{
    wk_scope *scope = wk_scope_open();
    if (failed())
        return NAN;
    wk_set_grad_enabled(true);
    wk_tensor *loss;
    {
        USER_CALLBACK;
        loss = run->closure(run->user);
    }
    if (!loss)
        record_error(WK_ERROR_ARGUMENT, "the closure returned no loss");
    double value = wk_item(loss);
    wk_scope_close(scope);
    return value;
}

bool step_evaluate(step_run *run)
{
    wk_optimizer *optimizer = run->optimizer;
    if (run->closure && !failed())
        run->loss = call_closure(run);
    optimizer_end_sums(optimizer);
    USER_CALLBACK;
    FOR_EACH_HOOK (hook, &optimizer->exchange_hooks) {
        ((wk_step_exchange_hook)hook->function)(optimizer, run->closure ? &run->loss : NULL,
                                                hook->user);
    }
    FOR_EACH_HOOK (hook, &optimizer->pre_hooks) {
        if (failed() || run->skipped)
            break;
        run->skipped = ((wk_step_pre_hook)hook->function)(optimizer, hook->user) == WK_STEP_SKIP;
    }
    return !failed() && !run->skipped;
}

/* A tensor, and the values that it gets back if the step does not go through. */
typedef struct backup {
    wk_tensor *live, *old;
} backup;

unsigned slot_needed_states(const wk_optimizer *optimizer, const param_slot *slot)
{
    const optimizer_kind *kind = optimizer->kind;
    if (kind->needed_states)
        return kind->needed_states(optimizer->groups.items[slot->group].options);
    unsigned all = 0;
    for (int k = 0; kind->states[k]; k++)
        all |= 1U << k;
    return all;
}

static void prepare_states(param_slot *slot, unsigned needed)
{
    wk_dtype dtype = widened_dtype(slot->parameter->dtype);
    wk_device device = slot->parameter->device;
    for (int k = 0; needed >> k; k++) {
        wk_tensor **state = &slot->tensors[k];
        if (needed >> k & 1 && (!*state || (*state)->dtype != dtype || (*state)->device != device))
            replace_retained(state, *state ? following(*state, dtype, device)
                                           : optimizer_new_state(slot->parameter));
    }
}

static backup *back_up(const param_slot *slot, unsigned states)
{
    backup *backups = scope_allocate(MAX_STATES + 2, sizeof *backups);
    if (!backups)
        return NULL;
    backup *next = backups;
    *next++ = (backup){slot->parameter, tensor_snapshot(slot->parameter)};
    for (int k = 0; states >> k; k++) {
        if (states >> k & 1)
            *next++ = (backup){slot->tensors[k], tensor_snapshot(slot->tensors[k])};
    }
    return backups;
}

/* Fused updates cannot fail once their states exist. */
static bool plan_updates(wk_optimizer *optimizer)
{
    const optimizer_kind *kind = optimizer->kind;
    bool may_fail = kind->update_may_fail;
    for (size_t i = 0; kind->update && !failed() && i < optimizer->slots.count; i++) {
        param_slot *slot = &optimizer->slots.items[i];
        wk_tensor *grad = slot_grad(slot);
        if (!grad)
            continue;
        slot->planned =
            (planned_update){retain(grad), .needed = slot_needed_states(optimizer, slot)};
        may_fail |= slot->parameter->origin != NULL;
        if (is_hollow(grad) || is_hollow(slot->parameter))
            record_error(WK_ERROR_TRACE, "parameter %zu or its gradient has no values", i);
        prepare_states(slot, slot->planned.needed);
    }
    for (size_t i = 0; may_fail && !failed() && i < optimizer->slots.count; i++) {
        param_slot *slot = &optimizer->slots.items[i];
        if (slot->planned.grad || !kind->update)
            slot->planned.backups = back_up(slot, slot->planned.needed);
    }
    return !failed();
}

static void forget_plans(wk_optimizer *optimizer)
{
    for (size_t i = 0; i < optimizer->slots.count; i++) {
        release(optimizer->slots.items[i].planned.grad);
        optimizer->slots.items[i].planned = (planned_update){0};
    }
}

static void update_each(wk_optimizer *optimizer)
{
    for (size_t i = 0; !failed() && i < optimizer->slots.count; i++) {
        const param_slot *slot = &optimizer->slots.items[i];
        wk_tensor *states[MAX_STATES] = {0};
        for (int k = 0; slot->planned.needed >> k; k++)
            states[k] = slot->planned.needed >> k & 1 ? slot->tensors[k] : NULL;
        if (slot->planned.grad)
            optimizer->kind->update(optimizer, slot, slot->planned.grad, states);
    }
}

static bool run_commit_hooks(step_run *run)
{
    USER_CALLBACK;
    FOR_EACH_HOOK (hook, &run->optimizer->commit_hooks) {
        wk_step_choice choice = run->skipped ? WK_STEP_SKIP : WK_STEP_CONTINUE;
        run->skipped |= ((wk_step_commit_hook)hook->function)(run->optimizer, choice, hook->user) ==
                        WK_STEP_SKIP;
    }
    return !failed() && !run->skipped;
}

static bool update_all(step_run *run)
{
    wk_optimizer *optimizer = run->optimizer;
    if (optimizer->kind->update)
        update_each(optimizer);
    else
        optimizer->kind->update_together(run);
    if (!failed() && !run->skipped)
        tally_step(optimizer);

    bool done = !failed() && !run->skipped;
    for (size_t i = 0; i < optimizer->slots.count; i++) {
        param_slot *slot = &optimizer->slots.items[i];
        if (done)
            slot->latest_steps = slot->latest_steps << 1 | (slot->planned.grad != NULL);
        if (done && slot->planned.grad) {
            slot->steps++;
            slot->used |= slot->planned.needed;
        }
        for (const backup *b = slot->planned.backups; !done && b && b->live; b++) {
            transfer_elements(b->live, b->old);
            b->live->storage->version++;
        }
    }
    return done;
}

static bool check_can_step(const step_run *run)
{
    const wk_optimizer *optimizer = run->optimizer;
    if (this_thread.tracer)
        return fail(WK_ERROR_TRACE, "an optimizer's step cannot be traced");
    if (optimizer->slots.count == 0)
        return fail(WK_ERROR_ARGUMENT, "the optimizer has no parameters");
    if (optimizer->lacks_rates)
        return fail(WK_ERROR_ARGUMENT,
                    "a schedule was resumed, but the rates that it had reached were not; call "
                    "wk_optimizer_load_state_dict too, or set \"lr\" with wk_set_option");
    if (optimizer->kind->update_together && !run->closure)
        return fail(WK_ERROR_ARGUMENT, "%s needs a closure; use wk_step_with",
                    optimizer->kind->name);
    return optimizer_check_idle(optimizer);
}

/* Returns the first loss. */
static double run_step(step_run *run)
{
    wk_optimizer *optimizer = run->optimizer;
    if (!check_can_step(run))
        return NAN;
    wk_scope *scope = wk_scope_open();
    wk_set_grad_enabled(false);
    bool planned = step_evaluate(run) && prepare_tallies(optimizer) && plan_updates(optimizer);
    double first_loss = run->loss;
    optimizer->updating = true; /* the plans hold for these parameters and states alone */
    bool updated = run_commit_hooks(run) && planned && update_all(run);
    forget_plans(optimizer);
    optimizer->updating = false;
    if (updated) {
        USER_CALLBACK;
        FOR_EACH_HOOK (hook, &optimizer->post_hooks) {
            if (!failed())
                ((wk_step_post_hook)hook->function)(optimizer, hook->user);
        }
    }
    wk_scope_close(scope);
    return failed() ? NAN : first_loss;
}

wk_status wk_step(wk_optimizer *optimizer)
{
    API_CALL;
    if (PRESENT(optimizer))
        run_step(&(step_run){.optimizer = optimizer});
    return wk_error();
}

double wk_step_with(wk_optimizer *optimizer, wk_closure closure, void *user)
{
    API_CALL;
    (void)FUNCTION_PRESENT(closure); /* a failed step still runs the hooks that tell others */
    return PRESENT(optimizer) ? run_step(&(step_run){optimizer, closure, user, .loss = NAN}) : NAN;
}

int64_t wk_register_step_pre_hook(wk_optimizer *optimizer, wk_step_pre_hook hook, void *user,
                                  wk_destructor destroy)
{
    API_CALL;
    return hooks_add(READY(optimizer) ? &optimizer->pre_hooks : NULL, (hook_function)hook, user,
                     destroy);
}

int64_t wk_register_step_post_hook(wk_optimizer *optimizer, wk_step_post_hook hook, void *user,
                                   wk_destructor destroy)
{
    API_CALL;
    return hooks_add(READY(optimizer) ? &optimizer->post_hooks : NULL, (hook_function)hook, user,
                     destroy);
}

int64_t wk_register_step_exchange_hook(wk_optimizer *optimizer, wk_step_exchange_hook hook,
                                       void *user, wk_destructor destroy)
{
    API_CALL;
    return hooks_add(READY(optimizer) ? &optimizer->exchange_hooks : NULL, (hook_function)hook,
                     user, destroy);
}

int64_t wk_register_step_commit_hook(wk_optimizer *optimizer, wk_step_commit_hook hook, void *user,
                                     wk_destructor destroy)
{
    API_CALL;
    return hooks_add(READY(optimizer) ? &optimizer->commit_hooks : NULL, (hook_function)hook, user,
                     destroy);
}

void wk_remove_step_hook(wk_optimizer *optimizer, int64_t id)
{
    API_CALL;
    if (PRESENT(optimizer) && !hooks_remove(&optimizer->exchange_hooks, id) &&
        !hooks_remove(&optimizer->pre_hooks, id) && !hooks_remove(&optimizer->commit_hooks, id) &&
        !hooks_remove(&optimizer->post_hooks, id))
        record_error(WK_ERROR_ARGUMENT, "the optimizer has no hook with the id %" PRId64, id);
}
