#include "libtensor/object.h"

#include <string.h>

#include "libtensor/memory.h"
#include "libtensor/thread.h"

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

void release(const void *object)
{
    if (!object)
        return;
    object_header *header = (object_header *)object - 1;
    /* A sole owner races with nobody, and can skip the costly atomic write. */
    if (reference_count(object) != 1 &&
        atomic_fetch_sub_explicit(&header->references, 1, memory_order_acq_rel) != 1)
        return;

    thread_state *thread = &this_thread;
    header->next_dying = thread->dying;
    thread->dying = header;
    if (thread->destroying)
        return;
    thread->destroying = true;
    while (thread->dying) {
        header = thread->dying;
        thread->dying = header->next_dying;
        if (header->destroy)
            header->destroy(header + 1);
        memory_free(header);
    }
    thread->destroying = false;
}
