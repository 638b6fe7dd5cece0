/* How a public function of libwick_data starts and fails. These mirror libtensor's, which a library
 * built on the public API cannot reach. */
#ifndef DATA_CALL_H
#define DATA_CALL_H

#include <errno.h>
#include <inttypes.h>
#include <wick/data.h>
#include <wick/wick.h>

#define COUNT_OF(array) ((int)(sizeof(array) / sizeof((array)[0])))

/* wk_fail as an expression that is plainly false, or NULL, for `return fail(...)`. */
#define fail(...) (wk_fail(__VA_ARGS__), false)
#define fail_null(...) (wk_fail(__VA_ARGS__), NULL)

static inline bool failed(void)
{
    return wk_error() != WK_OK;
}

/* What a failed call of the system amounts to. A lack of memory is no fault of the file. */
static inline wk_status status_of_errno(void)
{
    return errno == ENOMEM ? WK_ERROR_MEMORY : WK_ERROR_IO;
}

static inline void leave_call(const char *const *outer)
{
    wk_leave_call(*outer);
}

/* The first line of a public function, whose name its errors then carry. */
#define API_CALL                                                               \
    const char *const api_outer __attribute__((cleanup(leave_call), unused)) = \
        wk_enter_call(__func__)

/* The kind of handle that a pointer's type stands for, or NULL. */
// NOLINTNEXTLINE(bugprone-macro-parentheses)
#define NAMED_KIND(type) struct type * : #type, const struct type * : #type
#define KIND_OF(pointer)                                                                     \
    _Generic(pointer, NAMED_KIND(wk_tensor), NAMED_KIND(wk_generator), NAMED_KIND(wk_table), \
             NAMED_KIND(wk_image_folder), NAMED_KIND(wk_loader), NAMED_KIND(wk_metrics),     \
             NAMED_KIND(wk_progress), default                                                \
             : NULL)

/* PRESENT is true if the pointer is not NULL and, for a handle, is a live one of its type. Else it
 * is an error that names it. READY also requires that no error is pending: queries use the first,
 * and all else the second. */
#define PRESENT(pointer) (FUNCTION_PRESENT(pointer) && OPTIONAL(pointer))
#define READY(pointer) (!failed() && PRESENT(pointer))

/* Its two halves: for a function, and for a handle that may be NULL. */
#define FUNCTION_PRESENT(pointer) \
    ((pointer) || fail(WK_ERROR_ARGUMENT, "the argument `%s` is NULL", #pointer))
#define OPTIONAL(pointer) is_null_or_usable(pointer, KIND_OF(pointer), #pointer)

static inline bool is_null_or_usable(const void *argument, const char *kind, const char *name)
{
    return !argument || !kind || wk_check_handle(argument, kind, name);
}

/* The body of an option type's init function: DEFAULT_OPTS(type, opts, size, .field = value). */
#define DEFAULT_OPTS(type, opts, size, ...) \
    wk_opts_fill(opts, size, &(type){.struct_size = sizeof(type), __VA_ARGS__})

/* The caller's options by value, with defaults for NULL and for fields that the caller lacks. */
#define READ_OPTS(type, given)                     \
    __extension__({                                \
        type resolved_;                            \
        type##_init(&resolved_, sizeof resolved_); \
        wk_opts_overlay(&resolved_, given, #type); \
        resolved_;                                 \
    })

/* Zeroed memory of the current scope. It is a handle, so it can be kept. */
void *data_allocate(size_t count, size_t item_size);

/* An error about a `what`, unless `index` lies from 0 to below `count`. */
bool check_index(int64_t index, int64_t count, const char *what);

#endif
