/* What a schedule is. */
#ifndef OPTIM_SCHEDULE_H
#define OPTIM_SCHEDULE_H

#include <wick/schedule.h>

#include "optim/optimizer.h"

enum {
    MAX_COUNTERS = 3
};

/* A step under way. It works on copies, which are kept only if all goes well. */
typedef struct schedule_move {
    int64_t step;
    const double *metric; /* NULL if none was given */
    double *counters;
    param_group *groups;
    size_t group_count;
} schedule_move;

typedef struct schedule_kind {
    /* Sets the options of each group for `step`, from those for the step before. */
    void (*move)(const void *settings, const schedule_move *move);

    /* Or, for a kind that needs no more: gives a group's rate for `step`. */
    double (*rate)(const void *settings, int64_t step, const param_group *group);

    bool sets_rates; /* at step 0, whatever they were */

    const char *counters[MAX_COUNTERS + 1]; /* the names of those that it keeps */
    wk_destructor destroy;                  /* of the settings; optional */
} schedule_kind;

struct wk_schedule {
    const schedule_kind *kind; /* NULL for a sequence */
    wk_optimizer *optimizer;
    int64_t step;
    double counters[MAX_COUNTERS];
    uint64_t started_in; /* the id of the optimizer's resumption, while its step 0 counts there */

    wk_schedule *parts[2]; /* of a sequence */
    int64_t milestone;
    bool is_part;

    param_group *copies; /* room for those of a move, so that a step allocates nothing */
    size_t copy_capacity;
    bool is_moving;

    max_align_t settings[];
};

/* A schedule with a copy of `settings`, or with `size` zeros for NULL. */
wk_schedule *lr_schedule_new(wk_optimizer *optimizer, const schedule_kind *kind,
                             const void *settings, size_t size);

/* Sets the rates for step 0, and returns the schedule. It passes on a NULL. */
wk_schedule *lr_schedule_start(wk_schedule *self);

/* Checks that an argument is finite, and lies from `low` to `high`. */
bool check_between(double value, double low, double high, const char *name);

#endif
