#include "libtensor/base/block.h"
#include "libtensor/base/error.h"
#include "libtensor/base/memory.h"
#include "libtensor/base/object.h"

enum {
    FIRST_LARGE_CLASS = 40,
    SLACK_BYTES = 4 << 20,
    FREES_BETWEEN_REVIEWS = 1 << 20
};

static _Atomic size_t cache_limit = (size_t)2 << 30;

static size_t limit_now(void)
{
    return atomic_load_explicit(&cache_limit, memory_order_relaxed);
}

/* ---- Giving back ---- */

static block *pop_free(memory_cache *cache, int size_class)
{
    block *item = cache->free[size_class];
    cache->free[size_class] = item->next;
    return item;
}

/* Frees the largest blocks first, since those cost least to get again for their size. */
static void shrink(memory_cache *cache, size_t bytes)
{
    for (int size_class = SIZE_CLASS_COUNT - 1; size_class >= 0; size_class--) {
        block_queue *dead = &cache->dead[size_class];
        while (cache->owned - cache->in_use > bytes && cache->free[size_class]) {
            cache->owned -= class_bytes(size_class);
            block_release(pop_free(cache, size_class));
        }
        while (cache->owned - cache->in_use > bytes && dead->first) {
            cache->owned -= run_bytes(dead->first);
            bury(queue_pop_run(dead));
        }
    }
}

/* A thread holds at most twice what it has lately had in use. Beyond that it keeps sizes that it no
 * longer needs, and cannot tell which: so all go, and the next step takes what it does need. */
static void bound_by_use(memory_cache *cache, size_t wanted)
{
    /* Blocks that other threads freed count as in use, until the total shows otherwise. */
    size_t held = wk_memory_held(), gone = cache->owned > held ? cache->owned - held : 0;
    cache->owned -= gone;
    cache->in_use -= gone;

    size_t most = cache->peak > cache->earlier_peak ? cache->peak : cache->earlier_peak;
    most = cache->in_use + wanted > most ? cache->in_use + wanted : most;
    if ((cache->owned + wanted) / 2 > most + SLACK_BYTES / 2)
        shrink(cache, 0);
}

/* Forgets old peaks. A step that needs more memory may be longer, so that is forgotten later. */
static __attribute__((noinline)) void review(memory_cache *cache)
{
    if (cache->frees_until_review < 0) {
        cache->earlier_peak = cache->peak;
        cache->peak = cache->in_use;
        cache->frees_until_review = FREES_BETWEEN_REVIEWS + (int64_t)(cache->earlier_peak / 256);
        bound_by_use(cache, 0);
    }
    shrink(cache, limit_now());
}

static inline void count_free(memory_cache *cache, size_t bytes)
{
    cache->in_use -= bytes;
    if (--cache->frees_until_review < 0 || cache->owned - cache->in_use > limit_now())
        review(cache);
}

/* Whether a freed block stays. One from another thread does not: this one may never need it. */
static inline bool keeps(memory_cache *cache, const block *item, size_t bytes)
{
    if (item->owner != cache->id)
        return false;
    if (bytes <= limit_now())
        return true;
    cache->owned -= bytes;
    cache->in_use -= bytes;
    return false;
}

void cache_free(memory_cache *cache, void *memory)
{
    block *item = (block *)((char *)memory - BLOCK_HEADER_SIZE);
    size_t bytes = class_bytes(item->size_class);
    if (!keeps(cache, item, bytes)) {
        block_release(item);
        return;
    }
    ASAN_POISON_MEMORY_REGION(memory, bytes - BLOCK_HEADER_SIZE);
    ASAN_UNPOISON_MEMORY_REGION(memory, sizeof(block *));
    item->next = cache->free[item->size_class];
    cache->free[item->size_class] = item;
    count_free(cache, bytes);
}

void memory_free(void *memory)
{
    if (memory)
        cache_free(&this_thread.cache, memory);
}

void handle_memory_free(memory_cache *cache, void *memory)
{
    block *item = (block *)((char *)memory - BLOCK_HEADER_SIZE);
    size_t bytes = class_bytes(item->size_class);
    ASAN_POISON_MEMORY_REGION((object_header *)memory + 1,
                              bytes - BLOCK_HEADER_SIZE - sizeof(object_header));
    if (keeps(cache, item, bytes)) {
        queue_push(&cache->dead[item->size_class], item);
        count_free(cache, bytes);
        return;
    }
    int size_class = item->size_class;
    bury(item);
    if (limit_now() == 0)
        release_buried_host_blocks(size_class);
}

/* ---- Taking ---- */

static block *adopt(memory_cache *cache, block *item)
{
    static _Atomic uint32_t last_id;
    if (!item)
        return NULL;
    while (cache->id == 0) {
        cache->id = ++last_id;
        thread_clean_up_at_exit();
    }
    item->owner = cache->id;
    cache->owned += run_bytes(item);
    return item;
}

