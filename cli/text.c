#include "cli/text.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

static const char *format_list(const char *pattern, va_list arguments)
{
    va_list copy;
    va_copy(copy, arguments);
    int length = vsnprintf(NULL, 0, pattern, copy);
    va_end(copy);
    char *text = length < 0 ? NULL : wk_handle_new((size_t)length + 1, NULL);
    if (!text) {
        wk_set_error(WK_ERROR_MEMORY, "out of memory");
        return "";
    }
    vsnprintf(text, (size_t)length + 1, pattern, arguments);
    return text;
}

#define FORMAT_ARGUMENTS(text, pattern)                       \
    va_list arguments;                                        \
    va_start(arguments, pattern);                             \
    const char *const text = format_list(pattern, arguments); \
    va_end(arguments)

const char *format(const char *pattern, ...)
{
    FORMAT_ARGUMENTS(text, pattern);
    return text;
}

bool fail(const char *pattern, ...)
{
    FORMAT_ARGUMENTS(message, pattern);
    wk_set_error(WK_ERROR_ARGUMENT, message);
    return false;
}

bool misuse(const char *pattern, ...)
{
    FORMAT_ARGUMENTS(message, pattern);
    wk_set_error(STATUS_MISUSE, message);
    return false;
}

void note(const char *pattern, ...)
{
    FORMAT_ARGUMENTS(message, pattern);
    fprintf(stderr, "wick: %s\n", printable(message));
}

bool explain_failure(const char *before, const char *after)
{
    wk_status status = wk_error();
    const char *message = format("%s%s%s", before, wk_error_message(), after);
    wk_clear_error();
    wk_set_error(status, message);
    return false;
}

const char *listed(const char *list, const char *item)
{
    return list && *list ? format("%s, %s", list, item) : format("%s", item ? item : "");
}

bool same_text(const char *a, const char *b)
{
    return a && b && strcmp(a, b) == 0;
}

bool ends_with(const char *text, const char *ending)
{
    size_t length = strlen(text), tail = strlen(ending);
    return length >= tail && strcasecmp(text + length - tail, ending) == 0;
}

bool is_one_of(const char *word, const char *words)
{
    for (;; words++) {
        size_t length = strcspn(words, "|");
        if (strlen(word) == length && strncmp(word, words, length) == 0)
            return true;
        words += length;
        if (!*words)
            return false;
    }
}

assignment split_assignment(const char *text)
{
    const char *sign = strrchr(text, '=');
    if (!sign)
        return (assignment){NULL, text};
    return (assignment){format("%.*s", (int)(sign - text), text), sign + 1};
}

/* C1 controls, line separators, and the marks that reorder the text around them. */
static bool is_control(uint32_t code)
{
    return code < 0xa0 || code == 0x61c || code == 0x200e || code == 0x200f ||
           (code >= 0x2028 && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);
}

/* The length of the character at `bytes`, or 0 if it must be escaped. */
static int harmless_length(const unsigned char *bytes)
{
    static const uint32_t lowest[] = {0, 0, 0x80, 0x800, 0x10000};
    if (bytes[0] < 0xc0 || bytes[0] > 0xf4)
        return bytes[0] >= 0x20 && bytes[0] < 0x7f;
    int length = bytes[0] < 0xe0 ? 2 : bytes[0] < 0xf0 ? 3 : 4;
    uint32_t code = bytes[0] & (0x7f >> length);
    for (int i = 1; i < length; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return 0;
        code = code << 6 | (bytes[i] & 0x3f);
    }
    bool is_valid = code >= lowest[length] && code <= 0x10ffff && (code < 0xd800 || code > 0xdfff);
    return is_valid && !is_control(code) ? length : 0;
}

const char *printable(const char *text)
{
    char *result = wk_handle_new(4 * strlen(text) + 1, NULL), *end = result;
    if (!result)
        return "";
    for (const unsigned char *bytes = (const unsigned char *)text; *bytes;) {
        int length = harmless_length(bytes);
        if (length == 0)
            end += snprintf(end, 5, "\\x%02x", *bytes++);
        while (length-- > 0)
            *end++ = (char)*bytes++;
    }
    return result;
}

const char *dims_text(wk_dims dims)
{
    const char *sizes = "";
    for (int i = 0; i < dims.count; i++)
        sizes = listed(sizes, format("%" PRId64, dims.items[i]));
    return format("[%s]", sizes);
}

json_t *json_text(const char *text)
{
    json_t *string = json_string(text);
    return string ? string : json_string(printable(text));
}

json_t *json_with_item(json_t *array, json_t *item)
{
    if (json_array_append_new(array, item) == 0)
        return array;
    json_decref(array);
    return NULL;
}

json_t *json_names(wk_names names)
{
    json_t *array = json_array();
    for (int64_t i = 0; i < names.count; i++)
        array = json_with_item(array, json_text(names.items[i]));
    return array;
}

const char *json_to_text(json_t *value, size_t flags)
{
    char *dump = value ? json_dumps(value, flags | JSON_ENSURE_ASCII) : NULL;
    json_decref(value);
    if (!dump)
        wk_set_error(WK_ERROR_MEMORY, "out of memory");
    const char *text = format("%s", dump ? dump : "");
    free(dump);
    return text;
}
