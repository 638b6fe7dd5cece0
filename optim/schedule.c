/* Stepping a schedule or a sequence of them, and its state dict. */
#include "optim/schedule.h"

#include <math.h>
#include <string.h>

#include "libtensor/base/object.h"
#include "nn/state_match.h"
#include "optim/entries.h"

bool check_between(double value, double low, double high, const char *name)
{
    if (isfinite(value) && value >= low && value <= high)
        return true;
    if (isinf(high))
        return fail(WK_ERROR_ARGUMENT, "%s is %g, and must be finite and at least %g", name, value,
                    low);
    return fail(WK_ERROR_ARGUMENT, "%s is %g, and must lie from %g to %g", name, value, low, high);
}

static void destroy_schedule(void *self)
{
    wk_schedule *dying = self;
    if (dying->kind && dying->kind->destroy)
        dying->kind->destroy(dying->settings);
    release(dying->parts[0]);
    release(dying->parts[1]);
    release(dying->optimizer);
    memory_free(dying->copies);
}

/* ---- Schedules that are made after their optimizer's state was loaded ---- */

static void note_loaded_values(wk_optimizer *optimizer)
{
    resumption *resumed = &optimizer->resumed;
    if (resumed->start_count == 0)
        resumed->group_count = 0;
    for (; resumed->group_count < optimizer->groups.count; resumed->group_count++) {
        param_group *group = &optimizer->groups.items[resumed->group_count];
        memcpy(group->loaded_options, group->options, sizeof group->options);
        group->loaded_initial_lr = group->initial_lr;
    }
}

/* Adds the schedule's step 0 to those in force, or with a `change` of -1 removes it. */
static void count_start(wk_schedule *self, int change)
{
    resumption *resumed = &self->optimizer->resumed;
    self->started_in = change > 0 ? resumed->id : 0;
    resumed->start_count += change;
    if (!self->kind || self->kind->sets_rates) {
        resumed->setting_count += change;
    } else if (self->kind->rate) {
        double factor = self->kind->rate(self->settings, 0, &(param_group){.options = {1}});
        if (factor == 0)
            resumed->setting_count += change;
        else
            resumed->factor = change > 0 ? resumed->factor * factor : resumed->factor / factor;
    }
}

static void take_back_start(wk_schedule *self)
{
    const resumption *resumed = &self->optimizer->resumed;
    for (int i = 0; !self->kind && i < 2; i++)
        take_back_start(self->parts[i]);
    if (!self->started_in || self->started_in != resumed->id)
        return;
    count_start(self, -1);
    for (size_t i = 0; resumed->setting_count == 0 && i < resumed->group_count; i++) {
        param_group *group = &self->optimizer->groups.items[i];
        if (isnan(group->loaded_initial_lr))
            continue; /* it was added since, and so starts afresh */
        memcpy(group->options, group->loaded_options, sizeof group->options);
        group->options[OPTION_LR] *= resumed->start_count > 0 ? resumed->factor : 1;
        group->initial_lr = group->loaded_initial_lr;
    }
}

/* ---- Making and stepping ---- */

wk_schedule *lr_schedule_new(wk_optimizer *optimizer, const schedule_kind *kind,
                             const void *settings, size_t size)
{
    wk_schedule *self =
        READY(optimizer)
            ? scope_adopt(handle_new("wk_schedule", sizeof *self + size, destroy_schedule))
            : NULL;
    if (!self)
        return NULL;
    note_loaded_values(optimizer);
    self->kind = kind;
    self->optimizer = retain(optimizer);
    if (settings)
        memcpy(self->settings, settings, size);
    return self;
}

static bool try_move(const wk_schedule *leaf, const schedule_move *move, bool restarts)
{
    for (size_t i = 0; i < move->group_count; i++) {
        param_group *group = &move->groups[i];
        if (isnan(group->initial_lr))
            group->initial_lr = group->options[OPTION_LR];
        if (restarts)
            group->options[OPTION_LR] = group->initial_lr;
        if (leaf->kind->rate)
            group->options[OPTION_LR] = leaf->kind->rate(leaf->settings, move->step, group);
    }
    if (leaf->kind->move)
        leaf->kind->move(leaf->settings, move);
    for (size_t i = 0; !failed() && i < move->group_count; i++)
        optimizer_check_options(leaf->optimizer->kind, move->groups[i].options);
    return !failed();
}

