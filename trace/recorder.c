#include "trace/recorder.h"

#include <string.h>
#include <wick/device.h>

#include "libtensor/base/scope.h"
#include "libtensor/tensor/generator.h"
#include "libtensor/tensor/view_origin.h"
#include "trace/recording.h"
#include "trace/varying.h"

#define WRITES_THROUGH_POINTER "writes through a pointer to a tensor that it did not make"

/* What is found before an op's kernel, for after it. */
typedef struct started_call {
    trace_node *node;
    const extents *sizes;
    size_causes causes;
    bool may_be_view;
} started_call;

recorded_value *find_value(const recorder *self, const wk_tensor *x)
{
    return map_get(&self->trace->by_serial, x->serial);
}

recorded_value *add_value(recorder *self, const wk_tensor *x)
{
    recorded_value *added = arena_allocate(self->trace->memory, 1, sizeof *added);
    if (!added || !map_put(&self->trace->by_serial, x->serial, added))
        return NULL;
    wk_dims shape = shape_of(x);
    added->value = (trace_value){.body = current_body(self),
                                 .dtype = x->dtype,
                                 .shape = shape,
                                 .sizes = fixed_extents(shape),
                                 .index = -1,
                                 .serial = x->serial};
    added->storage = x->storage;
    added->version = x->storage->version;
    if (!self->trace->device)
        self->trace->device = x->device;
    return added;
}

trace_value *value_of(recorder *self, const wk_tensor *x)
{
    if (!check_unchanged_alias(self, x) || !check_undoubted(self, x))
        return NULL;
    recorded_value *known = find_value(self, x);
    bool host_changed_it = known && known->value.constant && x->storage->host_writable &&
                           !tensors_identical(known->value.constant, x);
    if (host_changed_it && x->serial < self->first_serial) {
        known->value.is_state = true;
        note_side_effect(WRITES_THROUGH_POINTER);
    }
    if (!known || host_changed_it)
        known = capture_constant(self, x);
    if (known && (self->body || known->value.body) && !note_use_in_body(self, &known->value, x))
        return NULL;
    return known ? &known->value : NULL;
}

static const char *current_path(recorder *self)
{
    const char *path = this_thread.location ? this_thread.location->path(this_thread.location) : "";
    if (!self->last_path || strcmp(path, self->last_path) != 0)
        self->last_path = arena_format(self->trace->memory, "%s", path);
    return self->last_path;
}

/* An attribute can come from an earlier trace, through the tape or a view. */
static void forget_foreign_formulas(const trace_node *node)
{
    extent *sizes[MOST_ATTR_EXTENTS];
    for (int i = find_attr_extents(node->op, node->attrs, sizes); i-- > 0;) {
        if (sizes[i]->formula == UNKNOWN_FORMULA)
            record_error(WK_ERROR_TRACE, "%s takes a size that has no formula", node->op->name);
        else if (!formula_of(*sizes[i]))
            sizes[i]->formula = 0;
    }
}

trace_node *start_node(recorder *self, const op_call *call)
{
    arena *memory = self->trace->memory;
    if (call->op->flags & OP_UNOBSERVED && !self->callbacks.runs_fused_ops)
        return fail_null(WK_ERROR_TRACE, "%s cannot be traced", call->op->name);
    arena_retain(memory, call->op->owner);
    trace_node node = {
        .op = call->op,
        .attrs = arena_copy(memory, call->attrs, 1, call->op->attrs_size),
        .inputs = arena_allocate(memory, (size_t)call->input_count, sizeof(trace_value *)),
        .outputs = arena_allocate(memory, (size_t)call->output_count, sizeof(trace_value *)),
        .input_count = call->input_count,
        .output_count = call->output_count,
        .module_path = current_path(self),
        .without_gradient = this_thread.grad_disabled,
        .moment = self->trace->log.count};
    for (int i = 0; i < call->input_count && !failed(); i++)
        node.inputs[i] = call->inputs[i] ? value_of(self, call->inputs[i]) : NULL;
    trace_node *added = failed() ? NULL : arena_copy(memory, &node, 1, sizeof node);
    if (!added)
        return NULL;
    forget_foreign_formulas(added);
    vary_attrs(self, added);
    return failed() ? NULL : added;
}

