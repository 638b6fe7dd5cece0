#include "libtensor/base/object.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "libtensor/base/error.h"
#include "libtensor/base/memory.h"

#if __has_include(<sys/single_threaded.h>)
#include <sys/single_threaded.h>
#define IS_ONLY_THREAD __libc_single_threaded
#else
#define IS_ONLY_THREAD false
#endif

/* The bytes of dead handles that wait for reuse, in each size class. A step makes many tensors. */
enum {
    TENSOR_DELAY = 256 << 10,
    OTHER_DELAY = 32 << 10
};

const char tensor_kind[] = "wk_tensor";
const char plain_kind[] = "plain handle";

static size_t with_header(size_t size)
{
    return size < SIZE_MAX / 2 ? sizeof(object_header) + size : size;
}

static void *begin_life(object_header *header, const char *kind, wk_destructor destroy)
{
    if (!header)
        return NULL;
    atomic_init(&header->references, 1);
    atomic_init(&header->keeps, 0);
    header->destroy = destroy;
    header->kind = kind;
    header->mark = MARK_LIVE;
    return header + 1;
}

static inline void end_life(thread_state *thread, object_header *header)
{
    header->mark = MARK_DEAD;
    header->former_kind = header->kind;
    header->kind = NULL;
    if (header->former_kind)
        handle_memory_free(&thread->cache, header);
    else
        cache_free(&thread->cache, header);
}

void *object_allocate(size_t size, wk_destructor destroy)
{
    return begin_life(memory_allocate(with_header(size)), NULL, destroy);
}

void *handle_allocate(const char *kind, size_t size, wk_destructor destroy)
{
    size_t delay = kind == tensor_kind ? TENSOR_DELAY : OTHER_DELAY;
    return begin_life(handle_memory_allocate(with_header(size), delay), kind, destroy);
}

void *object_new(size_t size, wk_destructor destroy)
{
    void *object = object_allocate(size, destroy);
    return object ? memset(object, 0, size) : NULL;
}

void *handle_new(const char *kind, size_t size, wk_destructor destroy)
{
    void *handle = handle_allocate(kind, size, destroy);
    return handle ? memset(handle, 0, size) : NULL;
}

intptr_t add_references(const void *object, intptr_t change)
{
    _Atomic intptr_t *references = &header_of(object)->references;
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
    object_header *header = header_of(object);
    /* A sole owner races with nobody, and can skip the costly atomic write. */
    if (atomic_load_explicit(&header->references, memory_order_relaxed) != 1 &&
        add_references(object, -1) != 1)
        return;
    /* Only the last owner waits for the others' writes. Were each to, ThreadSanitizer would see an
     * order among all threads that share a tensor, and miss their races. */
    (void)atomic_load_explicit(&header->references, memory_order_acquire);
    thread_state *thread = &this_thread;
    if (!header->destroy) {
        end_life(thread, header);
        return;
    }

    header->next_dying = thread->dying;
    thread->dying = header;
    if (thread->destroying)
        return;
    thread->destroying = true;
    while (thread->dying) {
        header = thread->dying;
        thread->dying = header->next_dying;
        header->destroy(header + 1);
        end_life(thread, header);
    }
    thread->destroying = false;
}

void replace_retained(void *slot, const void *object)
{
    if (!object)
        return;
    void *old;
    memcpy(&old, slot, sizeof old);
    retain(object);
    memcpy(slot, &object, sizeof object);
    release(old);
}

bool examine_handle(const void *handle, const char *kind, const char *format, ...)
{
    const object_header *header = handle ? header_of(handle) : NULL;
    bool is_live = header && header->mark == MARK_LIVE;
    if (is_live && (!kind || (header->kind && strcmp(header->kind, kind) == 0)))
        return true;

    char subject[200];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(subject, sizeof subject, format, arguments);
    va_end(arguments);
    if (!header)
        return fail(WK_ERROR_ARGUMENT, "%s is NULL", subject);
    if (is_live)
        return fail(WK_ERROR_ARGUMENT, "%s is a %s; pass a %s", subject,
                    header->kind ? header->kind : plain_kind, kind);
    if (header->mark != MARK_DEAD)
        return fail(WK_ERROR_ARGUMENT, "%s is not a handle; pass one that wick returned", subject);
    return fail(WK_ERROR_ARGUMENT,
                "%s is a %s that was released, as happens when its scope closes; hold it with "
                "wk_keep or wk_set, or pass it out with wk_scope_return",
                subject, header->former_kind ? header->former_kind : plain_kind);
}
