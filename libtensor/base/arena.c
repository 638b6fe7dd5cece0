#include "libtensor/base/arena.h"

#include <stdarg.h>
#include <string.h>

#include "libtensor/base/memory.h"
#include "libtensor/base/object.h"
#include "libtensor/base/scope.h"
#include "libtensor/base/text.h"

enum {
    CHUNK_SIZE = 8000
};

struct arena {
    LIST_OF(void *) objects; /* its chunks, and the handles that it retains */
    char *next;
    size_t room;
};

static void destroy_arena(void *self)
{
    arena *owner = self;
    for (size_t i = 0; i < owner->objects.count; i++)
        release(owner->objects.items[i]);
    memory_free(owner->objects.items);
}

arena *arena_new(void)
{
    return wk_handle_new(sizeof(arena), destroy_arena);
}

void *arena_retain(arena *owner, void *handle)
{
    return handle && LIST_PUSH(&owner->objects, handle) ? retain(handle) : NULL;
}

static void *new_chunk(arena *owner, size_t size)
{
    void *chunk = object_new(size, NULL);
    void *kept = arena_retain(owner, chunk);
    release(chunk);
    return kept;
}

void *arena_allocate(arena *owner, size_t count, size_t item_size)
{
    size_t size;
    if (__builtin_mul_overflow(count, item_size, &size))
        size = SIZE_MAX;
    if (size > CHUNK_SIZE / 4)
        return new_chunk(owner, size);

    size += -size % _Alignof(max_align_t);
    if (!owner->next || size > owner->room) {
        owner->next = new_chunk(owner, CHUNK_SIZE);
        owner->room = CHUNK_SIZE;
        if (!owner->next)
            return NULL;
    }
    owner->next += size;
    owner->room -= size;
    return owner->next - size;
}

void *arena_copy(arena *owner, const void *items, size_t count, size_t item_size)
{
    void *copy = arena_allocate(owner, count, item_size);
    return copy && items ? memcpy(copy, items, count * item_size) : copy;
}

static char *allocate_text(void *owner, size_t size)
{
    return arena_allocate(owner, size, 1);
}

char *arena_format(arena *owner, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = format_into(allocate_text, owner, format, arguments);
    va_end(arguments);
    return text;
}
