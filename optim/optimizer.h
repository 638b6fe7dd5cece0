/* What an optimizer is. */
#ifndef OPTIM_OPTIMIZER_H
#define OPTIM_OPTIMIZER_H

#include <wick/optim.h>

#include "libtensor/base/hooks.h"
#include "libtensor/base/map.h"
#include "libtensor/base/memory.h"
#include "libtensor/base/scope.h"
#include "libtensor/tensor/dims.h"

enum {
    MAX_OPTIONS = 16,
    MAX_STATES = 8,
    GRAD_SUM = MAX_STATES, /* the place of wk_sum_grad's sum among a parameter's tensors */
    OPTION_LR = 0,         /* in every kind */
};

typedef enum option_range {
    ANY_FINITE,
    NOT_NEGATIVE,
    BELOW_ONE,
    FLAG,
    POSITIVE_COUNT,
} option_range;

typedef struct option_spec {
    const char *name;
    option_range range;
} option_spec;

typedef struct param_group {
    char *name;
    double options[MAX_OPTIONS];
    double initial_lr; /* the rate that schedules start from, or NaN before any has */
    double loaded_options[MAX_OPTIONS], loaded_initial_lr; /* see resumption */
} param_group;

/* What a step settles before it changes anything. */
typedef struct planned_update {
    wk_tensor *grad; /* retained */
    unsigned needed;
    struct backup *backups; /* ends with a NULL `live`; or NULL */
} planned_update;

typedef struct param_slot {
    wk_tensor *parameter;
    size_t group;
    int64_t steps;
    wk_device tallied_on;  /* see step_tally */
    uint64_t latest_steps; /* a bit for each of the last steps that it had a part in */
    unsigned used;         /* bits for the states that an update has written */
    wk_tensor *tensors[MAX_STATES + 1];
    planned_update planned; /* during a step */
} param_slot;

typedef struct step_run step_run;

/* The lists end at their first NULL name. */
typedef struct optimizer_kind {
    const char *name;
    option_spec options[MAX_OPTIONS + 1];
    const char *states[MAX_STATES + 1];

    /* Optional. Checks what the ranges cannot. */
    bool (*check)(const double *options);

    /* Bits for the states that these options need. Without it, they need all. */
    unsigned (*needed_states)(const double *options);

    /* Updates one parameter. `states` has NULL for those that are not needed. */
    void (*update)(wk_optimizer *optimizer, const param_slot *slot, wk_tensor *grad,
                   wk_tensor *const *states);
    bool update_may_fail;

    /* In place of those two: updates all parameters, once the first gradients are there. */
    void (*update_together)(step_run *run);
} optimizer_kind;

typedef LIST_OF(wk_tensor *) kept_tensors;

/* A loaded state has the rates that its schedules had reached. A schedule that is made afterwards
 * sets those of its step 0, and takes that back if it turns out to be resumed too. */
typedef struct resumption {
    uint64_t id;        /* 0 unless such a state was loaded, and no schedule has stepped since */
    size_t group_count; /* those that have their loaded values noted */
    int start_count;    /* the schedules whose step 0 is in force */
    int setting_count;  /* those of them that set the rates */
    double factor;      /* by which the others multiplied them */
} resumption;

/* A device leaves out the updates that follow a bad value, and the host hears of that later. So
 * each step also counts itself on the device, and those that did not are taken off the parameters'.
 */
typedef struct step_tally {
    wk_tensor *taken; /* an int64 on the device, or NULL */
    int64_t queued;
    int64_t faults; /* how many the device had had when the two last agreed */
} step_tally;

struct wk_optimizer {
    const optimizer_kind *kind;
    void *kind_owner; /* a reference to whatever holds a kind that is not static */
    double defaults[MAX_OPTIONS];
    LIST_OF(param_group) groups;
    LIST_OF(param_slot) slots;
    kept_tensors history; /* the state of `update_together` */
    hook_list exchange_hooks, pre_hooks, commit_hooks, post_hooks;
    bool updating;
    resumption resumed;
    LIST_OF(step_tally) tallies; /* one for each device but the CPU */
    bool lacks_rates; /* a schedule's position was loaded, and the rates that go with it were not */
};

/* `options` are in the kind's order. */
wk_optimizer *optimizer_new(const optimizer_kind *kind, wk_tensors parameters,
                            const double *options);

/* The index of an option, or -1 with no error. */
int optimizer_find_option(const wk_optimizer *optimizer, const char *name);

bool optimizer_check_options(const optimizer_kind *kind, const double *options);

/* Whether a group, or with NULL each group, could have `value` for an option. */
bool optimizer_check_value(const wk_optimizer *optimizer, const param_group *group, int option,
                           double value);

/* An error if a step is under way and has passed its pre hooks. */
bool optimizer_check_idle(const wk_optimizer *optimizer);

/* Zeros that lie in memory as the parameter does, in the dtype of its state. */
wk_tensor *optimizer_new_state(const wk_tensor *parameter);

/* `x` if it has that dtype and device, and else a copy that has. */
wk_tensor *following(wk_tensor *x, wk_dtype dtype, wk_device device);

/* Before a step: takes back those that a device left out, and gives each device its tally. */
bool prepare_tallies(wk_optimizer *optimizer);

/* After its updates. */
void tally_step(wk_optimizer *optimizer);

/* Waits for the devices, takes back what they left out, and drops their tallies. */
bool settle_tallies(wk_optimizer *optimizer);

/* Bits for the states that a slot needs with its group's present options. */
unsigned slot_needed_states(const wk_optimizer *optimizer, const param_slot *slot);

/* The scaler that is attached, or NULL. */
struct wk_grad_scaler *optimizer_scaler(const wk_optimizer *optimizer);

/* Returns the factor for a loss whose gradients the next steps are to unscale. */
float scaler_begin_round(struct wk_grad_scaler *scaler);

/* The gradient of a slot's parameter, or NULL. It takes no reference. */
wk_tensor *slot_grad(const param_slot *slot);

/* Adds the sums of wk_sum_grad to the gradients, and forgets them. */
void optimizer_end_sums(wk_optimizer *optimizer);

bool kept_tensors_add(kept_tensors *list, wk_tensor *x);
void kept_tensors_free(kept_tensors *list);

struct step_run {
    wk_optimizer *optimizer;
    wk_closure closure;
    void *user;
    double loss; /* of the last evaluation */
    bool skipped;
};

/* Calls the closure, if any, and makes the gradients final. False if the step fails or is skipped.
 */
bool step_evaluate(step_run *run);

#endif
