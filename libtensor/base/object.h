/* Reference-counted objects. Every handle is one, and so are storage and tape nodes. */
#ifndef LIBTENSOR_BASE_OBJECT_H
#define LIBTENSOR_BASE_OBJECT_H

#include <stdatomic.h>
#include <wick/base.h>

/* It lies just before the pointer that stands for the object. */
typedef struct object_header {
    union {
        _Alignas(max_align_t) _Atomic intptr_t references;
        struct object_header *next_dying;
    };
    wk_destructor destroy;
} object_header;

/* An object of `size` zeroed bytes, with one reference that is the caller's and no scope's. */
void *object_new(size_t size, wk_destructor destroy);

/* The same with its bytes not set. */
void *object_allocate(size_t size, wk_destructor destroy);

/* Returns the count from before. Until the process starts a thread, that needs no locked write. */
intptr_t add_references(const void *object, intptr_t change);

static inline void *retain(const void *object)
{
    if (object)
        add_references(object, 1);
    return (void *)object;
}

/* Objects that a destructor releases are queued, so a chain of any length is freed by a loop. */
void release(const void *object);

static inline intptr_t reference_count(const void *object)
{
    return atomic_load_explicit(&((object_header *)object - 1)->references, memory_order_acquire);
}

#endif
