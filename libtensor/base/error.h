/* Reporting errors, and the checks that a public function starts with. */
#ifndef LIBTENSOR_BASE_ERROR_H
#define LIBTENSOR_BASE_ERROR_H

#include <wick/scope.h>

#include "libtensor/base/object.h"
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

/* PRESENT(a, b) is true if no pointer is NULL and each handle is a live one of its type, and else
 * an error that names the argument. READY also requires that no error is pending: queries use the
 * first, and all else the second. OPTIONAL is PRESENT for handles that may be NULL. */
#define PRESENT(...) ALL_OF(IS_PRESENT, __VA_ARGS__)
#define READY(...) (!failed() && PRESENT(__VA_ARGS__))
#define OPTIONAL(...) ALL_OF(IS_NULL_OR_PRESENT, __VA_ARGS__)

#define IS_PRESENT(argument) is_present(argument, KIND_OF(argument), #argument)
#define IS_NULL_OR_PRESENT(argument) is_null_or_present(argument, KIND_OF(argument), #argument)

/* The kind of handle that a pointer's type stands for, or NULL. A new kind is listed here. */
struct wk_tensor;
struct wk_module;
struct wk_optimizer;
struct wk_schedule;
struct wk_generator;
struct wk_checkpoint;
struct wk_custom_op;
struct wk_op_context;
struct wk_file;
struct wk_plan;
struct wk_profile;
struct wk_trace;
struct wk_grad_scaler;
struct wk_training_plan;
// NOLINTNEXTLINE(bugprone-macro-parentheses)
#define KIND_CASE(type, kind) struct type * : kind, const struct type * : kind
#define NAMED_KIND(type) KIND_CASE(type, #type)
#define KIND_OF(pointer)                                                                     \
    _Generic(pointer, KIND_CASE(wk_tensor, tensor_kind), NAMED_KIND(wk_module),              \
             NAMED_KIND(wk_optimizer), NAMED_KIND(wk_schedule), NAMED_KIND(wk_generator),    \
             NAMED_KIND(wk_checkpoint), NAMED_KIND(wk_custom_op), NAMED_KIND(wk_op_context), \
             NAMED_KIND(wk_file), NAMED_KIND(wk_plan), NAMED_KIND(wk_profile),               \
             NAMED_KIND(wk_trace), NAMED_KIND(wk_grad_scaler), NAMED_KIND(wk_training_plan), \
             default                                                                         \
             : NULL)

/* For up to eight arguments. */
#define ALL_OF(test, ...)                                                                \
    (NINTH(__VA_ARGS__, ALL_8, ALL_7, ALL_6, ALL_5, ALL_4, ALL_3, ALL_2, ALL_1, 0)(test, \
                                                                                   __VA_ARGS__))
#define NINTH(a, b, c, d, e, f, g, h, ninth, ...) ninth
#define ALL_1(test, a) test(a)
#define ALL_2(test, a, ...) test(a) && ALL_1(test, __VA_ARGS__)
#define ALL_3(test, a, ...) test(a) && ALL_2(test, __VA_ARGS__)
#define ALL_4(test, a, ...) test(a) && ALL_3(test, __VA_ARGS__)
#define ALL_5(test, a, ...) test(a) && ALL_4(test, __VA_ARGS__)
#define ALL_6(test, a, ...) test(a) && ALL_5(test, __VA_ARGS__)
#define ALL_7(test, a, ...) test(a) && ALL_6(test, __VA_ARGS__)
#define ALL_8(test, a, ...) test(a) && ALL_7(test, __VA_ARGS__)

void record_missing_argument(const char *name);

static inline bool is_present(const void *argument, const char *kind, const char *name)
{
    if (!kind)
        return argument || (record_missing_argument(name), false);
    bool is_usable = wk_check_handle(argument, kind, name);
    if (is_usable && !argument)
        __builtin_unreachable();
    return is_usable;
}

static inline bool is_null_or_present(const void *argument, const char *kind, const char *name)
{
    return !argument || is_present(argument, kind, name);
}

#endif
