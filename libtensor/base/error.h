/* Reporting errors, and the checks that a public function starts with. */
#ifndef LIBTENSOR_BASE_ERROR_H
#define LIBTENSOR_BASE_ERROR_H

#include "libtensor/os/thread.h"

#define COUNT_OF(array) ((int)(sizeof(array) / sizeof((array)[0])))

/* Records an error, prefixed with the public function and the module's path. */
void record_error(wk_status status, const char *format, ...) WK_PRINTF_LIKE(2, 3);

/* The same as an expression that is false, or NULL, for `return fail(...)`. */
#define fail(...) (record_error(__VA_ARGS__), false)
#define fail_null(...) (record_error(__VA_ARGS__), NULL)

/* Tells the handler of something that is not an error. */
void warn(const char *format, ...) WK_PRINTF_LIKE(1, 2);

static inline bool failed(void)
{
    return this_thread.error != WK_OK;
}

/* Between these, errors are recorded without calling the handler, for an attempt that may fail.
 * errors_unmute drops the error if asked to, and otherwise reports it. Calls nest. */
void errors_mute(void);
void errors_unmute(bool drop_error);

static inline const char *api_enter(const char *name)
{
    const char *outer = this_thread.api_name;
    if (!outer || !name)
        this_thread.api_name = name;
    return outer;
}

static inline void api_leave(const char *const *outer)
{
    this_thread.api_name = *outer;
}

#define API_FRAME(name) \
    const char *const api_outer __attribute__((cleanup(api_leave), unused)) = api_enter(name)

/* The first line of a public function. Errors then carry its name, also when they come from the
 * public functions that it is built from. */
#define API_CALL API_FRAME(__func__)

/* The first line of a block that calls the user's code, whose calls get their own names again. */
#define USER_CALLBACK API_FRAME(NULL)

/* PRESENT(a, b) is true if no pointer is NULL, and else an error that names the argument. READY
 * also requires that no error is pending: queries use the first, and all else the second. */
#define PRESENT(...)                                               \
    all_present(#__VA_ARGS__, WK_ARRAY(const void *, __VA_ARGS__), \
                WK_LENGTH(const void *, __VA_ARGS__))
#define READY(...) (!failed() && PRESENT(__VA_ARGS__))

void record_missing_argument(const char *names, int index);

static inline bool all_present(const char *names, const void *const *pointers, int count)
{
    for (int i = 0; i < count; i++) {
        if (!pointers[i]) {
            record_missing_argument(names, i);
            return false;
        }
    }
    return true;
}

#endif
