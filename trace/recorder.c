#include "trace/recorder.h"

#include <string.h>

#include "libtensor/base/object.h"
#include "libtensor/base/scope.h"
#include "libtensor/cpu/convert.h"
#include "libtensor/dispatch/observer.h"
#include "libtensor/dispatch/write.h"
#include "libtensor/tensor/generator.h"
#include "libtensor/tensor/view_origin.h"

enum {
    SMALL_STORAGE = 1 << 16
};

/* A value, and the state of its tensor's memory when that was last known to hold it. */
typedef struct recorded_value {
    trace_value value;
    const storage *storage; /* compared, never followed */
    uint64_t version;
    struct recorded_value *next_on_storage;
} recorded_value;

/* A tensor from outside as it was before the model wrote to it. */
typedef struct undo_entry {
    wk_tensor *tensor, *old_values;
    uint64_t old_version;
    bool had_no_history;
    void *old_record; /* if so, it is set aside, and the write's history is dropped later */
    struct undo_entry *next;
} undo_entry;

/* What a slot held before the model replaced it. Both handles are retained. */
typedef struct replaced_slot {
    void *owner;
    wk_tensor **slot, *old;
} replaced_slot;

typedef struct recorder {
    observer callbacks; /* first, so that this_thread.tracer leads here */
    const trace_subject *subject;
    wk_trace *trace;
    uint64_t first_serial; /* tensors made during the trace have this or a later one */
    map names;             /* by serial */
    map sharing_constants; /* by storage: the constants that still lie in it */
    map written;           /* by storage: the tensor from outside that it was written through */
    undo_entry *undo;
    LIST_OF(replaced_slot) replaced;
    const char *last_path;
} recorder;

static recorder *current_recorder(void)
{
    return (recorder *)this_thread.tracer;
}

static recorded_value *add_value(recorder *self, const wk_tensor *x)
{
    recorded_value *added = arena_allocate(self->trace->memory, 1, sizeof *added);
    if (!added || !map_put(&self->trace->by_serial, x->serial, added))
        return NULL;
    added->value =
        (trace_value){.dtype = x->dtype, .shape = shape_of(x), .index = -1, .serial = x->serial};
    added->storage = x->storage;
    added->version = x->storage->version;
    return added;
}

/* Moves a tensor that was just made from the scope to the trace. */
static wk_tensor *keep_in_trace(recorder *self, wk_tensor *x)
{
    wk_tensor *kept = arena_retain(self->trace->memory, x);
    wk_drop(x);
    return kept;
}

/* A constant shares its tensor's memory until that is written to. But the host's own writes cannot
 * be seen, so where they are likely it is copied at once. */
static recorded_value *capture_constant(recorder *self, const wk_tensor *x)
{
    recorded_value *added = add_value(self, x);
    if (!added)
        return NULL;
    bool copied = x->storage->host_writable &&
                  (x->serial >= self->first_serial || x->storage->size <= SMALL_STORAGE);
    added->value.name = map_get(&self->names, x->serial);
    added->value.constant = keep_in_trace(self, copied ? tensor_snapshot(x) : tensor_alias(x));
    if (added->value.constant && !copied) {
        added->next_on_storage = map_get(&self->sharing_constants, (uintptr_t)x->storage);
        map_put(&self->sharing_constants, (uintptr_t)x->storage, added);
    }
    return failed() ? NULL : added;
}

/* Whether memory was written through a tensor that `x` shares it with, but is no view of. */
static bool is_changed_alias(recorder *self, const wk_tensor *x)
{
    const recorded_value *known = map_get(&self->trace->by_serial, x->serial);
    if (known)
        return known->storage == x->storage && known->version != x->storage->version;
    const wk_tensor *writer = map_get(&self->written, (uintptr_t)x->storage);
    const trace_value *present = writer ? map_get(&self->trace->by_serial, writer->serial) : NULL;
    return present && present->producer && may_overlap(writer, x);
}

