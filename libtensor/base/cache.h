/* The freed memory that a thread keeps for reuse. */
#ifndef LIBTENSOR_BASE_CACHE_H
#define LIBTENSOR_BASE_CACHE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    SIZE_CLASS_COUNT = 160
};

typedef struct block_queue {
    struct block *first, *last;
    size_t bytes;
} block_queue;

typedef struct memory_cache {
    uint32_t id;               /* 0 until it takes a block */
    bool reuses_handles;       /* a copy of the setting, once it has made a handle */
    size_t owned, in_use;      /* the bytes that it has taken, and those of them not cached */
    size_t peak, earlier_peak; /* of in_use, since the last review and before it */
    int64_t frees_until_review;
    struct block *free[SIZE_CLASS_COUNT];
    block_queue dead[SIZE_CLASS_COUNT]; /* those of handles, the oldest first */
} memory_cache;

/* memory_allocate and memory_free for a handle. Its object_header stays readable afterwards, but
 * for the first word, and it is not reused until `delay` bytes of other handles have been. */
void *handle_memory_allocate(size_t size, size_t delay);
void handle_memory_free(memory_cache *cache, void *memory);

/* memory_free for a caller that has already found this thread's cache. */
void cache_free(memory_cache *cache, void *memory);

/* Empties the cache of a thread that exits. */
void cache_end(void);

#endif
