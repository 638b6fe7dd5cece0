/* The steps of branches and loops. What differs from branch to branch, or lasts from trip to trip,
 * is copied into a value of its own. */
#include "libtensor/base/scope.h"
#include "libtensor/ops/view.h"
#include "plan/size_code.h"
#include "plan/steps.h"
#include "trace/control/constructs.h"

static const op_def stack_item_op = {.name = "stack"};

/* It is row-major, so that its layout varies only with its sizes. */
static plan_value *new_variable(step_builder *self, const trace_value *model)
{
    plan_value *variable = new_plan_value(self, model);
    if (variable) {
        variable->is_row_major = true;
        variable->varies = variable->dynamic_dims != 0;
    }
    return variable;
}

static void assign(step_builder *self, plan_value *variable, plan_value *source)
{
    if (variable && variable != source && add_copy(self, variable, source))
        variable->varies = variable->dynamic_dims != 0;
}

static void add_body(step_builder *self, const trace_body *body)
{
    const char *module_path = self->module_path;
    add_nodes(self, body->nodes, (size_t)body->node_count);
    self->module_path = module_path;
}

static plan_step *step_at(const step_builder *self, size_t index)
{
    return &self->program->steps.items[index];
}

/* Only a branch whose results have other shapes than the example's is surely not the one taken. */
static bool may_have_been_taken(const trace_node *node, const trace_body *branch)
{
    for (int i = 0; i < node->output_count; i++) {
        if (node->outputs[i] && !dims_equal(node->outputs[i]->shape, branch->outputs[i]->shape))
            return false;
    }
    return true;
}

static void add_branches(step_builder *self, const trace_node *node)
{
    size_t head = self->program->steps.count;
    add_step(self, STEP_BRANCH, (op_call){node->op, .input_count = 1},
             OPERANDS(planned_value(self, node->inputs[0])));
    for (int i = 0; i < node->output_count; i++)
        self->values[node->outputs[i]->index] = new_variable(self, node->outputs[i]);
    for (int branch = 0; branch < COUNT_OF(node->bodies) && !failed(); branch++) {
        const trace_body *body = node->bodies[branch];
        step_at(self, head)->second_body = self->program->steps.count;
        add_body(self, body);
        for (int i = 0; i < node->output_count; i++)
            assign(self, self->values[node->outputs[i]->index],
                   planned_value(self, body->outputs[i]));
    }
    if (failed())
        return;
    step_at(self, head)->next = self->program->steps.count;
    step_at(self, head)->guess = add_guess(
        self, (plan_guess){!may_have_been_taken(node, node->bodies[0]), 1, .subject = ""});
}

/* With no trip, a size that only the body could tell is the example's. */
static void add_new_stack(step_builder *self, const trace_value *stack)
{
    expand_attrs attrs = {stack->sizes};
    attrs.shape.items[0] = fixed_extent(0);
    for (int d = 1; d < attrs.shape.count; d++) {
        const formula *size = formula_of(attrs.shape.items[d]);
        if (size && size->source == stack)
            attrs.shape.items[d].formula = 0;
    }
    plan_value *variable = self->values[stack->index] = new_variable(self, stack);
    if (add_step(self, STEP_NEW_STACK, (op_call){&expand_op, &attrs, .output_count = 1}, &variable))
        variable->varies = true;
}

static void add_item(step_builder *self, const trace_value *item, plan_value *sequence)
{
    plan_value *view = self->values[item->index] = new_plan_value(self, item);
    op_call call = {&select_op, &(select_attrs){0}, .input_count = 1, .output_count = 1};
    plan_step *step = add_step(self, STEP_OP, call, OPERANDS(sequence, view));
    if (!step)
        return;
    step->sizes = trip_code(self->program->memory);
    self->program->most_slots =
        (int)max_int64(self->program->most_slots, step->sizes ? step->sizes->count : 0);
    view->parent = sequence;
    view->varies = true;
}

static bool lies_in_any(const plan_value *value, plan_value *const *variables, int count)
{
    for (; value; value = value->parent) {
        for (int i = 0; i < count; i++) {
            if (value == variables[i])
                return true;
        }
    }
    return false;
}

/* All variables change at once, so a result that lies in one of them is copied out first. */
static void assign_all(step_builder *self, plan_value *const *variables,
                       trace_value *const *results, int count)
{
    plan_value **sources = scope_allocate((size_t)count, sizeof(plan_value *));
    for (int i = 0; sources && i < count; i++) {
        sources[i] = planned_value(self, results[i]);
        if (sources[i] == variables[i] || !lies_in_any(sources[i], variables, count))
            continue;
        plan_value *copy = new_variable(self, results[i]);
        assign(self, copy, sources[i]);
        sources[i] = copy;
    }
    for (int i = 0; sources && i < count; i++)
        assign(self, variables[i], sources[i]);
}

/* A loop's variables are its condition and its state. A scan has no condition. */
static void add_loop_head(step_builder *self, const trace_node *node, plan_value *const *variables)
{
    const loop_attrs *attrs = node->attrs;
    op_call call = {node->op, attrs, .input_count = 1};
    self->program->follows_data = true;
    if (node->op == &scan_op) {
        add_step(self, STEP_SCAN, call,
                 OPERANDS(planned_value(self, node->inputs[attrs->state_count])));
        return;
    }
    call.input_count += attrs->state_count;
    plan_step *head = add_step(self, STEP_LOOP, call, variables);
    int64_t most = is_fixed(attrs->most_trips) ? attrs->most_trips.concrete : INT64_MAX;
    if (head)
        head->guess = add_open_guess(self, attrs->example_trips, most, node);
}

static void add_loop(step_builder *self, const trace_node *node)
{
    const loop_attrs *attrs = node->attrs;
    const trace_body *body = node->bodies[0];
    int first = first_state_of(node->op), count = first + attrs->state_count;
    plan_value **variables = scope_allocate((size_t)count, sizeof(plan_value *));
    for (int i = 0; variables && i < count; i++) {
        variables[i] = new_variable(self, i < first ? node->inputs[i] : body->inputs[i - first]);
        assign(self, variables[i], planned_value(self, node->inputs[i]));
        if (variables[i])
            variables[i]->follows_sizes_alone = false;
        if (i >= first)
            self->values[body->inputs[i - first]->index] =
                self->values[node->outputs[i - first]->index] = variables[i];
    }
    for (int i = attrs->state_count; i < node->output_count; i++)
        add_new_stack(self, node->outputs[i]);
    if (!variables || failed())
        return;
    size_t head = self->program->steps.count;
    add_loop_head(self, node, variables);
    for (int i = attrs->state_count; i < body->input_count; i++)
        add_item(self, body->inputs[i], planned_value(self, node->inputs[i]));
    add_body(self, body);
    for (int i = attrs->state_count; i < node->output_count; i++)
        add_step(self, STEP_STACK, (op_call){&stack_item_op, .input_count = 1, .output_count = 1},
                 OPERANDS(planned_value(self, body->outputs[first + i]),
                          self->values[node->outputs[i]->index]));
    assign_all(self, variables, body->outputs, count);
    if (!failed())
        step_at(self, head)->next = self->program->steps.count;
}

void add_construct(step_builder *self, const trace_node *node)
{
    (node->op == &cond_op ? add_branches : add_loop)(self, node);
}
