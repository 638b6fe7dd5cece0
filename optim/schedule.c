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
}

wk_schedule *lr_schedule_new(wk_optimizer *optimizer, const schedule_kind *kind,
                             const void *settings, size_t size)
{
    wk_schedule *self =
        READY(optimizer)
            ? scope_adopt(handle_new("wk_schedule", sizeof *self + size, destroy_schedule))
            : NULL;
    if (!self)
        return NULL;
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
    param_group *groups = memory_allocate(count * sizeof *groups);
    if (!groups)
        return false;
    double counters[MAX_COUNTERS];
    schedule_move move = {own_step, metric, memcpy(counters, leaf->counters, sizeof counters),
                          memcpy(groups, optimizer->groups.items, count * sizeof *groups), count};
    bool moved = try_move(leaf, &move, leaf != self && own_step == 0);
    if (moved) {
        memcpy(optimizer->groups.items, groups, count * sizeof *groups);
        memcpy(leaf->counters, counters, sizeof counters);
        self->step = step;
    }
    memory_free(groups);
    return moved;
}

wk_schedule *lr_schedule_start(wk_schedule *self)
{
    return self && move_to(self, 0, NULL) ? self : NULL;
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
        schedule->step = (int64_t)entry_number(own.items);
        read_counters(schedule, own.items + 1);
    }
    wk_scope_close(scope);
    return wk_error();
}
