/* An optimizer's state dict. States appear as they are first needed, so "state.N.held" has a bit
 * for each that parameter N has, and "history.count" the length of the history. To load, a blank
 * twin of the optimizer is given the tensors that those announce, filled, checked, and then swapped
 * in. */
#include <math.h>
#include <string.h>

#include "libtensor/base/object.h"
#include "nn/names.h"
#include "nn/state_match.h"
#include "optim/entries.h"
#include "optim/optimizer.h"

static const char *state_name(const optimizer_kind *kind, int k)
{
    return k == GRAD_SUM ? "grad_sum" : kind->states[k];
}

static unsigned held_states(const param_slot *slot)
{
    return slot->used | (slot->tensors[GRAD_SUM] ? 1U << GRAD_SUM : 0);
}

static void add_group(entry_list *list, const optimizer_kind *kind, const param_group *group)
{
    for (int k = 0; kind->options[k].name; k++)
        entries_add_number(list,
                           scope_format("param_groups.%s.%s", group->name, kind->options[k].name),
                           WK_FLOAT64, group->options[k]);
    entries_add_number(list, scope_format("param_groups.%s.initial_lr", group->name), WK_FLOAT64,
                       group->initial_lr);
}

static void add_slot(entry_list *list, const optimizer_kind *kind, const param_slot *slot, size_t i)
{
    unsigned held = held_states(slot);
    entries_add_number(list, scope_format("state.%zu.step", i), WK_INT64, (double)slot->steps);
    entries_add_number(list, scope_format("state.%zu.held", i), WK_INT64, held);
    for (int k = 0; held >> k; k++) {
        if (held >> k & 1)
            entries_add(list, scope_format("state.%zu.%s", i, state_name(kind, k)),
                        slot->tensors[k]);
    }
}

static wk_named_tensors list_state(const wk_optimizer *optimizer)
{
    entry_list list = {0};
    for (size_t i = 0; i < optimizer->groups.count; i++)
        add_group(&list, optimizer->kind, &optimizer->groups.items[i]);
    for (size_t i = 0; i < optimizer->slots.count; i++)
        add_slot(&list, optimizer->kind, &optimizer->slots.items[i], i);
    if (optimizer->kind->update_together)
        entries_add_number(&list, "history.count", WK_INT64, (double)optimizer->history.count);
    for (size_t i = 0; i < optimizer->history.count; i++)
        entries_add(&list, scope_format("history.%zu", i), optimizer->history.items[i]);
    return entries_finish(&list);
}

wk_named_tensors wk_optimizer_state_dict(wk_optimizer *optimizer)
{
    API_CALL;
    return READY(optimizer) && settle_tallies(optimizer) ? list_state(optimizer)
                                                         : (wk_named_tensors){0};
}

static wk_tensor *find_tensor(const map *index, const char *name)
{
    const wk_named_tensor *found = name ? names_find(index, name) : NULL;
    return found ? found->tensor : NULL;
}

/* A key that is missing or misshapen counts as 0 here, and is reported with all the others. */
static int64_t find_count(const map *index, const char *name, int64_t limit)
{
    const wk_tensor *x = find_tensor(index, name);
    int64_t count = x && x->rank == 0 ? wk_item_int(x) : 0;
    if (count < 0 || count > limit)
        record_error(WK_ERROR_FORMAT, "the state dict's \"%s\" cannot be %" PRId64, name, count);
    return failed() ? 0 : count;
}

static void shape_slot(param_slot *slot, size_t i, const optimizer_kind *kind, const map *index)
{
    slot->steps = find_count(index, scope_format("state.%zu.step", i), INT64_MAX / 2);
    int64_t held = find_count(index, scope_format("state.%zu.held", i), (2 << GRAD_SUM) - 1);
    for (int k = 0; k < MAX_STATES; k++) {
        if (held >> k & 1 && kind->states[k]) {
            slot->used |= 1U << k;
            slot->tensors[k] = retain(optimizer_new_state(slot->parameter));
        }
    }
    if (held >> GRAD_SUM & 1)
        slot->tensors[GRAD_SUM] =
            retain(tensor_new(slot->parameter->dtype, shape_of(slot->parameter)));
}

static void shape_history(wk_optimizer *twin, const map *index)
{
    int64_t count = find_count(index, "history.count", (int64_t)index->count);
    for (int64_t i = 0; i < count; i++) {
        const wk_tensor *x = find_tensor(index, scope_format("history.%" PRId64, i));
        kept_tensors_add(&twin->history, x ? tensor_new(x->dtype, shape_of(x))
                                           : tensor_new(WK_FLOAT32, WK_NO_DIMS));
    }
}

static wk_optimizer *make_twin(const wk_optimizer *optimizer, wk_named_tensors state)
{
    wk_optimizer *twin = optimizer_new(
        optimizer->kind, wk_optimizer_parameters(optimizer, "default"), optimizer->defaults);
    for (size_t i = 1; twin && i < optimizer->groups.count; i++) {
        const char *name = optimizer->groups.items[i].name;
        wk_add_param_group(twin, name, wk_optimizer_parameters(optimizer, name));
    }
    map index = {0};
    if (twin && !failed() && state_index(state, &index)) {
        for (size_t i = 0; i < twin->slots.count; i++)
            shape_slot(&twin->slots.items[i], i, twin->kind, &index);
        if (twin->kind->update_together)
            shape_history(twin, &index);
    }
    map_free(&index);
    return failed() ? NULL : twin;
}

/* The options are the first entries, in the order of add_group. */
static bool read_options(wk_optimizer *twin, const wk_named_tensor *entry)
{
    for (size_t i = 0; i < twin->groups.count; i++) {
        param_group *group = &twin->groups.items[i];
        for (int k = 0; twin->kind->options[k].name; k++)
            group->options[k] = entry_number(entry++);
        group->initial_lr = entry_number(entry++);
        if (group->initial_lr < 0 || isinf(group->initial_lr))
            return fail(WK_ERROR_FORMAT, "initial_lr cannot be %g", group->initial_lr);
        if (!optimizer_check_options(twin->kind, group->options))
            return false;
    }
    return true;
}

static void take_state(wk_optimizer *optimizer, wk_optimizer *twin)
{
    for (size_t i = 0; i < optimizer->groups.count; i++) {
        char *name = optimizer->groups.items[i].name;
        optimizer->groups.items[i] = twin->groups.items[i];
        optimizer->groups.items[i].name = name;
    }
    optimizer->lacks_rates = false;
    bool had_schedule = !isnan(optimizer->groups.items[0].initial_lr);
    optimizer->resumed = (resumption){.id = had_schedule ? next_serial() : 0, .factor = 1};
    wk_optimizer old = *optimizer;
    optimizer->slots = twin->slots;
    optimizer->history = twin->history;
    twin->slots = old.slots;
    twin->history = old.history;
}

wk_status wk_optimizer_load_state_dict(wk_optimizer *optimizer, wk_named_tensors state)
{
    API_CALL;
    if (!READY(optimizer) || !optimizer_check_idle(optimizer) || !settle_tallies(optimizer))
        return wk_error();
    wk_scope *scope = wk_scope_open();
    wk_optimizer *twin = make_twin(optimizer, state);
    wk_named_tensors expected = twin ? list_state(twin) : (wk_named_tensors){0};
    if (expected.items && state_load(expected, state, true) && read_options(twin, expected.items))
        take_state(optimizer, twin);
    wk_scope_close(scope);
    return wk_error();
}
