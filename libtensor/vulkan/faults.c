#include <stdio.h>
#include <string.h>

#include "libtensor/base/memory.h"
#include "libtensor/vulkan/gpu.h"

enum {
    MOST_ORIGINS = 1 << 14
};

static _Atomic uint64_t era_count;

/* For each device, the era in which this thread last queued work that it has not waited for. */
static _Thread_local uint64_t eras_of_work[DEVICE_LIMIT];

static bool begin_era(gpu *self)
{
    *(fault_record *)self->faults.record.on_host = (fault_record){0};
    self->faults.era = ++era_count;
    VkCommandBuffer commands = next_command(self, 0).commands;
    if (commands)
        self->vk.CmdFillBuffer(commands, self->faults.flag.buffer, 0, VK_WHOLE_SIZE, 0);
    self->is_lost |= !commands;
    return commands;
}

bool open_faults(gpu *self)
{
    faults *all = &self->faults;
    VkResult result = make_allocation(self, FOR_TENSORS, sizeof(uint32_t), &all->flag);
    if (!result)
        result = make_allocation(self, FOR_STAGING, sizeof(fault_record), &all->record);
    bool is_open = check_vulkan(self, result, "allocate memory") && begin_era(self);
    all->first_era = all->era;
    return is_open;
}

void close_faults(gpu *self)
{
    free_allocation(self, &self->faults.flag);
    free_allocation(self, &self->faults.record);
    for (size_t i = 0; i < self->faults.origins.capacity; i++)
        memory_free(self->faults.origins.entries[i].value);
    map_free(&self->faults.origins);
}

const char *name_origin(gpu *self)
{
    const char *name = this_thread.api_name ? this_thread.api_name : self->op->name;
    const char *path = this_thread.location ? this_thread.location->path(this_thread.location) : "";
    char text[256];
    snprintf(text, sizeof text, *path ? "%.50s (in \"%.190s\")" : "%.50s%s", name, path);
    map *origins = &self->faults.origins;
    uint64_t hash = hash_bytes(0, text, strlen(text));
    char *kept = map_get(origins, hash);
    if (kept || origins->count == MOST_ORIGINS)
        return kept ? kept : self->op->name;
    kept = memory_copy_text(text);
    if (kept && map_put(origins, hash, kept))
        return kept;
    memory_free(kept);
    return NULL;
}

static bool report_last_fault(const gpu *self)
{
    const fault_record *last = &self->faults.last;
    // NOLINTBEGIN(performance-no-int-to-ptr)
    const fault_text *text = (const fault_text *)(uintptr_t)last->texts + last->kind;
    const char *origin = (const char *)(uintptr_t)last->origin;
    // NOLINTEND(performance-no-int-to-ptr)
    char cause[256];
    snprintf(cause, sizeof cause, text->format, (long long)last->values[0],
             (long long)last->values[1], (long long)last->values[2]);
    return fail(text->status, "in %s, which was queued on %s: %s", origin,
                wk_device_name(self->base.number), cause);
}

bool check_faults(gpu *self)
{
    faults *all = &self->faults;
    const volatile fault_record *record = (fault_record *)all->record.on_host;
    if (record->is_filled) {
        if (!finish_batches(self))
            return false;
        all->last = *record;
        self->base.faults++;
        if (!begin_era(self))
            return false;
    }
    uint64_t *own = &eras_of_work[self->base.number];
    if (*own < all->first_era || *own == all->era)
        return true;
    *own = 0;
    return report_last_fault(self);
}

void note_queued_work(gpu *self, bool has_some)
{
    eras_of_work[self->base.number] = has_some ? self->faults.era : 0;
}
