/* Finding the memory that a program needs, by fitting its steps to hollow tensors. */
#ifndef PLAN_MEASURER_H
#define PLAN_MEASURER_H

#include "plan/runner.h"

typedef struct measurer {
    plan_program *program;
    plan_runner *runner;
    plan_value *shared_scratch; /* of the steps whose sizes vary */
    map packings;               /* by the address of the first weight: its latest packed form */
    char *slab;                 /* where the next constant goes */
    size_t slab_room, kept_size;
    /* Of the last measurement. */
    bool grew;         /* it raised a size */
    uint64_t branches; /* a hash of those that the sizes chose */
    double total;      /* of the elements of the values that vary */
} measurer;

/* Its runner belongs to the current scope. It must be ended, also after a failure. */
bool start_measuring(measurer *self, plan_program *program);
void end_measuring(measurer *self);

/* Raises the sizes of the program's values to what a run needs. `sizes` has those of the axes, and
 * then the guesses. It is false, with an error, if the model rejects them. */
bool measure_at(measurer *self, const int64_t *sizes);

/* Whether such an error says only that, so that other sizes can be tried. */
static inline bool is_rejection(wk_status error)
{
    return error != WK_ERROR_MEMORY && error != WK_ERROR_TRACE;
}

bool fail_for_no_bound(const plan_guess *guess);

/* survey.c: measures at enough sizes to cover all within the bounds. */
bool survey_sizes(measurer *gauge);

/* weights.c: gives a prepared step its packed weights, if they are constant and it has none yet. */
bool can_pack_once(const plan_step *step);
void pack_once(measurer *self, plan_step *step, op_call call);

/* host_steps.c: settles where the steps and constants of a device's program are, once measured. */
bool choose_host_steps(plan_program *program);

/* weights.c: copies the constants whose elements some step reads into the program. */
void keep_constants(measurer *self);

/* placement.c: lays out the block of a program that has been measured. */
bool place_values(plan_program *program, const plan_runner *measured);

#endif
