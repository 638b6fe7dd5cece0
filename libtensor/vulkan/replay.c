#include <string.h>

#include "libtensor/base/memory.h"
#include "libtensor/tensor/generator.h"
#include "libtensor/vulkan/gpu.h"

enum {
    PAGE_SIZE = 256 << 10
};

typedef struct recorded_page {
    struct recorded_page *next;
    args_page args;
    size_t size, used;
} recorded_page;

typedef struct random_place {
    VkBuffer buffer;
    size_t offset;
    uint64_t ordinal; /* of its stream, among those that the recording takes */
} random_place;

struct recording {
    recording *next; /* among the dropped ones */
    VkCommandBuffer commands;
    int64_t length;
    recorded_page *pages;
    piece *scratch;
    uint64_t last_batch;

    LIST_OF(random_place) random_places;
    uint64_t first_stream, stream_count;
};

/* ---- Making and dropping ---- */

static void free_recording(gpu *self, recording *recorded)
{
    for (recorded_page *page = recorded->pages, *next; page; page = next) {
        next = page->next;
        close_args_page(self, &page->args);
        memory_free(page);
    }
    self->vk.FreeCommandBuffers(self->device, self->batches.pool, 1, &recorded->commands);
    memory_free(recorded->random_places.items);
    memory_free(recorded);
}

void free_dropped_recordings(gpu *self)
{
    for (recording **first = &self->recordings.dropped, *next; *first; *first = next) {
        next = (*first)->next;
        free_recording(self, *first);
    }
}

void drop_recording(gpu *self, recording *recorded)
{
    for (piece *next; recorded->scratch; recorded->scratch = next) {
        next = recorded->scratch->next;
        return_piece(self, recorded->scratch);
    }
    for (recorded_page *page = recorded->pages; page; page = page->next)
        page->used = 0;
    recorded->random_places.count = 0;
    recorded->length = 0;
    recorded->next = self->recordings.dropped;
    self->recordings.dropped = recorded;
}

static recording *new_recording(gpu *self)
{
    recording *made = memory_zeroed(1, sizeof *made);
    VkCommandBufferAllocateInfo request = {VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO, NULL,
                                           self->batches.pool, VK_COMMAND_BUFFER_LEVEL_SECONDARY,
                                           1};
    if (made &&
        check_vulkan(self, self->vk.AllocateCommandBuffers(self->device, &request, &made->commands),
                     "record a plan"))
        return made;
    memory_free(made);
    return NULL;
}

static recording *empty_recording(gpu *self)
{
    for (recording **link = &self->recordings.dropped; *link; link = &(*link)->next) {
        recording *old = *link;
        if (old->last_batch <= self->batches.finished) {
            *link = old->next;
            return old;
        }
    }
    return new_recording(self);
}

/* ---- Recording ---- */

bool start_recording(gpu *self)
{
    interrupt_recording(self);
    recording *made = empty_recording(self);
    if (!made)
        return false;
    VkCommandBufferInheritanceInfo nothing = {VK_STRUCTURE_TYPE_COMMAND_BUFFER_INHERITANCE_INFO,
                                              .pNext = NULL};
    VkCommandBufferBeginInfo begin = {VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO, NULL,
                                      VK_COMMAND_BUFFER_USAGE_SIMULTANEOUS_USE_BIT, &nothing};
    if (!check_vulkan(self, self->vk.BeginCommandBuffer(made->commands, &begin), "record a plan")) {
        drop_recording(self, made);
        return false;
    }
    made->stream_count = 0;
    self->recordings.open = made;
    self->heap.kept = &made->scratch;
    return true;
}

static recorded_page *new_page(gpu *self, size_t size)
{
    recorded_page *page = memory_zeroed(1, sizeof *page);
    if (!page)
        return NULL;
    page->size = size > PAGE_SIZE ? size : PAGE_SIZE;
    if (open_args_page(self, page->size, &page->args))
        return page;
    close_args_page(self, &page->args);
    memory_free(page);
    return NULL;
}

