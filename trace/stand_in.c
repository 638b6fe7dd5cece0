#include "trace/stand_in.h"

#include "autograd/tape.h"
#include "libtensor/base/object.h"
#include "libtensor/base/scope.h"
#include "libtensor/ops/dynamic.h"
#include "libtensor/tensor/view_origin.h"
#include "trace/recording.h"

const struct wk_export_opts *stand_in_target(void)
{
    const recorder *tracer = current_recorder();
    return tracer && !tracer->is_trying ? tracer->subject->stand_ins_for : NULL;
}

arena *trace_memory(void)
{
    return current_recorder()->trace->memory;
}

const trace_value *traced_value(const wk_tensor *x)
{
    view_refresh(x);
    return failed() ? NULL : value_of(current_recorder(), x);
}

static void supersede(const stand_in *self)
{
    const wk_trace *trace = current_recorder()->trace;
    for (size_t i = self->first_in_log; i < trace->log.count; i++)
        trace->log.items[i]->is_superseded = true;
}

/* Extents that rest on a demand would be wrong in a file that does not check it. */
static bool makes_demands(const stand_in *self)
{
    const wk_trace *trace = current_recorder()->trace;
    for (size_t i = self->first_in_log; i < trace->log.count; i++) {
        if (trace->log.items[i]->op == &require_op)
            return true;
    }
    return false;
}

static bool try_traced(const stand_in *self)
{
    recorder *tracer = current_recorder();
    for (int i = 0; i < self->call.input_count; i++) {
        if (find_value(tracer, self->call.inputs[i])->value.opaque)
            return false;
    }
    errors_mute();
    tracer->is_trying = true;
    self->run(self->user);
    tracer->is_trying = false;
    bool succeeded = !failed() && !makes_demands(self);
    errors_unmute(wk_error() != WK_ERROR_MEMORY);
    return succeeded;
}

bool run_stand_in(stand_in *self)
{
    recorder *tracer = current_recorder();
    self->first_in_log = tracer->trace->log.count;
    self->was_traced = try_traced(self);
    if (self->was_traced || failed())
        return !failed();
    supersede(self);
    for (int i = 0; i < self->call.output_count; i++)
        self->call.outputs[i] = NULL;
    this_thread.tracer = NULL;
    self->run(self->user);
    this_thread.tracer = &tracer->callbacks;
    return !failed();
}

static bool is_size_arithmetic(const stand_in *self)
{
    const wk_tensor *y = self->call.output_count == 1 ? self->call.outputs[0] : NULL;
    if (!self->was_traced || !y || y->dtype != WK_INT64 || y->numel > MOST_ELEMENTS)
        return false;
    const recorded_value *result = find_value(current_recorder(), y);
    return !result || result->elements || !is_variable(&result->value);
}

static void note_superseded(const formula *leaf, void *found)
{
    const trace_node *producer = ((const trace_value *)leaf->source)->producer;
    *(bool *)found |= producer && producer->is_superseded;
}

/* The extents of `old`, but for those that only superseded nodes can tell. */
static extents lasting_extents(const trace_value *old, size_causes *causes)
{
    extents sizes = old->sizes;
    for (int d = 0; d < sizes.count; d++) {
        bool is_lost = false;
        this_thread.formulas->visit++;
        visit_leaves(sizes.items[d], note_superseded, &is_lost);
        if (is_lost) {
            *causes = joined_causes(*causes, causes_of(sizes.items[d]));
            sizes.items[d].formula = UNKNOWN_FORMULA;
        }
    }
    return sizes;
}

static extents unknown_extents(const wk_tensor *x)
{
    extents sizes = fixed_extents(shape_of(x));
    for (int d = 0; d < sizes.count; d++)
        sizes.items[d].formula = UNKNOWN_FORMULA;
    return sizes;
}

/* The same elements and history, as another value. The old tensor may be an input. */
static wk_tensor *renewed(const wk_tensor *old)
{
    wk_tensor *x = tensor_alias(old);
    if (x)
        x->serial = next_serial();
    return x && (!old->requires_grad || connect_to(x, edge_of(old))) ? x : NULL;
}

static void refuse_gradient(backward_call *call)
{
    (void)call;
    record_error(WK_ERROR_TRACE, "a gradient is needed through an imported node that a trace "
                                 "cannot follow; pass its inputs or results through wk_detach");
}

void forbid_gradient(wk_tensor *x, wk_tensor *unobserved)
{
    static const op_def op = {.name = "an imported node"};
    static const rule none = {&op, .backward = refuse_gradient};
    op_call call = {&op, NULL, &unobserved, &x, 1, .output_count = 1};
    tape_node *node = !failed() && unobserved->requires_grad ? new_tape_node(&none, &call) : NULL;
    if (node)
        connect_outputs(node, &call);
    release(node);
}

trace_node *record_stand_in(stand_in *self)
{
    if (is_size_arithmetic(self))
        return NULL;
    supersede(self);
    recorder *tracer = current_recorder();
    const op_call *call = &self->call;
    trace_value **olds =
        arena_allocate(trace_memory(), (size_t)call->output_count, sizeof(trace_value *));
    extents *sizes = scope_allocate((size_t)call->output_count, sizeof *sizes);
    size_causes causes = {.data = !self->was_traced};
    for (int i = 0; i < call->output_count && !failed(); i++) {
        wk_tensor *y = call->outputs[i];
        if (!y)
            continue;
        olds[i] = self->was_traced ? value_of(tracer, y) : NULL;
        sizes[i] = olds[i] ? lasting_extents(olds[i], &causes) : unknown_extents(y);
        call->outputs[i] = renewed(y);
        if (!self->was_traced)
            forbid_gradient(call->outputs[i], y);
    }
    trace_node *node = failed() ? NULL : start_node(tracer, call);
    if (!node)
        return NULL;
    node->stands_for = olds;
    if (!self->was_traced)
        forbid_body_gradient(tracer, "has an imported node that a trace cannot follow");
    finish_node(tracer, node, call, sizes, causes);
    for (int i = 0; i < call->output_count && !failed(); i++) {
        trace_value *output = node->outputs[i];
        if (!output)
            continue;
        output->from_input = !olds[i] || olds[i]->from_input;
        if (olds[i])
            output->causes = joined_causes(olds[i]->causes, causes_of_all(output->sizes));
    }
    return failed() ? NULL : node;
}