static bool check_unchanged_alias(recorder *self, const wk_tensor *x)
{
    return !is_changed_alias(self, x) ||
           fail(WK_ERROR_TRACE,
                "a tensor %s was changed through another that shares its memory, in a way "
                "that a trace cannot follow",
                SHAPE_TEXT(x));
}

static trace_value *value_of(recorder *self, const wk_tensor *x)
{
    if (!check_unchanged_alias(self, x))
        return NULL;
    recorded_value *known = map_get(&self->trace->by_serial, x->serial);
    bool host_changed_it = known && known->value.constant && x->storage->host_writable &&
                           !tensors_identical(known->value.constant, x);
    if (host_changed_it && x->serial < self->first_serial)
        known->value.is_state = true;
    if (!known || host_changed_it)
        known = capture_constant(self, x);
    return known ? &known->value : NULL;
}

static const char *current_path(recorder *self)
{
    const char *path = this_thread.location ? this_thread.location->path(this_thread.location) : "";
    if (!self->last_path || strcmp(path, self->last_path) != 0)
        self->last_path = arena_format(self->trace->memory, "%s", path);
    return self->last_path;
}

static void add_outputs(recorder *self, trace_node *node, const op_call *call)
{
    bool shape_from_data = node_shape_is_from_data(node);
    bool from_input = node->op->flags & OP_RANDOM;
    for (int i = 0; i < node->input_count; i++) {
        const trace_value *input = node->inputs[i];
        shape_from_data |= input && input->shape_from_data;
        from_input |= input && input->from_input && node_reads_input(node, i);
    }
    for (int i = 0; i < node->output_count; i++) {
        recorded_value *added = call->outputs[i] ? add_value(self, call->outputs[i]) : NULL;
        if (!added)
            continue;
        trace_value *output = node->outputs[i] = &added->value;
        output->producer = node;
        output->from_input = from_input || shape_from_data;
        output->shape_from_data =
            shape_from_data && output->shape.count > 0 && !(node->op->flags & OP_SHAPES_ONLY);
    }
}

static void record_node(const op_call *call)
{
    recorder *self = current_recorder();
    arena *memory = self->trace->memory;
    if (call->op->flags & OP_UNOBSERVED) {
        record_error(WK_ERROR_TRACE, "%s cannot be traced", call->op->name);
        return;
    }
    arena_retain(memory, call->op->owner);
    trace_node node = {
        .op = call->op,
        .attrs = arena_copy(memory, call->attrs, 1, call->op->attrs_size),
        .inputs = arena_allocate(memory, (size_t)call->input_count, sizeof(trace_value *)),
        .outputs = arena_allocate(memory, (size_t)call->output_count, sizeof(trace_value *)),
        .input_count = call->input_count,
        .output_count = call->output_count,
        .module_path = current_path(self)};
    for (int i = 0; i < call->input_count && !failed(); i++)
        node.inputs[i] = call->inputs[i] ? value_of(self, call->inputs[i]) : NULL;
    trace_node *added = failed() ? NULL : arena_copy(memory, &node, 1, sizeof node);
    if (added && LIST_PUSH(&self->trace->nodes, added))
        add_outputs(self, added, call);
}

/* Copy on write: constants get memory of their own, and an outside tensor an entry to undo. */
static void preserve_old_values(wk_tensor *base)
{
    recorder *self = current_recorder();
    arena *memory = self->trace->memory;
    bool is_outside = base->serial < self->first_serial;
    recorded_value *sharing = map_get(&self->sharing_constants, (uintptr_t)base->storage);
    if (sharing)
        map_put(&self->sharing_constants, (uintptr_t)base->storage, NULL);
    for (; sharing && !failed(); sharing = sharing->next_on_storage) {
        sharing->value.constant = keep_in_trace(self, tensor_snapshot(sharing->value.constant));
        sharing->value.is_state = sharing->value.serial < self->first_serial;
    }
    if (!is_outside || failed())
        return;
    trace_value *old = map_get(&self->trace->by_serial, base->serial);
    if (old)
        old->is_state = true;
    undo_entry entry = {arena_retain(memory, base),
                        keep_in_trace(self, tensor_snapshot(base)),
                        base->storage->version,
                        !base->requires_grad,
                        base->record,
                        self->undo};
    undo_entry *added = failed() ? NULL : arena_copy(memory, &entry, 1, sizeof entry);
    if (!added)
        return;
    self->undo = added;
    if (added->had_no_history)
        base->record = NULL;
    map_put(&self->written, (uintptr_t)base->storage, base);
}