/* The page in which `size` bytes now start at `offset`, or NULL with an error. */
static const args_page *take_bytes(gpu *self, size_t size, size_t *offset)
{
    size_t alignment = self->adapter.args_alignment;
    size = align_size((size + alignment - 1) / alignment * alignment);
    recorded_page **link = &self->recordings.open->pages;
    while (*link && (*link)->used + size > (*link)->size)
        link = &(*link)->next;
    if (!*link)
        *link = new_page(self, size);
    if (!*link)
        return NULL;
    *offset = (*link)->used;
    (*link)->used += size;
    return &(*link)->args;
}

command_slot recorded_slot(gpu *self, size_t args_size)
{
    size_t offset;
    const args_page *page = take_bytes(self, args_size, &offset);
    if (!page)
        return (command_slot){0};
    self->recordings.open->length++;
    return (command_slot){self->recordings.open->commands, page, (uint32_t)offset};
}

staging recorded_staging(gpu *self, size_t size)
{
    size_t offset;
    const args_page *page = take_bytes(self, size, &offset);
    if (!page)
        return (staging){0};
    return (staging){page->memory.on_host + offset,
                     pointer_for(self, page->memory.on_device + offset)};
}

const void *recorded_host_view(const gpu *self, address place)
{
    for (const recorded_page *page = self->recordings.open->pages; page; page = page->next) {
        address offset = place - page->args.memory.on_device;
        if (offset < page->used)
            return page->args.memory.on_host + offset;
    }
    return NULL;
}

void note_random_op(gpu *self)
{
    recording *open = self->recordings.open;
    if (open->stream_count == 0)
        open->first_stream = default_random_state()->stream;
    open->stream_count++;
}

bool record_random_state(gpu *self, command_slot slot, const launch *work)
{
    recording *open = self->recordings.open;
    random_state state;
    memcpy(&state, work->random_state, sizeof state);
    size_t within_args = (size_t)((const char *)work->random_state - (const char *)work->args);
    return LIST_PUSH(&open->random_places,
                     (random_place){slot.args->memory.buffer, slot.args_offset + within_args,
                                    state.stream - open->first_stream});
}

/* ---- Running ---- */

static bool queue_recording(gpu *self, recording *recorded)
{
    note_queued_work(self, true);
    bool is_queued = submit_commands(self, recorded->commands);
    recorded->last_batch = self->batches.submitted;
    return is_queued;
}

recording *end_recording(gpu *self)
{
    recording *recorded = self->recordings.open;
    self->recordings.open = NULL;
    self->heap.kept = NULL;
    if (!recorded)
        return NULL;
    if (recorded->stream_count > 0)
        recorded->stream_count = default_random_state()->stream - recorded->first_stream;
    if (check_queue(self, self->vk.EndCommandBuffer(recorded->commands), "record a plan") &&
        queue_recording(self, recorded))
        return recorded;
    drop_recording(self, recorded);
    return NULL;
}

void interrupt_recording(gpu *self)
{
    recording *recorded = end_recording(self);
    if (!recorded)
        return;
    self->usage.kernels += recorded->length;
    drop_recording(self, recorded);
}

/* The device itself rewrites the arguments, since an earlier replay may still be reading them. */
static bool renew_random_states(gpu *self, const recording *recorded)
{
    VkCommandBuffer commands = next_command(self, 0).commands;
    if (!commands)
        return false;
    random_state *first = default_random_state();
    for (size_t i = 0; i < recorded->random_places.count; i++) {
        random_place place = recorded->random_places.items[i];
        random_state state = {first->seed, first->stream + place.ordinal};
        self->vk.CmdUpdateBuffer(commands, place.buffer, place.offset, sizeof state, &state);
    }
    first->stream += recorded->stream_count;
    return true;
}

bool replay(gpu *self, recording *recorded)
{
    interrupt_recording(self);
    return (recorded->stream_count == 0 || renew_random_states(self, recorded)) &&
           queue_recording(self, recorded);
}
