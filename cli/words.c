#include "cli/words.h"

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

void note(const char *pattern, ...)
{
    FORMAT_ARGUMENTS(message, pattern);
    fprintf(stderr, "wick: %s\n", printable(with_own_cures(message)));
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

const char *printable(const char *text)
{
    size_t length = strlen(text);
    char *masked = wk_handle_new(length + 1, NULL);
    char *result = wk_handle_new(4 * length + 1, NULL), *end = result;
    if (!masked || !result)
        return "";
    wk_mask_controls(memcpy(masked, text, length + 1));
    for (size_t i = 0; i < length; i++)
        end += snprintf(end, 5, masked[i] == text[i] ? "%c" : "\\x%02x", (unsigned char)text[i]);
    return result;
}

const char *dims_text(wk_dims dims)
{
    const char *sizes = "";
    for (int i = 0; i < dims.count; i++)
        sizes = listed(sizes, format("%" PRId64, dims.items[i]));
    return format("[%s]", sizes);
}
