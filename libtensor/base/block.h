/* Blocks: the memory that wick holds from an allocator, in size classes. */
#ifndef LIBTENSOR_BASE_BLOCK_H
#define LIBTENSOR_BASE_BLOCK_H

#include <wick/runtime.h>

#include "libtensor/base/cache.h"

/* AddressSanitizer is told which parts of a block are in use, so the cache hides nothing. */
#if defined(__has_feature)
#if __has_feature(address_sanitizer)
#define WITH_ADDRESS_SANITIZER
#endif
#endif
#if defined(__SANITIZE_ADDRESS__) || defined(WITH_ADDRESS_SANITIZER)
#include <sanitizer/asan_interface.h>
#else
#define ASAN_POISON_MEMORY_REGION(memory, size) ((void)0)
#define ASAN_UNPOISON_MEMORY_REGION(memory, size) ((void)0)
#endif

typedef struct block {
    _Alignas(max_align_t) const wk_allocator *allocator;
    uint32_t owner; /* the cache that it goes back to */
    int16_t size_class;
    uint16_t followers; /* in a queue: the blocks right behind it, which nothing has touched yet */
    _Alignas(max_align_t) struct block *next; /* while it is free; the contents start here */
} block;

/* Classes start at 64 bytes, with four for each doubling. */
enum {
    BLOCK_HEADER_SIZE = offsetof(block, next),
    SMALLEST_POWER = 6,
    CLASSES_PER_DOUBLING = 4
};

static inline uint64_t class_bytes(int size_class)
{
    uint64_t quarters = CLASSES_PER_DOUBLING + (unsigned)size_class % CLASSES_PER_DOUBLING;
    return quarters << (SMALLEST_POWER - 2 + (unsigned)size_class / CLASSES_PER_DOUBLING);
}

static inline int class_for(uint64_t bytes)
{
    if (bytes <= 1 << SMALLEST_POWER)
        return 0;
    int power = 63 - __builtin_clzll(bytes - 1);
    int quarter = (int)((bytes - 1) >> (power - 2)) % CLASSES_PER_DOUBLING;
    return (power - SMALLEST_POWER) * CLASSES_PER_DOUBLING + quarter + 1;
}

/* Those of a block and its followers. */
static inline size_t run_bytes(const block *item)
{
    return (1 + (size_t)item->followers) * class_bytes(item->size_class);
}

static inline void queue_push(block_queue *queue, block *item)
{
    item->next = NULL;
    *(queue->first ? &queue->last->next : &queue->first) = item;
    queue->last = item;
    queue->bytes += run_bytes(item);
}

static inline block *queue_pop_run(block_queue *queue)
{
    block *item = queue->first;
    queue->first = item->next;
    queue->bytes -= run_bytes(item);
    return item;
}

/* Makes the followers of the first block a run of their own. */
void queue_split_first(block_queue *queue);

static inline block *queue_pop(block_queue *queue)
{
    if (queue->first->followers > 0)
        queue_split_first(queue);
    return queue_pop_run(queue);
}

/* NULL, with no error recorded, if the allocator has none. Only a block for handles may ask for
 * followers, since it is never freed. It gets none from an allocator of the host's. */
block *block_new(int size_class, size_t followers);
void block_release(block *item);
void use_allocator(const wk_allocator *allocator);

/* A block that held a handle keeps its mark readable. Where no thread's cache wants it, it is
 * buried: it waits, in a queue that all threads share, to hold another handle. */
void bury(block *item);

/* The oldest buried block, if `delay` bytes of others were buried after it. */
block *unbury(int size_class, size_t delay);

/* Gives back the buried blocks of the host's own allocators, which must get all their memory. */
void release_buried_host_blocks(int size_class);

/* False under WICK_REUSE_HANDLES=0. */
bool reuses_handles(void);

#endif
