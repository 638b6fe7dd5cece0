#include "libtensor/base/memory.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <wick/runtime.h>

#include "libtensor/base/error.h"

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

typedef struct block_header {
    _Alignas(max_align_t) const wk_allocator *allocator;
    int size_class;
} block_header;

typedef struct cached_block {
    block_header header;
    struct cached_block *next;
} cached_block;

/* Classes start at 64 bytes, with four for each doubling. */
enum {
    SMALLEST_POWER = 6,
    CLASSES_PER_DOUBLING = 4,
    FIRST_LARGE_CLASS = 40
};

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
static _Atomic size_t cache_limit = (size_t)2 << 30;
static _Atomic size_t held_bytes, peak_bytes;

static uint64_t class_bytes(int size_class)
{
    uint64_t quarters = CLASSES_PER_DOUBLING + (unsigned)size_class % CLASSES_PER_DOUBLING;
    return quarters << (SMALLEST_POWER - 2 + (unsigned)size_class / CLASSES_PER_DOUBLING);
}

static int class_for(uint64_t bytes)
{
    if (bytes <= 1 << SMALLEST_POWER)
        return 0;
    int power = 63 - __builtin_clzll(bytes - 1);
    int quarter = (int)((bytes - 1) >> (power - 2)) % CLASSES_PER_DOUBLING;
    return (power - SMALLEST_POWER) * CLASSES_PER_DOUBLING + quarter + 1;
}

static void release_block(block_header *block)
{
    size_t bytes = class_bytes(block->size_class);
    atomic_fetch_sub_explicit(&held_bytes, bytes, memory_order_relaxed);
    ASAN_UNPOISON_MEMORY_REGION(block, bytes);
    block->allocator->release(block, bytes, block->allocator->user);
}

static block_header *pop_cached(thread_state *thread, int size_class)
{
    cached_block *block = thread->cache[size_class];
    thread->cache[size_class] = block->next;
    thread->cached_bytes -= class_bytes(size_class);
    return &block->header;
}

/* Frees the largest blocks first, since those cost least to get again for their size. */
static void shrink_cache(size_t bytes)
{
    for (int size_class = SIZE_CLASS_COUNT - 1; size_class >= 0; size_class--) {
        while (this_thread.cache[size_class] && this_thread.cached_bytes > bytes)
            release_block(pop_cached(&this_thread, size_class));
    }
}

static void count_held(size_t bytes)
{
    size_t held = atomic_fetch_add_explicit(&held_bytes, bytes, memory_order_relaxed) + bytes;
    size_t peak = atomic_load_explicit(&peak_bytes, memory_order_relaxed);
    while (held > peak && !atomic_compare_exchange_weak_explicit(
                              &peak_bytes, &peak, held, memory_order_relaxed, memory_order_relaxed))
        continue;
}

static block_header *new_block(int size_class)
{
    const wk_allocator *allocator = atomic_load(&current_allocator);
    size_t bytes = class_bytes(size_class);
    block_header *block = allocator->allocate(bytes, allocator->user);
    if (!block && this_thread.cached_bytes > 0) {
        shrink_cache(0);
        block = allocator->allocate(bytes, allocator->user);
    }
    if (!block)
        return NULL;
    count_held(bytes);
    *block = (block_header){allocator, size_class};
    ASAN_POISON_MEMORY_REGION(block + 1, bytes - sizeof *block);
    return block;
}

/* A large request may take a cached block of up to twice its size, which keeps the peak down. */
static block_header *find_block(int size_class)
{
    thread_state *thread = &this_thread;
    int last = size_class < FIRST_LARGE_CLASS ? size_class : size_class + CLASSES_PER_DOUBLING;
    for (int other = size_class; other <= last && other < SIZE_CLASS_COUNT; other++) {
        if (thread->cache[other])
            return pop_cached(thread, other);
    }
    return new_block(size_class);
}

void *memory_allocate(size_t size)
{
    block_header *block = NULL;
    if (size < SIZE_MAX / 2 && size < class_bytes(SIZE_CLASS_COUNT - 2))
        block = find_block(class_for(size + sizeof *block));
    if (!block)
        return fail_null(WK_ERROR_MEMORY, "out of memory when asking for %zu bytes", size);
    ASAN_UNPOISON_MEMORY_REGION(block + 1, size);
    return block + 1;
}

void memory_free(void *memory)
{
    if (!memory)
        return;
    cached_block *block = (cached_block *)((block_header *)memory - 1);
    int size_class = block->header.size_class;
    size_t bytes = class_bytes(size_class);
    size_t limit = atomic_load_explicit(&cache_limit, memory_order_relaxed);
    if (bytes > limit) {
        release_block(&block->header);
        return;
    }
    thread_state *thread = &this_thread;
    if (thread->cached_bytes > limit - bytes)
        shrink_cache(limit - bytes);
    if (!thread->cleans_up_at_exit)
        thread_clean_up_at_exit();

    ASAN_UNPOISON_MEMORY_REGION(block, sizeof *block);
    block->next = thread->cache[size_class];
    thread->cache[size_class] = block;
    thread->cached_bytes += bytes;
    ASAN_POISON_MEMORY_REGION(block + 1, bytes - sizeof *block);
}

static void *allocate_items(size_t count, size_t item_size)
{
    size_t size;
    if (__builtin_mul_overflow(count, item_size, &size))
        return fail_null(WK_ERROR_MEMORY, "%zu items of %zu bytes overflow", count, item_size);
    return memory_allocate(size);
}

void *memory_zeroed(size_t count, size_t item_size)
{
    void *memory = allocate_items(count, item_size);
    return memory ? memset(memory, 0, count * item_size) : NULL;
}

char *memory_copy_text(const char *text)
{
    size_t size = strlen(text) + 1;
    char *copy = memory_allocate(size);
    return copy ? memcpy(copy, text, size) : NULL;
}

bool memory_reserve(void *items, size_t *capacity, size_t needed, size_t item_size)
{
    if (needed <= *capacity)
        return true;
    size_t grown = needed > 2 * *capacity + 4 ? needed : 2 * *capacity + 4;
    void *larger = allocate_items(grown, item_size);
    if (!larger)
        return false;
    void *old;
    memcpy(&old, items, sizeof old);
    if (old)
        memcpy(larger, old, *capacity * item_size);
    memory_free(old);
    memcpy(items, &larger, sizeof larger);
    *capacity = grown;
    return true;
}

wk_status wk_set_allocator(const wk_allocator *allocator)
{
    API_CALL;
    if (allocator && (!allocator->allocate || !allocator->release)) {
        record_error(WK_ERROR_ARGUMENT, "an allocator needs both `allocate` and `release`");
        return wk_error();
    }
    wk_empty_cache();
    atomic_store(&current_allocator, allocator ? allocator : &system_allocator);
    return WK_OK;
}

void wk_set_cache_limit(size_t bytes)
{
    atomic_store(&cache_limit, bytes);
    shrink_cache(bytes);
}

void wk_empty_cache(void)
{
    shrink_cache(0);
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
