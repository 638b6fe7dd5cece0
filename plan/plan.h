/* What a wk_plan holds: its source, and a runner of the program that the present weights gave. */
#ifndef PLAN_PLAN_H
#define PLAN_PLAN_H

#include <wick/plan.h>

#include "plan/plan_source.h"
#include "plan/runner.h"

struct wk_plan {
    const plan_source *source;
    plan_runner *runner;
    _Atomic unsigned users;  /* the sum of the uses under way */
    int64_t sizes[MAX_AXES]; /* of the axes, for wk_plan_run */

    /* The ports that the caller sees, which are those of no state: the inputs, then the outputs. */
    int input_count, output_count;
    int *open_ports;
    void **addresses; /* by port */

    const wk_tensor **new_states; /* by state: what wk_plan_set_state has checked so far */
};

/* Any number of threads may read a plan while one runs it. A refresh needs it alone. */
typedef enum plan_use {
    RUNNING = 1,
    REFRESHING = 2,
    READING = 4
} plan_use;

/* It fails if another thread has a use that conflicts. Otherwise leave_plan must follow. */
bool enter_plan(const wk_plan *plan, plan_use use);
void leave_plan(const wk_plan *plan, plan_use use);

bool check_untraced(void);

static inline const plan_port *open_port(const wk_plan *plan, int index)
{
    return &plan->runner->program->ports[plan->open_ports[index]];
}

static inline const wk_tensor *state_tensor(const plan_runner *runner, int state)
{
    return runner_port(runner, runner->program->states[state].input);
}

#endif
