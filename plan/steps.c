#include "plan/steps.h"

#include "libtensor/base/scope.h"
#include "libtensor/ops/copy.h"
#include "libtensor/ops/dynamic.h"
#include "libtensor/ops/elementwise.h"
#include "libtensor/ops/index.h"
#include "libtensor/ops/view.h"
#include "plan/size_code.h"

enum {
    LARGEST_OPEN_GUESS = 1 << 19
};

static plan_value *add_value(step_builder *self, plan_value value)
{
    value.index = self->program->values.count;
    plan_value *added = arena_copy(self->program->memory, &value, 1, sizeof value);
    return added && LIST_PUSH(&self->program->values, added) ? added : NULL;
}

plan_value *new_plan_value(step_builder *self, const trace_value *model)
{
    plan_value value = {.dtype = model->dtype,
                        .follows_sizes_alone = !model->from_input && !model->causes.data};
    for (int d = 0; d < model->sizes.count; d++)
        value.dynamic_dims |= (unsigned)!is_fixed(model->sizes.items[d]) << d;
    return add_value(self, value);
}

static plan_value *add_constant(step_builder *self, const wk_tensor *x)
{
    return add_value(self, (plan_value){.dtype = x->dtype,
                                        .shape = shape_of(x),
                                        .kind = IN_PROGRAM,
                                        .data = x->storage->data,
                                        .strides = arena_copy(self->program->memory, x->strides,
                                                              (size_t)x->rank, sizeof *x->strides),
                                        .first_element = x->offset,
                                        .borrowed = x});
}

plan_value *planned_value(step_builder *self, const trace_value *value)
{
    if (!value)
        return NULL;
    plan_value **known = &self->values[value->index];
    if (!*known && value->constant)
        *known = add_constant(self, value->constant);
    return *known;
}

int add_guess(step_builder *self, plan_guess guess)
{
    self->program->follows_data = true;
    return LIST_PUSH(&self->program->guesses, guess) ? (int)self->program->guesses.count - 1 : 0;
}

int add_open_guess(step_builder *self, int64_t example, int64_t most, const trace_node *origin)
{
    int64_t stated = self->request->data_bound;
    const char *subject =
        arena_format(self->program->memory, "%s", origin ? node_description(origin) : "an input");
    return add_guess(self,
                     (plan_guess){example, min_int64(most, stated ? stated : LARGEST_OPEN_GUESS),
                                  false, !stated && most > LARGEST_OPEN_GUESS, subject});
}

static bool follows_varying_value(const plan_step *step)
{
    for (int i = 0; i < step->call.input_count; i++) {
        if (step->operands[i] && step->operands[i]->varies)
            return true;
    }
    return step->sizes || step->call.op->flags & OP_SHAPE_FROM_DATA;
}

static plan_step new_step(step_builder *self, step_kind kind, op_call call,
                          plan_value *const *operands, const varying_attr *reals)
{
    arena *memory = self->program->memory;
    plan_step step = {kind, call, .module_path = self->module_path, .guess = NO_GUESS};
    step.call.device = self->program->device;
    step.call.attrs = arena_copy(memory, call.attrs, 1, call.op->attrs_size);
    step.operands =
        arena_copy(memory, operands, (size_t)step_operand_count(&step), sizeof(plan_value *));
    if (!failed())
        compile_sizes(self, &step, reals);
    if (failed())
        return step;
    step.call.sizes_vary = follows_varying_value(&step);
    for (int i = 0; i < call.output_count; i++) {
        if (step_output(&step, i) != step.operands[0] || call.input_count == 0)
            step_output(&step, i)->varies |= step.call.sizes_vary;
    }
    return step;
}

static plan_step *append_step(step_builder *self, plan_step step)
{
    plan_program *program = self->program;
    step.next = program->steps.count + 1;
    if (failed() || !LIST_PUSH(&program->steps, step))
        return NULL;
    program->most_outputs = (int)max_int64(program->most_outputs, step.call.output_count);
    program->most_slots = (int)max_int64(program->most_slots, step.sizes ? step.sizes->count : 0);
    return &program->steps.items[program->steps.count - 1];
}

plan_step *add_step(step_builder *self, step_kind kind, op_call call, plan_value *const *operands)
{
    return failed() ? NULL : append_step(self, new_step(self, kind, call, operands, NULL));
}

static op_call call_of(const op_def *op, const void *attrs, int input_count)
{
    return (op_call){op, attrs, .input_count = input_count, .output_count = 1};
}

plan_step *add_copy(step_builder *self, plan_value *to, plan_value *from)
{
    return to ? add_step(self, STEP_OP, call_of(&convert_op, &(convert_attrs){to->dtype}, 1),
                         OPERANDS(from, to))
              : NULL;
}

static plan_value *add_op(step_builder *self, op_call call, plan_value *x, plan_value *index)
{
    plan_value *result =
        add_value(self, (plan_value){.dtype = x->dtype, .parent = call.op->write_back ? x : NULL});
    add_step(self, STEP_OP, call, index ? OPERANDS(x, index, result) : OPERANDS(x, result));
    return result;
}

static plan_value *add_clone(step_builder *self, plan_value *x)
{
    return x ? add_op(self, call_of(&convert_op, &(convert_attrs){x->dtype}, 1), x, NULL) : NULL;
}

