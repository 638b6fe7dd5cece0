#include "data/call.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

enum {
    MESSAGE_SIZE = 1024
};

static _Thread_local const char *api_name;

const char *data_api_enter(const char *name)
{
    const char *outer = api_name;
    if (!outer)
        api_name = name;
    return outer;
}

void data_api_leave(const char *const *outer)
{
    api_name = *outer;
}

void data_error(wk_status status, const char *format, ...)
{
    char text[MESSAGE_SIZE];
    int used = api_name ? snprintf(text, sizeof text, "%s: ", api_name) : 0;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text + used, sizeof text - (size_t)used, format, arguments);
    va_end(arguments);
    wk_set_error(status, text);
}

void *data_allocate(size_t count, size_t item_size)
{
    size_t size;
    return wk_handle_new(__builtin_mul_overflow(count, item_size, &size) ? SIZE_MAX : size, NULL);
}

bool check_index(int64_t index, int64_t count, const char *what)
{
    return (index >= 0 && index < count) ||
           fail(WK_ERROR_INDEX, "there is no %s %" PRId64 " among %" PRId64, what, index, count);
}
