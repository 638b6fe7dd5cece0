/* Reference-counted objects. Every handle is one, and so are storage and tape nodes. */
#ifndef LIBTENSOR_BASE_OBJECT_H
#define LIBTENSOR_BASE_OBJECT_H

#include <stdatomic.h>
#include <wick/base.h>

/* It lies just before the pointer that stands for the object. */
typedef struct object_header {
    _Alignas(max_align_t) union {
        _Atomic intptr_t references;
        struct object_header *next_dying;
    };
    union {
        wk_destructor destroy;
        const char *former_kind; /* once it is dead */
    };
    const char *kind;       /* of a live handle, such as "wk_module"; else NULL */
    _Atomic uint32_t keeps; /* those of its references that wk_release may drop */
    uint32_t mark;
} object_header;

enum {
    MARK_LIVE = 0x4c495645,
    MARK_DEAD = 0x44454144
};

static inline object_header *header_of(const void *object)
{
    return (object_header *)object - 1;
}

/* Kinds are compared as text, but tensors are checked so often that theirs has one address. */
extern const char tensor_kind[];

/* The kind of a handle that has no type of its own. */
extern const char plain_kind[];

/* An object of `size` zeroed bytes, with one reference that is the caller's and no scope's. */
void *object_new(size_t size, wk_destructor destroy);

/* The same with its bytes not set. */
void *object_allocate(size_t size, wk_destructor destroy);

/* The same for what the user gets to see. When a handle dies, its header stays, marked as dead, and
 * its memory waits to be reused, so that a late use is an error. */
void *handle_new(const char *kind, size_t size, wk_destructor destroy);
void *handle_allocate(const char *kind, size_t size, wk_destructor destroy);

/* Records why `handle` is not a live one of that kind, or of any if that is NULL. The text says
 * which it is, as in "input 2". Where kinds differ only in their address, it returns true. */
bool examine_handle(const void *handle, const char *kind, const char *format, ...)
    WK_PRINTF_LIKE(3, 4);

/* Whether `handle` is a live one of that kind, and else an error that calls it by the given text.
 */
#define CHECK_HANDLE(handle, wanted, ...)                 \
    (((handle) && header_of(handle)->kind == (wanted)) || \
     (examine_handle(handle, wanted, __VA_ARGS__) && (handle)))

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

/* Retains `object`, stores it in the pointer at `slot`, and releases the old value. NULL, as from a
 * call that failed, leaves the slot as it is. */
void replace_retained(void *slot, const void *object);

static inline intptr_t reference_count(const void *object)
{
    return atomic_load_explicit(&header_of(object)->references, memory_order_acquire);
}

#endif
