/* Text that grows. Start it zeroed. A failed append records an error, and is otherwise ignored. */
#ifndef LIBTENSOR_BASE_TEXT_H
#define LIBTENSOR_BASE_TEXT_H

#include <stdarg.h>

#include "libtensor/base/error.h"

typedef struct text_builder {
    char *items;
    size_t count, capacity;
    bool incomplete;
} text_builder;

void text_append(text_builder *text, const char *format, ...) WK_PRINTF_LIKE(2, 3);

/* text_append for names from files, through wk_mask_controls. */
void text_append_masked(text_builder *text, const char *format, ...) WK_PRINTF_LIKE(2, 3);

/* Appends a number with up to `digits` significant digits, and a point whatever the locale. */
void text_append_number(text_builder *text, double value, int digits);

/* Frees the builder, and returns its text in the current scope, or NULL if an append failed. */
const char *text_finish(text_builder *text);

bool is_utf8(const char *text);

/* Formats into the `size` bytes that `allocate` gives, or is NULL if that is. */
char *format_into(char *(*allocate)(void *owner, size_t size), void *owner, const char *format,
                  va_list arguments) WK_PRINTF_LIKE(3, 0);

#endif
