#include "libtensor/text.h"

#include <stdio.h>
#include <string.h>

#include "libtensor/memory.h"
#include "libtensor/scope.h"

char *format_into(char *(*allocate)(void *owner, size_t size), void *owner, const char *format,
                  va_list arguments)
{
    va_list copy;
    va_copy(copy, arguments);
    size_t size = (size_t)vsnprintf(NULL, 0, format, copy) + 1;
    va_end(copy);
    char *text = allocate(owner, size);
    if (text)
        vsnprintf(text, size, format, arguments);
    return text;
}

/* The last of the new bytes is for the NUL, which is not counted. */
static char *extend(void *builder, size_t size)
{
    text_builder *text = builder;
    if (!memory_reserve(&text->items, &text->capacity, text->count + size, 1)) {
        text->incomplete = true;
        return NULL;
    }
    text->count += size - 1;
    return text->items + text->count - (size - 1);
}

void text_append(text_builder *text, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    format_into(extend, text, format, arguments);
    va_end(arguments);
}

void mask_controls(char *text)
{
    for (char *c = text; *c; c++) {
        bool is_c1 = c[0] == '\xc2' && ((unsigned char)c[1] & 0xe0) == 0x80; /* U+0080 to U+009F */
        if (is_c1)
            *c++ = '?';
        if (is_c1 || (unsigned char)*c < ' ' || *c == '\x7f')
            *c = '?';
    }
}

void text_append_masked(text_builder *text, const char *format, ...)
{
    size_t start = text->count;
    va_list arguments;
    va_start(arguments, format);
    format_into(extend, text, format, arguments);
    va_end(arguments);
    if (text->count > start)
        mask_controls(text->items + start);
}

void text_append_number(text_builder *text, double value, int digits)
{
    static const char plain[] = "0123456789+-einfa";
    char number[64];
    snprintf(number, sizeof number, "%.*g", digits, value);
    size_t whole = strspn(number, plain);
    const char *fraction = number + whole + strcspn(number + whole, plain);
    text_append(text, "%.*s%s%s", (int)whole, number, *fraction ? "." : "", fraction);
}

const char *text_finish(text_builder *text)
{
    const char *result =
        text->incomplete ? NULL : scope_format("%s", text->items ? text->items : "");
    memory_free(text->items);
    *text = (text_builder){0};
    return result;
}
