#include "libtensor/base/memory.h"

#include <string.h>

#include "libtensor/base/error.h"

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
