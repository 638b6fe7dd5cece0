#include "libtensor/text.h"

#include <stdio.h>
#include <string.h>

#include "libtensor/memory.h"
#include "libtensor/scope.h"

void text_append(text_builder *text, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    size_t length = (size_t)vsnprintf(NULL, 0, format, arguments);
    va_end(arguments);
    if (!memory_reserve(&text->items, &text->capacity, text->count + length + 1, 1)) {
        text->incomplete = true;
        return;
    }
    va_start(arguments, format);
    vsnprintf(text->items + text->count, length + 1, format, arguments);
    va_end(arguments);
    text->count += length;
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
