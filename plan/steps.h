/* From the nodes of a graph to the steps of its program. */
#ifndef PLAN_STEPS_H
#define PLAN_STEPS_H

#include "plan/writes_in_place.h"

typedef struct step_builder {
    plan_program *program;
    const program_request *request;
    const making *makings;
    plan_value **values;         /* by the index of a graph's value */
    map guesses;                 /* by leaf: one more than its index */
    LIST_OF(plan_step) undoings; /* in the order of their writes */
    const char *module_path;
} step_builder;

/* Gives a program its values, steps, guesses and ports. Its constants still lie in the graph's
 * tensors. */
bool build_steps(plan_program *program, const wk_trace *trace, const program_request *request);

/* For the files that build steps ----------------------------------------------------------------
 */

/* The operands of a step, as one argument. */
#define OPERANDS(...) WK_ARRAY(plan_value *, __VA_ARGS__)

/* A value with the dtype and the sizes of `model`. */
plan_value *new_plan_value(step_builder *self, const trace_value *model);

/* What stands for a value that is a constant or has been made, or NULL for NULL. */
plan_value *planned_value(step_builder *self, const trace_value *value);

/* Appends a step with the op, attributes and counts of `call`. The result is NULL on failure, and
 * valid until the next step is added. */
plan_step *add_step(step_builder *self, step_kind kind, op_call call, plan_value *const *operands);

plan_step *add_copy(step_builder *self, plan_value *to, plan_value *from);
void add_nodes(step_builder *self, trace_node *const *nodes, size_t count);

/* Both return the guess's index. The second is bounded by `most` and by the request, if at all.
 * `origin` may be NULL for an input. */
int add_guess(step_builder *self, plan_guess guess);
int add_open_guess(step_builder *self, int64_t example, int64_t most, const trace_node *origin);

/* step_control.c: the steps of a node that has bodies. */
void add_construct(step_builder *self, const trace_node *node);

/* ports.c: before the graph's nodes are added, and afterwards. */
void add_input_ports(step_builder *self, const wk_trace *trace);
void add_output_ports(step_builder *self, const wk_trace *trace);

#endif
