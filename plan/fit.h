/* Fitting a step to the present layouts of its inputs, for a run or for a measurement. */
#ifndef PLAN_FIT_H
#define PLAN_FIT_H

#include "plan/runner.h"

/* Gives a value a layout, in the order that the program demands of it, and in its own memory unless
 * it is a view. It changes `described`. */
void set_layout(plan_runner *runner, const plan_value *value, wk_tensor *described);

/* The same for a value that is row-major or has its strides. */
void set_shape(plan_runner *runner, const plan_value *value, wk_dims shape);

/* Brings a step's dynamic attributes up to date, and returns whether it has to be fitted anew. */
bool needs_fitting(plan_runner *runner, size_t index);

/* The two halves of fitting an op. The second needs its kernel, and leaves out the memory. */
bool describe_results(plan_runner *runner, size_t index);
void prepare_call(const plan_step *step, op_call *call);

/* The bytes of scratch memory that a prepared call needs. */
size_t scratch_bytes(const op_call *call);

/* Gives it that memory, which starts with the packed weights unless the step has its own. */
void give_scratch(const plan_step *step, op_call *call, char *scratch);

/* Computes a call of a device's program whose tensors are on the host. It allocates. */
void compute_on_host(op_call call);

/* What the steps that are no ops do to layouts. The first has its attributes up to date. */
bool describe_new_stack(plan_runner *runner, size_t index);
bool describe_stack(plan_runner *runner, const plan_step *step);
bool check_demand(const op_call *call);

static inline void point_at_memory(wk_tensor *x)
{
    x->data = x->storage->data ? x->storage->data + x->offset * element_size(x) : NULL;
}

static inline size_t dense_bytes(const wk_tensor *x)
{
    return (size_t)(x->numel * element_size(x));
}

/* What kernels and messages read from their thread while a program's steps run. */
typedef struct step_context {
    location base;
    const char *module_path;
    int workers;
    bool blas_forbidden;
    const char *api_name;
    location *location;
} step_context;

/* Between these, `context` has what the thread had before. */
void enter_program(const plan_program *program, step_context *context);
void leave_program(const step_context *context);

static inline void enter_step(const plan_step *step)
{
    ((step_context *)this_thread.location)->module_path = step->module_path;
    this_thread.api_name = step->call.op->name;
}

#endif
