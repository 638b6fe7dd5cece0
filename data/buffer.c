#include "data/buffer.h"

#include <locale.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

enum {
    FIRST_CAPACITY = 256
};

static void destroy_buffer(void *self)
{
    wk_release(((buffer *)self)->bytes);
}

/* Makes room for `extra` more bytes and the NUL. */
static bool reserve(buffer *self, size_t extra)
{
    if (failed())
        return false;
    if (extra < self->capacity - self->size)
        return true;
    size_t capacity = self->size * 2 + extra + FIRST_CAPACITY;
    char *bytes = data_allocate(capacity, 1);
    if (!bytes)
        return false;
    if (self->size > 0)
        memcpy(bytes, self->bytes, self->size);
    wk_set(&self->bytes, bytes);
    wk_drop(bytes);
    self->capacity = capacity;
    return true;
}

buffer *buffer_new(void)
{
    buffer *self = wk_handle_new(sizeof *self, destroy_buffer);
    return self && reserve(self, 0) ? self : NULL;
}

void buffer_truncate(buffer *self, size_t size)
{
    self->size = size;
    self->bytes[size] = '\0';
}

char *buffer_extend(buffer *self, size_t size)
{
    if (!reserve(self, size))
        return NULL;
    buffer_truncate(self, self->size + size);
    return self->bytes + self->size - size;
}

bool buffer_append(buffer *self, const void *bytes, size_t size)
{
    char *room = buffer_extend(self, size);
    if (room && size > 0)
        memcpy(room, bytes, size);
    return room;
}

bool buffer_format(buffer *self, const char *format, ...)
{
    locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    if (!plain)
        return fail(WK_ERROR_MEMORY, "out of memory for a locale");
    locale_t hosts = uselocale(plain);
    va_list arguments;
    va_start(arguments, format);
    size_t length = (size_t)vsnprintf(NULL, 0, format, arguments);
    va_end(arguments);
    bool fits = reserve(self, length);
    if (fits) {
        va_start(arguments, format);
        vsnprintf(self->bytes + self->size, length + 1, format, arguments);
        va_end(arguments);
        self->size += length;
    }
    uselocale(hosts);
    freelocale(plain);
    return fits;
}

const char *masked_copy(const char *text)
{
    size_t size = strlen(text) + 1;
    char *copy = data_allocate(size, 1);
    if (!copy)
        return "";
    wk_mask_controls(memcpy(copy, text, size));
    return copy;
}

wk_status buffer_save(const buffer *self, const char *path)
{
    wk_file *file = wk_file_create(path);
    if (!file)
        return wk_error();
    wk_file_write(file, self->bytes, self->size);
    return wk_file_commit(file);
}
