/* What a plan's options say of its inputs and outputs: their names, the bounds of their axes, and
 * which outputs feed which inputs. */
#ifndef PLAN_SIGNATURE_H
#define PLAN_SIGNATURE_H

#include <wick/plan.h>

#include "plan/program.h"

/* All that it points to lies in one arena. */
typedef struct plan_signature {
    const char **names; /* of the inputs, then of the outputs */
    axis_set axes;
    plan_state *states;
    int state_count;
} plan_signature;

/* Of the option max_data_size. */
bool check_data_bound(int64_t bound);

/* Before the trace. `inputs` and `bounds` are as in wk_plan_opts, and `own` is the module's
 * signature. Each may be NULL. */
bool read_input_signature(arena *memory, plan_signature *signature, wk_tensors examples,
                          const char *inputs, const char *own, const char *bounds);

/* The error for a name that none of a plan's axes has. It is false. */
bool fail_for_axis(const char *name, const dynamic_axis *axes, int count);

/* After it: names the outputs, and pairs the states, whose first values are the examples'. */
bool read_state_signature(arena *memory, plan_signature *signature, const wk_trace *trace,
                          wk_tensors examples, const wk_plan_opts *options);

#endif
