#define _DEFAULT_SOURCE // NOLINT(bugprone-reserved-identifier): for madvise
#include "libtensor/base/block.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "libtensor/base/object.h"
#include "libtensor/os/lock.h"

static void *system_allocate(size_t size, void *user)
{
    (void)user;
    return malloc(size);
}

static void system_release(void *memory, size_t size, void *user)
{
    (void)size;
    (void)user;
    free(memory);
}

static const wk_allocator system_allocator = {system_allocate, system_release, NULL};
static const wk_allocator *_Atomic current_allocator = &system_allocator;
static _Atomic size_t held_bytes, peak_bytes;

/* By whether they come from the host's allocator. Only those count as held. */
static block_queue buried[2][SIZE_CLASS_COUNT];

static void count_held(size_t bytes)
{
    size_t held = atomic_fetch_add_explicit(&held_bytes, bytes, memory_order_relaxed) + bytes;
    size_t peak = atomic_load_explicit(&peak_bytes, memory_order_relaxed);
    while (held > peak && !atomic_compare_exchange_weak_explicit(
                              &peak_bytes, &peak, held, memory_order_relaxed, memory_order_relaxed))
        continue;
}

/* AddressSanitizer guards the ends of a block only if that is an allocation of its own. */
static bool gives_runs(const wk_allocator *allocator)
{
#if defined(__SANITIZE_ADDRESS__) || defined(WITH_ADDRESS_SANITIZER)
    (void)allocator;
    return false;
#else
    return allocator == &system_allocator;
#endif
}

block *block_new(int size_class, size_t followers)
{
    const wk_allocator *allocator = atomic_load(&current_allocator);
    block header = {allocator, .size_class = (int16_t)size_class,
                    .followers = gives_runs(allocator) ? (uint16_t)followers : 0};
    size_t bytes = run_bytes(&header);
    block *item = allocator->allocate(bytes, allocator->user);
    if (!item)
        return NULL;
    count_held(bytes);
    *item = header;
    ASAN_POISON_MEMORY_REGION(item + 1, bytes - sizeof *item);
    return item;
}

void queue_split_first(block_queue *queue)
{
    block *item = queue->first, *rest = (block *)((char *)item + class_bytes(item->size_class));
    *rest = *item;
    rest->followers--;
    item->followers = 0;
    item->next = rest;
    queue->last = queue->last == item ? rest : queue->last;
}

void block_release(block *item)
{
    size_t bytes = class_bytes(item->size_class);
    atomic_fetch_sub_explicit(&held_bytes, bytes, memory_order_relaxed);
    ASAN_UNPOISON_MEMORY_REGION(item, bytes);
    item->allocator->release(item, bytes, item->allocator->user);
}

void use_allocator(const wk_allocator *allocator)
{
    atomic_store(&current_allocator, allocator ? allocator : &system_allocator);
}

/* A large handle keeps its addresses, and the system gets the pages after its mark. */
static void discard_pages(block *item, size_t bytes)
{
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    size_t kept = BLOCK_HEADER_SIZE + sizeof(object_header);
    kept += -((uintptr_t)item + kept) % page;
    if (bytes >= kept + page)
        madvise((char *)item + kept, (bytes - kept) / page * page, MADV_DONTNEED);
}

void bury(block *item)
{
    bool is_hosts = item->allocator != &system_allocator;
    if (!is_hosts) {
        discard_pages(item, class_bytes(item->size_class));
        atomic_fetch_sub_explicit(&held_bytes, run_bytes(item), memory_order_relaxed);
    }
    lock_library();
    queue_push(&buried[is_hosts][item->size_class], item);
    unlock_library();
}

static block *take_buried(block_queue *queue, size_t delay)
{
    lock_library();
    block *item = queue->bytes > delay ? queue_pop(queue) : NULL;
    unlock_library();
    return item;
}

block *unbury(int size_class, size_t delay)
{
    bool is_hosts = atomic_load(&current_allocator) != &system_allocator;
    block *item = reuses_handles() ? take_buried(&buried[is_hosts][size_class], delay) : NULL;
    if (item && !is_hosts)
        count_held(class_bytes(size_class));
    return item;
}

void release_buried_host_blocks(int size_class)
{
    for (block *item; reuses_handles() && (item = take_buried(&buried[true][size_class], 0));)
        block_release(item);
}

bool reuses_handles(void)
{
    static _Atomic int known = -1;
    if (known < 0) {
        const char *setting = getenv("WICK_REUSE_HANDLES");
        known = !setting || strcmp(setting, "0") != 0;
    }
    return known;
}

size_t wk_memory_held(void)
{
    return atomic_load(&held_bytes);
}

size_t wk_memory_peak(void)
{
    return atomic_load(&peak_bytes);
}

void wk_reset_memory_peak(void)
{
    atomic_store(&peak_bytes, wk_memory_held());
}