static bool move_to(wk_schedule *self, int64_t step, const double *metric)
{
    wk_schedule *leaf = self;
    int64_t own_step = step;
    while (!leaf->kind) {
        bool second = own_step >= leaf->milestone;
        own_step -= second ? leaf->milestone : 0;
        leaf = leaf->parts[second];
    }
    wk_optimizer *optimizer = self->optimizer;
    size_t count = optimizer->groups.count;
    if (self->is_moving)
        return fail(WK_ERROR_ARGUMENT, "the schedule is in the middle of a step");
    if (!memory_reserve(&self->copies, &self->copy_capacity, count, sizeof *self->copies))
        return false;
    param_group *groups = self->copies;
    double counters[MAX_COUNTERS];
    schedule_move move = {own_step, metric, memcpy(counters, leaf->counters, sizeof counters),
                          memcpy(groups, optimizer->groups.items, count * sizeof *groups), count};
    self->is_moving = true;
    bool moved = try_move(leaf, &move, leaf != self && own_step == 0);
    self->is_moving = false;
    if (moved) {
        memcpy(optimizer->groups.items, groups, count * sizeof *groups);
        memcpy(leaf->counters, counters, sizeof counters);
        self->step = step;
        if (step > 0)
            optimizer->resumed = (resumption){0};
    }
    return moved;
}

wk_schedule *lr_schedule_start(wk_schedule *self)
{
    if (!self || !move_to(self, 0, NULL))
        return NULL;
    if (self->optimizer->resumed.id)
        count_start(self, 1);
    return self;
}

static bool check_own_master(const wk_schedule *self)
{
    return !self->is_part || fail(WK_ERROR_ARGUMENT, "the schedule is part of a sequence");
}

wk_status wk_schedule_step(wk_schedule *schedule)
{
    API_CALL;
    if (READY(schedule) && check_own_master(schedule))
        move_to(schedule, schedule->step + 1, NULL);
    return wk_error();
}

wk_status wk_schedule_step_with(wk_schedule *schedule, double metric)
{
    API_CALL;
    if (READY(schedule) && check_own_master(schedule))
        move_to(schedule, schedule->step + 1, &metric);
    return wk_error();
}

int64_t wk_schedule_position(const wk_schedule *schedule)
{
    API_CALL;
    return PRESENT(schedule) ? schedule->step : -1;
}

wk_schedule *wk_sequential_lr(wk_schedule *first, wk_schedule *second, int64_t milestone)
{
    API_CALL;
    if (!READY(first, second) || !check_own_master(first) || !check_own_master(second) ||
        !check_between((double)milestone, 0, INFINITY, "milestone"))
        return NULL;
    if (first == second || first->optimizer != second->optimizer || first->step || second->step)
        return fail_null(WK_ERROR_ARGUMENT, "it takes two new schedules of one optimizer");
    wk_schedule *self = lr_schedule_new(first->optimizer, NULL, NULL, 0);
    if (!self)
        return NULL;
    self->parts[0] = retain(first);
    self->parts[1] = retain(second);
    self->milestone = milestone;
    first->is_part = second->is_part = lr_schedule_start(self) != NULL;
    return failed() ? NULL : self;
}

/* ---- The state dict ---- */

static void add_counters(entry_list *list, const wk_schedule *self, const char *prefix)
{
    for (int k = 0; prefix && self->kind && self->kind->counters[k]; k++)
        entries_add_number(list, scope_format("%s%s", prefix, self->kind->counters[k]), WK_FLOAT64,
                           self->counters[k]);
    for (int i = 0; prefix && !self->kind && i < 2; i++)
        add_counters(list, self->parts[i], scope_format("%s%d.", prefix, i));
}

/* In the order of add_counters. Returns the next entry. */
static const wk_named_tensor *read_counters(wk_schedule *self, const wk_named_tensor *entry)
{
    if (!self->kind)
        return read_counters(self->parts[1], read_counters(self->parts[0], entry));
    for (int k = 0; self->kind->counters[k]; k++)
        self->counters[k] = entry_number(entry++);
    return entry;
}

wk_named_tensors wk_schedule_state_dict(wk_schedule *schedule)
{
    API_CALL;
    entry_list list = {0};
    if (READY(schedule) && check_own_master(schedule)) {
        entries_add_number(&list, "last_epoch", WK_INT64, (double)schedule->step);
        add_counters(&list, schedule, "");
    }
    return entries_finish(&list);
}

wk_status wk_schedule_load_state_dict(wk_schedule *schedule, wk_named_tensors state)
{
    API_CALL;
    wk_scope *scope = wk_scope_open();
    wk_named_tensors own = wk_schedule_state_dict(schedule);
    if (own.items && state_load(own, state, true) &&
        check_between(entry_number(own.items), 0, 1e18, "last_epoch")) {
        int64_t step = (int64_t)entry_number(own.items);
        schedule->optimizer->lacks_rates |=
            step != schedule->step && !schedule->optimizer->resumed.id;
        schedule->step = step;
        read_counters(schedule, own.items + 1);
        take_back_start(schedule);
    }
    wk_scope_close(scope);
    return wk_error();
}