/* Saves what a write to the state is about to replace. A bad index already fails here. */
static void prepare_undoing(step_builder *self, const trace_node *node, plan_value *const *operands)
{
    plan_value *target = operands[0], *index = NULL, *saved;
    op_call undo = call_of(node->op, node->attrs, node->input_count);
    index_attrs plain;
    if (node->op == &slice_scatter_op) {
        saved = add_clone(self, add_op(self, call_of(&slice_op, node->attrs, 1), target, NULL));
    } else {
        plain = (index_attrs){.dim = ((const index_attrs *)node->attrs)->dim};
        undo.attrs = &plain;
        index = add_clone(self, operands[1]);
        const op_def *reader = node->op == &scatter_op ? &gather_op : &index_select_op;
        saved = index ? add_op(self, call_of(reader, &plain, 2), target, index) : NULL;
    }
    if (failed())
        return;
    plan_step step = new_step(
        self, STEP_OP, undo,
        index ? OPERANDS(target, index, saved, target) : OPERANDS(target, saved, target), NULL);
    step.undoes = self->program->steps.count;
    (void)LIST_PUSH(&self->undoings, step);
}

/* An output that a pass has dropped still needs room. */
static plan_value *add_result(step_builder *self, const trace_node *node, int index)
{
    const trace_value *output = node->outputs[index];
    if (!output)
        return add_value(self, (plan_value){0});
    plan_value **result = &self->values[output->index];
    const trace_value *target = self->makings[output->index].in_place_of;
    if (!*result)
        *result = target ? planned_value(self, target) : new_plan_value(self, output);
    if (*result && !target && node->op->write_back)
        (*result)->parent = planned_value(self, node->inputs[0]);
    return *result;
}

/* The memory of a nonzero has a bound of its own. */
static int guess_result_size(step_builder *self, const trace_node *node)
{
    int64_t example = node->outputs[0]->shape.items[0];
    if (node->op == &nonzero_op)
        return add_guess(self, (plan_guess){example, INT32_MAX, .subject = ""});
    return add_open_guess(self, example, INT64_MAX, node);
}

/* Only an elementwise op can give its result an input's order at whatever sizes come. And on a
 * device, only there is each element read by the very thread that writes it. */
static unsigned spare_inputs_of(const trace_node *node, const op_call *call)
{
    unsigned allowed = call->sizes_vary || call->device ? 0 : node->op->spent_inputs, spare = 0;
    if (node->op->infer == infer_elementwise)
        allowed = ~0U;
    for (int i = 0; node->outputs[0] && i < node->input_count && i < 32; i++)
        spare |= (unsigned)(node->inputs[i] && same_sizes(node->inputs[i], node->outputs[0])) << i;
    return spare & allowed;
}

static void add_op_node(step_builder *self, const trace_node *node)
{
    plan_value **operands = scope_allocate((size_t)node->input_count + (size_t)node->output_count,
                                           sizeof(plan_value *));
    for (int i = 0; operands && i < node->input_count; i++)
        operands[i] = planned_value(self, node->inputs[i]);
    for (int i = 0; operands && i < node->output_count; i++)
        operands[node->input_count + i] = add_result(self, node, i);
    making how = node->outputs[0] ? self->makings[node->outputs[0]->index] : (making){0};
    if (!operands || failed() || how.is_done)
        return;
    if (how.changes_state)
        prepare_undoing(self, node, operands);
    op_call call = {node->op, node->attrs, .input_count = node->input_count,
                    .output_count = node->output_count};
    plan_step step = new_step(self, STEP_OP, call, operands, node->varying_attrs);
    if (failed())
        return;
    if (node->op == &reshape_op) /* values never change, so a copy would do as well */
        ((reshape_attrs *)step.call.attrs)->is_view = surely_gives_view(node);
    if (node->op->flags & OP_SHAPE_FROM_DATA)
        step.guess = guess_result_size(self, node);
    step.spare_inputs = spare_inputs_of(node, &step.call);
    append_step(self, step);
}

static void add_check(step_builder *self, const trace_node *node)
{
    require_attrs attrs = *(const require_attrs *)node->attrs;
    attrs.demand = arena_format(self->program->memory, "%s", attrs.demand);
    add_step(self, STEP_CHECK, (op_call){node->op, .attrs = &attrs}, NULL);
}

void add_nodes(step_builder *self, trace_node *const *nodes, size_t count)
{
    for (size_t i = 0; i < count && !failed(); i++) {
        const trace_node *node = nodes[i];
        self->module_path = arena_format(self->program->memory, "%s", node->module_path);
        if (node->bodies[0])
            add_construct(self, node);
        else if (node->op == &require_op)
            add_check(self, node);
        else if (!node->op->owner)
            add_op_node(self, node);
        else
            record_error(WK_ERROR_TRACE, "the custom op %s has no kernel that a plan could run",
                         node_description(node));
    }
}

bool build_steps(plan_program *program, const wk_trace *trace, const program_request *request)
{
    step_builder self = {program, request, find_writes_in_place(trace, request),
                         .values = scope_allocate(trace->values.count, sizeof(plan_value *))};
    if (!failed())
        add_input_ports(&self, trace);
    add_nodes(&self, trace->nodes.items, trace->nodes.count);
    self.module_path = "";
    if (!failed())
        add_output_ports(&self, trace);
    program->run_count = program->steps.count;
    while (self.undoings.count > 0)
        append_step(&self, self.undoings.items[--self.undoings.count]);
    memory_free(self.undoings.items);
    map_free(&self.guesses);
    return !failed();
}
