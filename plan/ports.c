/* The values that a program takes and gives, and where its states lie between runs. */
#include "plan/steps.h"

static size_t bytes_of(wk_dtype dtype, wk_dims shape)
{
    wk_tensor largest;
    return tensor_describe_in(&largest, dtype, shape.items, shape.count)
               ? (size_t)(largest.numel * element_size(&largest))
               : 0;
}

static const int64_t *keep_strides(const step_builder *self, const wk_tensor *x)
{
    return x ? arena_copy(self->program->memory, x->strides, (size_t)x->rank, sizeof *x->strides)
             : NULL;
}

static void make_port(const step_builder *self, plan_value *value, int index)
{
    if (!value)
        return;
    const wk_tensor *layout = self->request->layouts ? self->request->layouts[index] : NULL;
    self->program->ports[index].value = value;
    self->program->ports[index].has_room = self->program->device && !layout;
    value->kind = IN_PORT;
    value->port = index;
    value->strides = keep_strides(self, layout);
    value->is_row_major = !value->strides;
}

static void describe_input(const step_builder *self, plan_port *port, const trace_value *input)
{
    port->example = port->least = port->most = input->shape;
    for (int d = 0; d < input->sizes.count; d++) {
        uint64_t axes = causes_of(input->sizes.items[d]).axes;
        port->axes[d] = axes ? __builtin_ctzll(axes) : FIXED_AXIS;
        if (!axes)
            continue;
        port->least.items[d] = self->program->axes[port->axes[d]].low;
        port->most.items[d] = self->program->axes[port->axes[d]].high;
    }
    port->size = bytes_of(input->dtype, port->most);

    const char *const *names = self->request->names;
    port->name = names && names[input->index]
                     ? arena_format(self->program->memory, "%s", names[input->index])
                     : "input";
}

/* Such a state has the strides of its largest shape, so that what it holds can stay where it is. */
static void let_grow_in_place(step_builder *self, const plan_port *port, const trace_value *next)
{
    wk_tensor largest;
    plan_value *grown = self->values[next->index] = new_plan_value(self, next);
    if (!grown || !tensor_describe_in(&largest, grown->dtype, port->most.items, port->most.count))
        return;
    grown->strides = port->value->strides = keep_strides(self, &largest);
    port->value->is_row_major = false;
    grown->parent = port->value;
    grown->feeds = port;
}

void add_input_ports(step_builder *self, const wk_trace *trace)
{
    plan_program *program = self->program;
    program->input_count = trace->input_count;
    program->port_count = trace->input_count + (int)trace->outputs.count;
    program->ports =
        arena_allocate(program->memory, (size_t)program->port_count, sizeof(plan_port));
    if (!program->ports)
        return;
    for (int i = 0; i < program->port_count; i++)
        program->ports[i].state = NO_STATE;
    for (int i = 0; i < trace->input_count && !failed(); i++) {
        plan_value *input = self->values[i] = new_plan_value(self, trace->values.items[i]);
        make_port(self, input, i);
        describe_input(self, &program->ports[i], trace->values.items[i]);
        if (!input)
            return;
        input->varies = input->dynamic_dims != 0;
        input->shape = program->ports[i].most;
        input->size = program->ports[i].size;
    }
    for (int i = 0; i < program->state_count && !failed(); i++) {
        plan_state state = program->states[i];
        const trace_value *next = trace->outputs.items[state.output];
        program->ports[state.input].state = i;
        program->ports[trace->input_count + state.output].state = i;
        if (only_grows(trace->values.items[state.input], next))
            let_grow_in_place(self, &program->ports[state.input], next);
    }
}

void add_output_ports(step_builder *self, const wk_trace *trace)
{
    plan_program *program = self->program;
    for (int i = trace->input_count; i < program->port_count && !failed(); i++) {
        const trace_value *output = trace->outputs.items[i - trace->input_count];
        plan_value *result = planned_value(self, output);
        plan_port *port = &program->ports[i];
        const plan_port *fed =
            port->state == NO_STATE ? NULL : &program->ports[program->states[port->state].input];
        if (result && fed && (result == fed->value || result->feeds == fed)) {
            port->value = result;
            continue;
        }
        make_port(self, new_plan_value(self, output), i);
        plan_step *copy = add_copy(self, port->value, result);
        if (!copy)
            return;
        copy->kind = STEP_OUTPUT;
        port->value->feeds = fed;
    }
}