static void preserve_slot(void *owner, wk_tensor **slot)
{
    if (LIST_PUSH(&current_recorder()->replaced, (replaced_slot){owner, slot, *slot})) {
        retain(owner);
        retain(*slot);
    }
}

static void follow_write(wk_tensor *base, wk_tensor *value)
{
    recorded_value *known = map_get(&current_recorder()->trace->by_serial, value->serial);
    known->storage = base->storage;
    known->version = base->storage->version;
}

static void check_host_access(const wk_tensor *x, bool writes)
{
    recorder *self = current_recorder();
    wk_tensor *base = x->origin ? x->origin->base : (wk_tensor *)x;
    const trace_value *known = map_get(&self->trace->by_serial, writes ? base->serial : x->serial);
    if (known && known->from_input && !self->subject->allow_host_reads) {
        record_error(WK_ERROR_TRACE,
                     "the model reads a traced tensor %s on the host, so its trace would be right "
                     "for these inputs alone; use ops such as wk_where, or set allow_host_reads",
                     SHAPE_TEXT(x));
        return;
    }
    if (!known && !self->subject->allow_host_reads && !check_unchanged_alias(self, base))
        return;
    self->trace->read_constant = true;
    if (writes) {
        preserve_old_values(base);
        base->serial = next_serial(); /* it becomes a new constant at its next use */
    }
}

static void check_size_query(const wk_tensor *x)
{
    recorder *self = current_recorder();
    const trace_value *known = map_get(&self->trace->by_serial, x->serial);
    if (known && known->shape_from_data && !self->subject->allow_host_reads)
        record_error(WK_ERROR_TRACE,
                     "the model reads the sizes %s, which depend on its inputs' values; use "
                     "wk_shape_tensor, or set allow_host_reads",
                     SHAPE_TEXT(x));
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

static void undo_writes(const undo_entry *entry)
{
    for (; entry; entry = entry->next) {
        if (!is_hollow(entry->tensor))
            copy_elements(entry->tensor, entry->old_values);
        entry->tensor->storage->version = entry->old_version;
        entry->tensor->serial = entry->old_values->serial;
        if (entry->had_no_history) {
            release(entry->tensor->record);
            entry->tensor->record = entry->old_record;
            entry->tensor->requires_grad = false;
        }
    }
}

static void restore_slots(recorder *self)
{
    while (self->replaced.count > 0) {
        replaced_slot entry = self->replaced.items[--self->replaced.count];
        release(*entry.slot);
        *entry.slot = entry.old;
        release(entry.owner);
    }
    memory_free(self->replaced.items);
}

wk_trace *record_call(const trace_subject *subject, wk_tensors inputs)
{
    if (this_thread.tracer)
        return fail_null(WK_ERROR_TRACE, "a trace cannot start inside another");
    recorder self = {.callbacks = {record_node, preserve_old_values, follow_write,
                                   .before_host_access = check_host_access,
                                   .before_size_query = check_size_query,
                                   .before_replace = preserve_slot},
                     .subject = subject,
                     .trace = failed() ? NULL : trace_new()};
    if (!self.trace)
        return NULL;
    name_state(&self);
    add_inputs(&self, inputs);
    self.first_serial = serial_above_all();

    random_state random = *default_random_state();
    location *outer_location = this_thread.location;
    this_thread.location = NULL;
    this_thread.tracer = &self.callbacks;
    run_and_add_outputs(&self, inputs);
    this_thread.tracer = NULL;
    this_thread.location = outer_location;
    *default_random_state() = random;

    undo_writes(self.undo);
    restore_slots(&self);
    map_free(&self.names);
    map_free(&self.written);
    map_free(&self.sharing_constants);
    return !failed() && trace_prune(self.trace) ? self.trace : NULL;
}
