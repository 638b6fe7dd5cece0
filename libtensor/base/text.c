#include "libtensor/base/text.h"

#include <stdio.h>
#include <string.h>
#include <wick/text.h>

#include "libtensor/base/memory.h"
#include "libtensor/base/scope.h"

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

/* C1 controls, line separators, the marks that reorder the text around them, and what XML forbids.
 */
static bool is_control(uint32_t code)
{
    return code < 0xa0 || code == 0x61c || code == 0x200e || code == 0x200f ||
           (code >= 0x2028 && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069) ||
           code == 0xfffe || code == 0xffff;
}

/* The length of the character at `text`, or 0 if that is not UTF-8. It also stores its code. */
static int decode(const char *text, uint32_t *code)
{
    static const uint32_t lowest[] = {0, 0, 0x80, 0x800, 0x10000};
    const unsigned char *bytes = (const unsigned char *)text;
    *code = bytes[0];
    if (bytes[0] < 0xc0 || bytes[0] > 0xf4)
        return bytes[0] < 0x80;
    int length = bytes[0] < 0xe0 ? 2 : bytes[0] < 0xf0 ? 3 : 4;
    *code &= 0x7f >> length;
    for (int i = 1; i < length; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return 0;
        *code = *code << 6 | (bytes[i] & 0x3f);
    }
    bool is_surrogate = *code >= 0xd800 && *code <= 0xdfff;
    return *code >= lowest[length] && *code <= 0x10ffff && !is_surrogate ? length : 0;
}

bool is_utf8(const char *text)
{
    uint32_t code;
    for (int length = 1; *text && length > 0; text += length)
        length = decode(text, &code);
    return !*text;
}

/* The length of the character at `text`, or 0 if it must be masked. */
static int harmless_length(const char *text)
{
    uint32_t code;
    int length = decode(text, &code);
    return (code >= ' ' && code <= '~') || !is_control(code) ? length : 0;
}

void wk_mask_controls(char *text)
{
    while (text && *text) {
        int length = harmless_length(text);
        if (length == 0)
            *text++ = '?';
        text += length;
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
        wk_mask_controls(text->items + start);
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
