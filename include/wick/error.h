/* Errors.
 *
 * A failed call returns NULL or a status, and records the thread's first error. Until
 * wk_clear_error, every op, step, save and export then fails without writing anything, while
 * queries, zeroing gradients and releasing still work. So one check after a whole step is enough.
 */
#ifndef WICK_ERROR_H
#define WICK_ERROR_H

#include <wick/base.h>

WK_BEGIN_API

typedef enum wk_status {
    WK_OK = 0,
    WK_ERROR_ARGUMENT = 1,    /* a NULL or an invalid value */
    WK_ERROR_SHAPE = 2,       /* sizes or dimensions that do not fit */
    WK_ERROR_DTYPE = 3,       /* an element type that the op does not take */
    WK_ERROR_INDEX = 4,       /* an index or label out of range */
    WK_ERROR_MEMORY = 5,      /* an allocation failed, or a size overflows */
    WK_ERROR_IO = 6,          /* a file could not be read or written */
    WK_ERROR_FORMAT = 7,      /* a file's contents are invalid */
    WK_ERROR_UNSUPPORTED = 8, /* valid, but beyond this library or this machine */
    WK_ERROR_AUTOGRAD = 9,    /* a gradient cannot be computed */
    WK_ERROR_TRACE = 10,      /* a call cannot be traced or exported exactly */
    WK_ERROR_USER = 11,       /* free for the host's own errors */
    WK_ERROR_DEVICE = 12,     /* a device is missing or lost, or a tensor is on the wrong one */
} wk_status;

/* This thread's pending error, or WK_OK. */
wk_status wk_error(void);

/* The text of the pending error, or "". It is valid until the error is cleared. */
const char *wk_error_message(void);

/* Forgets the pending error, so that calls work again. */
void wk_clear_error(void);

/* Records an error with a copy of `message`, unless one is pending. Returns the pending status. */
wk_status wk_set_error(wk_status status, const char *message);

/* The same with a message that is formatted as by printf. It returns false, so that a check can end
 * in `return wk_fail(WK_ERROR_USER, "%s has no rows", path)`. */
bool wk_fail(wk_status status, const char *format, ...) WK_PRINTF_LIKE(2, 3);

/* For a library of your own. Between these two, messages start with `name`, unless an outer call
 * has given one. NULL hides the outer name, as around a user's callback. The name is not copied.
 * Pass what the first returns to the second. */
const char *wk_enter_call(const char *name);
void wk_leave_call(const char *outer);

/* Called on the failing thread when an error is recorded, and with WK_OK for a warning. */
typedef void (*wk_error_handler)(wk_status status, const char *message, void *user);

/* Replaces the handler of all threads; NULL silences it. The default is wk_print_error. */
void wk_set_error_handler(wk_error_handler handler, void *user);

/* The default handler: prints one line on stderr, with control characters replaced. */
void wk_print_error(wk_status status, const char *message, void *user);

WK_END_API

#endif
