/* All of wick's memory comes through here, and goes to a per-thread cache when it is freed. */
#ifndef LIBTENSOR_BASE_MEMORY_H
#define LIBTENSOR_BASE_MEMORY_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The alignment of tensor data and of kernels' workspaces: a cache line. */
enum {
    DATA_ALIGNMENT = 64
};

static inline size_t align_size(size_t size)
{
    return (size + DATA_ALIGNMENT - 1) & ~(size_t)(DATA_ALIGNMENT - 1);
}

static inline void *align_pointer(void *pointer)
{
    return (char *)pointer + (-(uintptr_t)pointer & (DATA_ALIGNMENT - 1));
}

/* These return NULL, with an error recorded, when memory runs out. */
void *memory_allocate(size_t size);
void *memory_zeroed(size_t count, size_t item_size);
char *memory_copy_text(const char *text);

void memory_free(void *memory);

/* Makes room for `needed` items in a growing array, where `items` is the address of its pointer.
 * On failure the array is as it was. */
bool memory_reserve(void *items, size_t *capacity, size_t needed, size_t item_size);

/* A growing array. Start it zeroed, and end it with memory_free(list.items). */
#define LIST_OF(type)           \
    struct {                    \
        type *items;            \
        size_t count, capacity; \
    }

/* Appends a value, and is false on failure. */
#define LIST_PUSH(list, ...)                                              \
    (memory_reserve(&(list)->items, &(list)->capacity, (list)->count + 1, \
                    sizeof(__typeof__(*(list)->items))) &&                \
     ((list)->items[(list)->count] = (__VA_ARGS__), ++(list)->count))

#endif
