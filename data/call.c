#include "data/call.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

enum {
    MESSAGE_SIZE = 1024,
    LARGEST_PLAUSIBLE_OPTIONS = 4096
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

static bool is_options_size(size_t size)
{
    return size >= sizeof size && size <= LARGEST_PLAUSIBLE_OPTIONS;
}

void data_options_init(void *opts, size_t size, const void *defaults, size_t known)
{
    if (!is_options_size(size)) {
        data_error(WK_ERROR_ARGUMENT, "%zu is not the size of an option struct", size);
    } else if (PRESENT(opts)) {
        memset(opts, 0, size);
        memcpy(opts, defaults, size < known ? size : known);
        memcpy(opts, &size, sizeof size);
    }
}

void data_options_overlay(void *resolved, size_t known, const void *given, const char *type_name)
{
    if (!given)
        return;
    size_t size;
    memcpy(&size, given, sizeof size);
    if (!is_options_size(size)) {
        data_error(WK_ERROR_ARGUMENT, "the options were not made by WK_OPTS or %s_init", type_name);
        return;
    }
    memcpy(resolved, given, size < known ? size : known);
    memcpy(resolved, &known, sizeof known);
}

void *data_allocate(size_t count, size_t item_size)
{
    size_t size;
    return wk_handle_new(__builtin_mul_overflow(count, item_size, &size) ? SIZE_MAX : size, NULL);
}

wk_tensors data_return_tensors(wk_scope *scope, wk_tensors list)
{
    wk_tensor **items = failed() ? NULL : data_allocate((size_t)list.count, sizeof *items);
    for (int64_t i = 0; scope && items && i < list.count; i++)
        items[i] = wk_escape(list.items[i]);
    items = wk_scope_return(scope, items);
    return failed() ? (wk_tensors){0} : (wk_tensors){items, list.count};
}
