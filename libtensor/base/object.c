#include "libtensor/base/object.h"

#include <string.h>

#include "libtensor/base/memory.h"
#include "libtensor/os/thread.h"

#if __has_include(<sys/single_threaded.h>)
#include <sys/single_threaded.h>
#define IS_ONLY_THREAD __libc_single_threaded
#else
#define IS_ONLY_THREAD false
#endif

void *object_allocate(size_t size, wk_destructor destroy)
{
    object_header *header = memory_allocate(size < SIZE_MAX / 2 ? sizeof *header + size : size);
    if (!header)
        return NULL;
    atomic_init(&header->references, 1);
    header->destroy = destroy;
    return header + 1;
}

void *object_new(size_t size, wk_destructor destroy)
{
    void *object = object_allocate(size, destroy);
    return object ? memset(object, 0, size) : NULL;
}

intptr_t add_references(const void *object, intptr_t change)
{
    _Atomic intptr_t *references = &((object_header *)object - 1)->references;
    if (!IS_ONLY_THREAD)
        return atomic_fetch_add_explicit(references, change, memory_order_release);
    intptr_t count = atomic_load_explicit(references, memory_order_relaxed);
    atomic_store_explicit(references, count + change, memory_order_relaxed);
    return count;
}

void release(const void *object)
{
    if (!object)
        return;
    object_header *header = (object_header *)object - 1;
    /* A sole owner races with nobody, and can skip the costly atomic write. */
    if (atomic_load_explicit(&header->references, memory_order_relaxed) != 1 &&
        add_references(object, -1) != 1)
        return;
    /* Only the last owner waits for the others' writes. Were each to, ThreadSanitizer would see an
     * order among all threads that share a tensor, and miss their races. */
    (void)atomic_load_explicit(&header->references, memory_order_acquire);
    if (!header->destroy) {
        memory_free(header);
        return;
    }

    thread_state *thread = &this_thread;
    header->next_dying = thread->dying;
    thread->dying = header;
    if (thread->destroying)
        return;
    thread->destroying = true;
    while (thread->dying) {
        header = thread->dying;
        thread->dying = header->next_dying;
        header->destroy(header + 1);
        memory_free(header);
    }
    thread->destroying = false;
}
