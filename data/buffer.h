/* Bytes that grow: text, or an array of one type. */
#ifndef DATA_BUFFER_H
#define DATA_BUFFER_H

#include "data/call.h"

typedef struct buffer {
    char *bytes; /* aligned as by malloc, and always followed by a NUL */
    size_t size, capacity;
} buffer;

/* An empty buffer, as a handle of the current scope. */
buffer *buffer_new(void);

/* These do nothing, and are false, once an error is pending. So one check can follow many. */
bool buffer_append(buffer *self, const void *bytes, size_t size);
bool buffer_format(buffer *self, const char *format, ...)
    WK_PRINTF_LIKE(2, 3); /* in the C locale */

/* Appends `size` bytes for the caller to fill, and returns them, or NULL once an error is pending.
 */
char *buffer_extend(buffer *self, size_t size);

/* Shortens it to `size` bytes. */
void buffer_truncate(buffer *self, size_t size);

/* Writes it as a file, whole or not at all. */
wk_status buffer_save(const buffer *self, const char *path);

#define BUFFER_ITEMS(self, type) ((type *)(self)->bytes)
#define BUFFER_COUNT(self, type) ((int64_t)((self)->size / sizeof(type)))

/* `text` through wk_mask_controls, in the current scope. On failure it is "". */
const char *masked_copy(const char *text);

#endif
