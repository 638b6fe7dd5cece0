/* What a runner does differently on a device. Its steps are recorded once they have their sizes.
 * And since it does not wait to hear whether a run has met a bad value, the device itself decides
 * whether the state moves on. */
#ifndef PLAN_DEVICE_RUN_H
#define PLAN_DEVICE_RUN_H

#include "plan/runner.h"

/* Sets the runner's `on_device`, once its values are bound. */
bool add_device_part(plan_runner *runner);

/* What runner_run does once the ports are bound. */
void queue_steps(plan_runner *runner);

/* Runs a step that has been fitted. */
void queue_step(const plan_runner *runner, const op_call *call);

/* The parts of runner_finish for a run that has not failed so far, and for one that has. */
void queue_next_state(plan_runner *runner);
void undo_on_device(plan_runner *runner);

/* Follows a change of a state from outside. */
void store_state_shape(plan_runner *runner, int state);

/* If a run has failed on the device, gives the states the shapes that they had before it. */
bool recover_state_shapes(plan_runner *runner);

/* Waits for that to be known, if a state's shape can change at all. It serves the CPU too. */
bool await_state_shapes(plan_runner *runner);

#endif
