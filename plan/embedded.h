/* A wk_plan as a part of something else, which sees to the ports that its callers don't. */
#ifndef PLAN_EMBEDDED_H
#define PLAN_EMBEDDED_H

#include <wick/plan.h>

#include "plan/runner.h"

/* A plan that takes the first `input_count` inputs of a program, and gives its first `output_count`
 * outputs, but for the states. It has no source, so it can only be run and given sizes. */
wk_plan *plan_around(plan_runner *runner, int input_count, int output_count);

/* The address of each port. Those of the others must be set before a run. */
void **plan_addresses(wk_plan *plan);

#endif
