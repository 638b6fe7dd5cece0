#include "libtensor/base/error.h"
#include "libtensor/os/lock.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <wick/text.h>

static wk_error_handler current_handler = wk_print_error;
static void *current_handler_user;

static void notify(wk_status status, const char *message)
{
    lock_library();
    wk_error_handler handler = current_handler;
    void *user = current_handler_user;
    unlock_library();
    if (handler && this_thread.mute_depth == 0)
        handler(status, message, user);
}

static int write_prefix(char *text, size_t size)
{
    const char *name = this_thread.api_name;
    const char *path = this_thread.location ? this_thread.location->path(this_thread.location) : "";
    if (*path)
        return snprintf(text, size, "%.100s%s(in \"%.400s\"): ", name ? name : "", name ? " " : "",
                        path);
    return name ? snprintf(text, size, "%.100s: ", name) : 0;
}

static void record_formatted(wk_status status, const char *format, va_list arguments)
{
    if (failed())
        return;
    this_thread.error = status;

    /* The arguments may quote an earlier message, so the text is built apart from it. */
    char text[ERROR_MESSAGE_SIZE];
    int used = write_prefix(text, sizeof text);
    vsnprintf(text + used, sizeof text - (size_t)used, format, arguments);
    memcpy(this_thread.error_message, text, strlen(text) + 1);
    notify(status, text);
}

void record_error(wk_status status, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    record_formatted(status, format, arguments);
    va_end(arguments);
}

bool wk_fail(wk_status status, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    record_formatted(status == WK_OK ? WK_ERROR_USER : status, format ? format : "error",
                     arguments);
    va_end(arguments);
    return false;
}

const char *wk_enter_call(const char *name)
{
    return api_enter(name);
}

void wk_leave_call(const char *outer)
{
    api_leave(&outer);
}

void record_missing_argument(const char *name)
{
    record_error(WK_ERROR_ARGUMENT, "the argument `%s` is NULL", name);
}

void warn(const char *format, ...)
{
    char text[ERROR_MESSAGE_SIZE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    notify(WK_OK, text);
}

void errors_mute(void)
{
    this_thread.mute_depth++;
}

void errors_unmute(bool drop_error)
{
    this_thread.mute_depth--;
    if (drop_error)
        wk_clear_error();
    else if (failed())
        notify(this_thread.error, this_thread.error_message);
}

wk_status wk_error(void)
{
    return this_thread.error;
}

const char *wk_error_message(void)
{
    return failed() ? this_thread.error_message : "";
}

void wk_clear_error(void)
{
    this_thread.error = WK_OK;
}

wk_status wk_set_error(wk_status status, const char *message)
{
    wk_fail(status, "%s", message ? message : "error");
    return wk_error();
}

void wk_set_error_handler(wk_error_handler handler, void *user)
{
    lock_library();
    current_handler = handler;
    current_handler_user = user;
    unlock_library();
}

void wk_print_error(wk_status status, const char *message, void *user)
{
    (void)user;
    /* Messages quote names from files, which must not steer the terminal. */
    char text[ERROR_MESSAGE_SIZE];
    snprintf(text, sizeof text, "%s", message ? message : "");
    wk_mask_controls(text);
    fprintf(stderr, "wick: %s%s\n", status == WK_OK ? "warning: " : "", text);
}

const char *wk_version(void)
{
    return WK_VERSION;
}
