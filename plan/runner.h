/* A runner is one thread's instance of a program: a block, and calls whose tensors lie in it.
 * On the CPU, nothing here but runner_new allocates. */
#ifndef PLAN_RUNNER_H
#define PLAN_RUNNER_H

#include "plan/program.h"

typedef struct runner_value {
    wk_tensor tensor; /* its `serial` is the runner's clock at the last change of its layout */
    storage own;
} runner_value;

typedef struct runner_step {
    op_call call;
    uint64_t fitted_at; /* the clock when it was last inferred and prepared, or 0 */
    bool gives_view;
} runner_step;

typedef struct loop_trip {
    int64_t place, count; /* of its item in a sequence or stack, and of the items there */
    bool is_first;
} loop_trip;

/* A handle. */
typedef struct plan_runner {
    arena *memory;
    const plan_program *program;
    char *block;
    runner_value *values;
    runner_step *steps;
    LIST_OF(const plan_value *) in_ports;
    void *const *ports; /* as runner_run got them */

    struct device_part *on_device; /* see device_run.h; NULL on the CPU */

    uint64_t clock;
    uint64_t resizes; /* how often an input's shape has changed */
    bool is_settled;  /* all steps fit the inputs' sizes, and nothing else can change a layout */
    size_t progress;  /* the first step of the last run that did not succeed */
    int reading_half; /* of each state */
    loop_trip trip;

    /* Room for fitting a step. */
    wk_tensor *described, **described_outputs;
    int64_t *slots;
    const int64_t *guesses; /* while the program is measured */
} plan_runner;

/* `block` has the program's block_size and DATA_ALIGNMENT, and outlives the runner. With NULL, the
 * runner has its own. The inputs have the example's shapes, and the states their first values. */
plan_runner *runner_new(const plan_program *program, char *block);

static inline wk_tensor *runner_tensor(const plan_runner *runner, const plan_value *value)
{
    return &runner->values[value->index].tensor;
}

/* An input as the next run takes it, or an output as the last gave it. Only a state has data, and a
 * port with a room. */
static inline wk_tensor *runner_port(const plan_runner *runner, int port)
{
    return runner_tensor(runner, runner->program->ports[port].value);
}

/* That an axis can have this size. `input` names where it does, or is NULL. */
bool check_within_bounds(const dynamic_axis *axis, int64_t size, const char *input);

/* An input's shape where the axes have these sizes. */
wk_dims shape_at(const plan_port *input, const int64_t *sizes);

/* That an input can have this dtype and shape. */
bool check_fits_port(const plan_program *program, int input, wk_dtype dtype, wk_dims shape);

/* Gives an input a shape that it can have. */
void runner_resize(plan_runner *runner, int input, wk_dims shape);

/* Gives a state the shape and the values of a tensor that fits it. */
void runner_set_state(plan_runner *runner, int state, const wk_tensor *x);
void runner_reset(plan_runner *runner);

/* `ports` has the address of each input and output of the graph. Those of states are ignored, and
 * those of ports with rooms. */
void runner_run(plan_runner *runner, void *const *ports);

/* Follows each runner_run. It moves on to the next state, or with an error pending, gives the state
 * back what it had. */
void runner_finish(plan_runner *runner);

/* The parts of those two that device_run.c has its say in. The last needs an error to be pending.
 */
void run_all_steps(plan_runner *runner);
void run_undoing_steps(plan_runner *runner);
void undo_writes(plan_runner *runner);

#endif
