/* Tensors from outside the trace: they become constants, and what the model does to them is undone.
 */
#include "libtensor/base/object.h"
#include "libtensor/base/scope.h"
#include "libtensor/dispatch/transfer.h"
#include "libtensor/dispatch/write.h"
#include "trace/recording.h"

enum {
    SMALL_STORAGE = 1 << 16
};

/* A tensor from outside as it was before the model wrote to it. */
typedef struct undo_entry {
    wk_tensor *tensor, *old_values;
    uint64_t old_version;
    bool had_no_history;
    void *old_record; /* if so, it is set aside, and the write's history is dropped later */
    struct undo_entry *next;
} undo_entry;

/* Moves a tensor that was just made from the scope to the trace. */
static wk_tensor *keep_in_trace(recorder *self, wk_tensor *x)
{
    wk_tensor *kept = arena_retain(self->trace->memory, x);
    wk_drop(x);
    return kept;
}

/* A constant shares its tensor's memory until that is written to. But the host's own writes cannot
 * be seen, so where they are likely it is copied at once. */
recorded_value *capture_constant(recorder *self, const wk_tensor *x)
{
    recorded_value *added = add_value(self, x);
    if (!added)
        return NULL;
    bool copied = x->storage->host_writable &&
                  (x->serial >= self->first_serial || x->storage->size <= SMALL_STORAGE);
    added->value.body = NULL;
    added->value.name = map_get(&self->names, x->serial);
    added->value.constant = keep_in_trace(self, copied ? tensor_snapshot(x) : tensor_alias(x));
    if (added->value.constant && !copied) {
        added->next_on_storage = map_get(&self->sharing_constants, (uintptr_t)x->storage);
        map_put(&self->sharing_constants, (uintptr_t)x->storage, added);
    }
    if (self->trace->training && x->serial < self->first_serial)
        note_outside_tensor(self, x, &added->value);
    vary_constant(self, &added->value);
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

bool check_unchanged_alias(recorder *self, const wk_tensor *x)
{
    return !is_changed_alias(self, x) ||
           fail(WK_ERROR_TRACE,
                "a tensor %s was changed through another that shares its memory, in a way "
                "that a trace cannot follow",
                SHAPE_TEXT(x));
}

/* Copy on write: constants get memory of their own, and an outside tensor an entry to undo. */
void preserve_old_values(recorder *self, wk_tensor *base)
{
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
    if (self->trace->training)
        note_outside_write(self, base);
    if (added->had_no_history)
        base->record = NULL;
    map_put(&self->written, (uintptr_t)base->storage, base);
}

void preserve_slot(void *owner, wk_tensor **slot)
{
    if (current_recorder()->body)
        record_error(WK_ERROR_TRACE, "a branch or a loop's body stores a gradient; get it with "
                                     "wk_autograd_grad, and return it");
    if (LIST_PUSH(&current_recorder()->replaced, (replaced_slot){owner, slot, *slot})) {
        retain(owner);
        retain(*slot);
    }
}

static void undo_writes(const undo_entry *entry)
{
    for (; entry; entry = entry->next) {
        if (!is_hollow(entry->tensor))
            transfer_elements(entry->tensor, entry->old_values);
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

void undo_changes(recorder *self)
{
    undo_writes(self->undo);
    restore_slots(self);
    map_free(&self->written);
    map_free(&self->sharing_constants);
}