static void take_causes(trace_value *output, const trace_node *node)
{
    output->from_input = node->op->flags & OP_RANDOM;
    output->causes = joined_causes(causes_of_attrs(node), causes_of_all(output->sizes));
    for (int i = 0; i < node->input_count; i++) {
        if (!node_reads_input(node, i))
            continue;
        output->from_input |= node->inputs[i]->from_input;
        output->causes = joined_causes(output->causes, node->inputs[i]->causes);
    }
    for (int i = 0; i < COUNT_OF(node->bodies) && node->bodies[i]; i++) {
        for (int j = 0; j < node->bodies[i]->output_count; j++) {
            output->from_input |= node->bodies[i]->outputs[j]->from_input;
            output->causes = joined_causes(output->causes, node->bodies[i]->outputs[j]->causes);
        }
    }
}

/* What could be a size or a condition, but has no values since its branch is not taken. Even if it
 * is a constant, only the file can tell which. */
static bool is_unknown_choice(const wk_tensor *x)
{
    return is_speculating() && is_hollow(x) && !is_floating(x->dtype) &&
           x->numel < this_thread.hollow_from;
}

void finish_node(recorder *self, trace_node *node, const op_call *call, const extents *sizes,
                 size_causes causes)
{
    bool is_listed =
        LIST_PUSH(&self->trace->log, node) &&
        (self->body ? add_to_body(self->body, node) : LIST_PUSH(&self->trace->nodes, node));
    for (int i = 0; is_listed && i < node->output_count; i++) {
        recorded_value *added = call->outputs[i] ? add_value(self, call->outputs[i]) : NULL;
        if (!added)
            continue;
        trace_value *output = node->outputs[i] = &added->value;
        output->producer = node;
        for (int d = 0; sizes && d < output->sizes.count; d++) {
            bool is_known = sizes[i].items[d].formula != UNKNOWN_FORMULA;
            output->sizes.items[d] =
                is_known ? sizes[i].items[d] : new_dimension(output, d, causes);
        }
        take_causes(output, node);
        output->from_input |= !is_variable(output) && is_unknown_choice(call->outputs[i]);
        added->layout = layout_of_result(node, output, call->outputs[i]);
    }
}

/* A branch that is not taken must not compute on the inputs, whose values may not suit it. */
static bool skips_kernel(const trace_node *node)
{
    for (int i = 0; is_speculating() && i < node->input_count; i++) {
        if (node_reads_input(node, i) && node->inputs[i]->from_input)
            return true;
    }
    return false;
}

static void before_kernel(op_call *call)
{
    recorder *self = current_recorder();
    started_call started = {.node = start_node(self, call)};
    for (int i = 0; started.node && i < call->input_count; i++)
        check_not_opaque(started.node->inputs[i]);
    if (!started.node || failed())
        return;
    call->attrs = started.node->attrs;
    started.sizes = apply_size_rule(self, started.node, call, &started.causes);
    started.may_be_view = !failed() && settle_view_or_copy(started.node, call, started.sizes);
    call->skips_kernel |= skips_kernel(started.node);
    call->traced = arena_copy(self->trace->memory, &started, 1, sizeof started);
}

static void after_op(const op_call *call)
{
    recorder *self = current_recorder();
    const started_call *started = call->traced;
    finish_node(self, started->node, call, started->sizes, started->causes);
    if (call->op->flags & OP_RANDOM && is_hollow(call->outputs[0]))
        take_random_stream(); /* as its kernel would, for an activation checkpoint to see */
    if (started->may_be_view && !failed())
        note_possible_alias(self, started->node, call);
    if (!failed())
        follow_elements(self, started->node, call);
}

static void before_write(wk_tensor *base)
{
    recorder *self = current_recorder();
    if (!check_body_may_write(self, base))
        return;
    recorded_value *known = find_value(self, base);
    self->written_layout = known ? known->layout : LAYOUT_FIXED;
    doubt_possible_aliases(known);
    preserve_old_values(self, base);
}

static void after_write(wk_tensor *base, wk_tensor *value)
{
    recorded_value *known = find_value(current_recorder(), value);
    known->storage = base->storage;
    known->version = base->storage->version;
    known->layout = current_recorder()->written_layout;
}

static void before_host_access(const wk_tensor *x, bool writes)
{
    recorder *self = current_recorder();
    wk_tensor *base = x->origin ? x->origin->base : (wk_tensor *)x;
    recorded_value *known = find_value(self, writes ? base : x);
    bool allows_reads = self->subject->allow_host_reads && !self->is_trying;
    if (known && known->value.from_input && !allows_reads) {
        record_error(
            WK_ERROR_TRACE,
            "the model reads a traced tensor %s on the host, so its trace would be right "
            "for these inputs alone; use ops such as wk_where, wk_cond and wk_while, or %s",
            SHAPE_TEXT(x), self->trace->training ? "return it" : "set allow_host_reads");
        return;
    }
    if (!known && !allows_reads && !check_unchanged_alias(self, base))
        return;
    bool is_outside = base->serial < self->first_serial;
    if (writes && (is_outside || map_get(&self->written, (uintptr_t)base->storage)))
        note_side_effect(WRITES_THROUGH_POINTER);
    if (!known && !writes &&
        (map_get(&self->names, x->serial) || (self->trace->training && is_outside)))
        known = capture_constant(self, x);
    if (known && check_undoubted(self, x))
        note_host_read(self, &known->value);
    if (writes && !failed()) {
        before_write(base);
        base->serial = next_serial(); /* it becomes a new constant at its next use */
    }
}

