#include "libtensor/base/memory.h"
#include "libtensor/tensor/dims.h"
#include "libtensor/vulkan/gpu.h"

typedef struct slab {
    struct slab *next;
    gpu *owner;
    allocation memory;
    size_t piece_size;
    int size_class, count, in_use;
    piece pieces[];
} slab;

enum {
    SMALLEST_PIECE = 256,
    SMALLEST_SLAB = 64 << 10,
    LARGEST_SHARED_SLAB = 32 << 20
};

static int class_of(size_t size, size_t *piece_size)
{
    size_t last = (size > SMALLEST_PIECE ? size : SMALLEST_PIECE) - 1;
    int shift = 63 - __builtin_clzll(last) - 2;
    *piece_size = ((last >> shift) + 1) << shift;
    return 4 * shift + (int)(last >> shift & 3);
}

static size_t room_left(const gpu *self)
{
    size_t limit = self->heap.limit ? self->heap.limit : self->adapter.memory;
    return limit > self->usage.held ? limit - self->usage.held : 0;
}

/* Each slab adds half to its class, so that many tensors take few of the driver's allocations. */
static int64_t pieces_in_next_slab(const gpu *self, int size_class, size_t piece_size)
{
    int64_t wanted =
        max_int64((int64_t)(SMALLEST_SLAB / piece_size), self->heap.piece_counts[size_class] / 2);
    return max_int64(1, min_int64(wanted, (int64_t)(LARGEST_SHARED_SLAB / piece_size)));
}

/* It is false with no error if the device lacks the room. */
static bool add_slab(gpu *self, int size_class, size_t piece_size, int count, VkResult *result)
{
    allocation memory;
    size_t size = piece_size * (size_t)count;
    *result = size > room_left(self) ? VK_ERROR_OUT_OF_DEVICE_MEMORY
                                     : make_allocation(self, FOR_TENSORS, size, &memory);
    if (*result)
        return false;
    slab *made = memory_allocate(sizeof *made + (size_t)count * sizeof(piece));
    if (!made) {
        free_allocation(self, &memory);
        return false;
    }
    heap *all = &self->heap;
    *made = (slab){all->slabs, self, memory, piece_size, size_class, count, 0};
    all->slabs = made;
    all->piece_counts[size_class] += count;
    for (int i = count - 1; i >= 0; i--) {
        made->pieces[i] =
            (piece){all->free_pieces[size_class], made, memory.on_device + piece_size * (size_t)i};
        all->free_pieces[size_class] = &made->pieces[i];
    }
    self->usage.held += size;
    return true;
}

static void drop_free_pieces_of_idle_slabs(heap *all)
{
    for (int size_class = 0; size_class < SIZE_CLASSES; size_class++) {
        for (piece **link = &all->free_pieces[size_class]; *link;) {
            if ((*link)->slab->in_use == 0)
                *link = (*link)->next;
            else
                link = &(*link)->next;
        }
    }
}

void free_idle_slabs(gpu *self)
{
    drop_free_pieces_of_idle_slabs(&self->heap);
    for (slab **link = &self->heap.slabs; *link;) {
        slab *each = *link;
        if (each->in_use > 0) {
            link = &each->next;
            continue;
        }
        *link = each->next;
        self->heap.piece_counts[each->size_class] -= each->count;
        self->usage.held -= each->piece_size * (size_t)each->count;
        free_allocation(self, &each->memory);
        memory_free(each);
    }
}

static bool fail_for_lack_of_room(const gpu *self, size_t size)
{
    const char *name = wk_device_name(self->base.number);
    if (size > self->adapter.largest_allocation)
        return fail(WK_ERROR_MEMORY,
                    "%zu bytes are more than the %llu that %s gives in one piece; use a smaller "
                    "batch",
                    size, (unsigned long long)self->adapter.largest_allocation, name);
    return fail(WK_ERROR_MEMORY,
                "%s is full: %zu bytes are needed, and wick has %zu in use, of %s%llu; use a "
                "smaller batch, or release tensors",
                name, size, self->usage.used, self->heap.limit ? "the limit of " : "",
                (unsigned long long)(self->heap.limit ? self->heap.limit : self->adapter.memory));
}

static bool grow_class(gpu *self, int size_class, size_t piece_size, size_t size)
{
    VkResult result;
    int count = (int)pieces_in_next_slab(self, size_class, piece_size);
    if (add_slab(self, size_class, piece_size, count, &result) || result == VK_SUCCESS)
        return self->heap.free_pieces[size_class];
    if (!finish_batches(self))
        return false;
    free_idle_slabs(self);
    if (add_slab(self, size_class, piece_size, 1, &result) || result == VK_SUCCESS)
        return self->heap.free_pieces[size_class];
    return result == VK_ERROR_OUT_OF_DEVICE_MEMORY ? fail_for_lack_of_room(self, size)
                                                   : check_vulkan(self, result, "allocate memory");
}

/* The smallest that is large enough, or NULL. */
static piece *take_kept_piece(piece **kept, size_t size)
{
    piece **best = NULL;
    for (piece **link = kept; *link; link = &(*link)->next) {
        size_t own = (*link)->slab->piece_size;
        if (own >= size && (!best || own < (*best)->slab->piece_size))
            best = link;
    }
    piece *taken = best ? *best : NULL;
    if (taken)
        *best = taken->next;
    return taken;
}

piece *take_piece(gpu *self, size_t size)
{
    piece *kept = self->heap.kept ? take_kept_piece(self->heap.kept, size) : NULL;
    if (kept)
        return kept;
    if (size > self->adapter.largest_allocation || size > SIZE_MAX / 4) {
        fail_for_lack_of_room(self, size);
        return NULL;
    }
    size_t piece_size;
    int size_class = class_of(size, &piece_size);
    if (piece_size > self->adapter.largest_allocation)
        piece_size = self->adapter.largest_allocation;
    piece **first = &self->heap.free_pieces[size_class];
    if (!*first && !grow_class(self, size_class, piece_size, size))
        return NULL;
    piece *taken = *first;
    *first = taken->next;
    taken->slab->in_use++;
    self->usage.used += piece_size;
    if (self->usage.used > self->usage.peak)
        self->usage.peak = self->usage.used;
    return taken;
}

void return_piece(gpu *self, piece *taken)
{
    if (self->heap.kept) {
        taken->next = *self->heap.kept;
        *self->heap.kept = taken;
        return;
    }
    slab *whole = taken->slab;
    taken->next = self->heap.free_pieces[whole->size_class];
    self->heap.free_pieces[whole->size_class] = taken;
    whole->in_use--;
    self->usage.used -= whole->piece_size;
}

static void free_tensor_memory(void *taken)
{
    gpu *self = ((piece *)taken)->slab->owner;
    if (!mutex_lock(&self->lock))
        return;
    return_piece(self, taken);
    mutex_unlock(&self->lock);
}

storage *allocate_storage(gpu *self, size_t size)
{
    piece *taken = take_piece(self, size);
    if (!taken)
        return NULL;
    storage *memory =
        storage_wrap(pointer_for(self, taken->start), size, free_tensor_memory, taken);
    if (!memory) {
        return_piece(self, taken);
        return NULL;
    }
    memory->device = self->base.number;
    memory->host_writable = false;
    return memory;
}