static block *new_block(memory_cache *cache, int size_class)
{
    bound_by_use(cache, class_bytes(size_class));
    block *item = block_new(size_class, 0);
    if (!item && cache->owned > cache->in_use) {
        wk_empty_cache();
        item = block_new(size_class, 0);
    }
    return item;
}

/* A large request may take a cached block of up to twice its size, which keeps the peak down. */
static __attribute__((noinline)) block *find_other_block(memory_cache *cache, int size_class)
{
    int last = size_class < FIRST_LARGE_CLASS ? size_class : size_class + CLASSES_PER_DOUBLING;
    for (int other = size_class + 1; other <= last && other < SIZE_CLASS_COUNT; other++) {
        if (cache->free[other])
            return pop_free(cache, other);
    }
    return adopt(cache, new_block(cache, size_class));
}

/* Fills the whole delay at once, ahead of the dead, so that later steps need no allocator. The
 * pages of a run stay untouched in a program that makes few handles, as one that runs plans does.
 */
static void lengthen_queue(memory_cache *cache, int size_class, size_t delay)
{
    block_queue *queue = &cache->dead[size_class];
    size_t bytes = class_bytes(size_class);
    while (queue->bytes + bytes <= delay && cache->owned - cache->in_use < limit_now() / 2) {
        size_t missing = delay - queue->bytes;
        size_t allowed = limit_now() / 2 - (cache->owned - cache->in_use);
        size_t followers = (missing - bytes < allowed ? missing - bytes : allowed) / bytes;
        block *item = unbury(size_class, delay);
        item = adopt(cache, item ? item : block_new(size_class, followers));
        if (!item)
            return;
        item->next = queue->first;
        queue->last = queue->first ? queue->last : item;
        queue->first = item;
        queue->bytes += run_bytes(item);
    }
}

static __attribute__((noinline)) block *new_handle_block(memory_cache *cache, int size_class,
                                                         size_t delay)
{
    block *item = unbury(size_class, delay);
    item = item ? item : new_block(cache, size_class);
    cache->reuses_handles = reuses_handles();
    if (item && cache->reuses_handles)
        lengthen_queue(cache, size_class, delay);
    return adopt(cache, item);
}

static inline bool has_class(size_t size)
{
    return size < SIZE_MAX / 2 && size < class_bytes(SIZE_CLASS_COUNT - 2);
}

static inline void *put_to_use(memory_cache *cache, block *item, size_t size)
{
    if (!item)
        return fail_null(WK_ERROR_MEMORY, "out of memory when asking for %zu bytes", size);
    cache->in_use += class_bytes(item->size_class);
    if (cache->in_use > cache->peak)
        cache->peak = cache->in_use;
    ASAN_POISON_MEMORY_REGION(&item->next, sizeof *item - BLOCK_HEADER_SIZE);
    ASAN_UNPOISON_MEMORY_REGION(&item->next, size);
    return &item->next;
}

void *memory_allocate(size_t size)
{
    memory_cache *cache = &this_thread.cache;
    block *item = NULL;
    if (has_class(size)) {
        int size_class = class_for(size + BLOCK_HEADER_SIZE);
        item = cache->free[size_class] ? pop_free(cache, size_class)
                                       : find_other_block(cache, size_class);
    }
    return put_to_use(cache, item, size);
}

/* The next handle has waited so long that it has left the first-level cache. A tensor's shape and
 * strides reach into the last of these lines. */
static inline void prefetch_handle(const block *next)
{
    for (uintptr_t at = (uintptr_t)next; at < (uintptr_t)next + 256; at += 64)
        __builtin_prefetch((const void *)at, 1); // NOLINT(performance-no-int-to-ptr)
}

void *handle_memory_allocate(size_t size, size_t delay)
{
    memory_cache *cache = &this_thread.cache;
    block *item = NULL;
    if (has_class(size)) {
        int size_class = class_for(size + BLOCK_HEADER_SIZE);
        block_queue *queue = &cache->dead[size_class];
        item = queue->bytes > delay && cache->reuses_handles
                   ? queue_pop(queue)
                   : new_handle_block(cache, size_class, delay);
        prefetch_handle(queue->first);
    }
    return put_to_use(cache, item, size);
}

/* ---- Settings ---- */

static void give_back(size_t bytes_to_keep)
{
    shrink(&this_thread.cache, bytes_to_keep);
    for (int size_class = 0; size_class < SIZE_CLASS_COUNT; size_class++)
        release_buried_host_blocks(size_class);
}

void cache_end(void)
{
    wk_empty_cache();
    this_thread.cache = (memory_cache){0};
}

wk_status wk_set_allocator(const wk_allocator *allocator)
{
    API_CALL;
    if (allocator && (!allocator->allocate || !allocator->release)) {
        record_error(WK_ERROR_ARGUMENT, "an allocator needs both `allocate` and `release`");
        return wk_error();
    }
    wk_empty_cache();
    use_allocator(allocator);
    return WK_OK;
}

void wk_set_cache_limit(size_t bytes)
{
    atomic_store(&cache_limit, bytes);
    give_back(bytes);
}

void wk_empty_cache(void)
{
    give_back(0);
}