static void name_state(recorder *self)
{
    wk_named_tensors state = self->subject->state;
    for (int64_t i = 0; i < state.count && !failed(); i++) {
        const wk_tensor *x = state.items[i].tensor;
        view_refresh(x);
        if (!map_get(&self->names, x->serial))
            map_put(&self->names, x->serial,
                    arena_format(self->trace->memory, "%s", state.items[i].name));
    }
}

static void add_inputs(recorder *self, wk_tensors inputs)
{
    for (int64_t i = 0; i < inputs.count && !failed(); i++) {
        recorded_value *added = add_value(self, inputs.items[i]);
        if (added && LIST_PUSH(&self->trace->values, &added->value))
            added->value.from_input = true;
    }
    self->trace->input_count = (int)self->trace->values.count;
    if (self->subject->axes && !failed())
        add_axes(self);
    for (int i = 0; i < self->trace->input_count; i++) {
        trace_value *input = self->trace->values.items[i];
        as_recorded(input)->layout = layout_of_result(NULL, input, inputs.items[i]);
    }
}

static wk_tensors call_subject(const trace_subject *subject, wk_tensors inputs)
{
    USER_CALLBACK;
    return subject->function(inputs, subject->user);
}

static void run_and_add_outputs(recorder *self, wk_tensors inputs)
{
    wk_scope *scope = wk_scope_open();
    uint64_t keep_count = this_thread.keep_count;
    wk_tensors outputs = failed() ? (wk_tensors){0} : call_subject(self->subject, inputs);
    self->trace->kept_handles = this_thread.keep_count != keep_count;
    if (outputs.count == 0)
        record_error(WK_ERROR_TRACE, "the model returned no tensor");
    check_tensor_list(outputs, "output", false);
    for (int64_t i = 0; i < outputs.count && !failed(); i++) {
        view_refresh(outputs.items[i]);
        trace_value *output = value_of(self, outputs.items[i]);
        if (output && !LIST_PUSH(&self->trace->outputs, output))
            break;
    }
    wk_scope_close(scope);
}

wk_trace *record_call(const trace_subject *subject, wk_tensors inputs)
{
    if (this_thread.tracer)
        return fail_null(WK_ERROR_TRACE, "a trace cannot start inside another");
    recorder self = {
        .callbacks = {after_op, before_write, after_write, .before_host_access = before_host_access,
                      .before_kernel = before_kernel, .find_extents = find_extents,
                      .find_element = find_element, .before_size_read = before_size_read,
                      .before_layout_read = before_layout_read, .after_replay = note_replay_in_body,
                      .before_replace = preserve_slot, .keeps_size_checks = subject->is_for_plan},
        .subject = subject,
        .trace = failed() ? NULL : trace_new()};
    if (!self.trace)
        return NULL;
    if (subject->varying)
        self.trace->varying_values =
            arena_allocate(self.trace->memory, subject->varying->count, sizeof(trace_value *));
    if (subject->is_training_step)
        observe_training(&self);
    name_state(&self);
    self.first_serial = serial_above_all();

    random_state random = *default_random_state();
    location *outer_location = this_thread.location;
    formula_table *outer_formulas = use_formulas(&self.trace->formulas);
    this_thread.location = NULL;
    this_thread.tracer = &self.callbacks;
    int64_t hollow_from = this_thread.hollow_from;
    this_thread.hollow_from = subject->skips_large_results ? SMALLEST_LARGE_RESULT : hollow_from;
    add_inputs(&self, inputs);
    run_and_add_outputs(&self, inputs);
    this_thread.hollow_from = hollow_from;
    this_thread.tracer = NULL;
    this_thread.location = outer_location;
    use_formulas(outer_formulas);
    *default_random_state() = random;

    wk_device_wait(self.trace->device); /* for the errors of this call */
    undo_changes(&self);
    map_free(&self.names);
    map_free(&self.call_counts);
    return !failed() && trace_prune(self.trace) ? self.trace : NULL;
}
