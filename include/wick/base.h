/* What every topic shares: the version, lists of integers, and option structs.
 *
 * These rules hold for every function, and are not repeated:
 * - Names, defaults, broadcasting and type promotion are PyTorch's. A dimension may be negative,
 *   and then counts from the end.
 * - A returned handle or list belongs to the innermost open scope (scope.h). A function retains or
 *   copies whatever it stores.
 * - A function and the module that wraps it share one option struct, which comes last. A callback
 *   is followed by its user data, and by a destructor for that if the callback is kept.
 * - A name that ends in an underscore writes into its first argument.
 * - A failed call returns NULL or a status and records an error (error.h).
 */
#ifndef WICK_BASE_H
#define WICK_BASE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define WK_VERSION "0.1.0"

#ifdef __cplusplus
#include <initializer_list>
#define WK_BEGIN_API                                   \
    _Pragma("GCC visibility push(default)") extern "C" \
    {
#define WK_END_API \
    }              \
    _Pragma("GCC visibility pop")
#else
#define WK_BEGIN_API _Pragma("GCC visibility push(default)")
#define WK_END_API _Pragma("GCC visibility pop")
#endif

/* Has the compiler check the arguments of a function that formats as printf does. */
#ifdef __GNUC__
#define WK_PRINTF_LIKE(text, first) __attribute__((format(printf, text, first)))
#else
#define WK_PRINTF_LIKE(text, first)
#endif

WK_BEGIN_API

/* The most dimensions that a tensor can have. */
#define WK_MAX_DIMS 8

/* A short list of integers, passed by value: a shape, strides, or a choice of dimensions. */
typedef struct wk_dims {
    int64_t items[WK_MAX_DIMS];
    int count;
} wk_dims;

/* Frees the user data of a callback when wick no longer needs it. NULL is allowed wherever one is
 * taken. It also runs when the call that was given it fails. */
typedef void (*wk_destructor)(void *user);

/* For a library of your own whose option structs grow as wick's do. The first is the body of an
 * init function. The second lays the caller's struct, which may be NULL, over one of defaults. */
void wk_opts_fill(void *opts, size_t size, const void *defaults);
void wk_opts_overlay(void *resolved, const void *given, const char *type_name);

/* The version of the library that is loaded, which may be newer than WK_VERSION. */
const char *wk_version(void);

WK_END_API

/* WK_DIMS(2, 3) is a wk_dims of one to eight integers, and WK_NO_DIMS the empty one.
 *
 * WK_OPTS(type, .field = value, ...) is a pointer to an option struct that holds the defaults and
 * the given fields. It is valid until the end of the call that it is an argument of. Passing NULL
 * in its place means all defaults. Without the macro:
 *
 *     wk_adam_opts opts;
 *     wk_adam_opts_init(&opts, sizeof opts);
 *     opts.lr = 0.01;
 *
 * Every option struct starts with its size, so that fields can be added in later versions. */
#ifdef __cplusplus
template <typename... Items> inline wk_dims wk_dims_of(Items... items)
{
    return wk_dims{{static_cast<int64_t>(items)...}, static_cast<int>(sizeof...(items))};
}
template <typename Opts> inline const Opts *wk_address_of(const Opts &opts)
{
    return &opts;
}
template <typename Item, typename List>
inline List wk_list_of(List (*make)(const Item *, int64_t), std::initializer_list<Item> items)
{
    return make(items.begin(), static_cast<int64_t>(items.size()));
}
#define WK_DIMS(...) wk_dims_of(__VA_ARGS__)
#define WK_NO_DIMS wk_dims_of()
#define WK_OPTS(type, ...) wk_address_of([&] { WK_FILL_OPTS(type, __VA_ARGS__) return wk_opts_; }())
#define WK_LIST(make, type, ...) wk_list_of<type>(make, {__VA_ARGS__})
#else
#define WK_DIMS(...) ((wk_dims){{__VA_ARGS__}, WK_LENGTH(int64_t, __VA_ARGS__)})
#define WK_NO_DIMS ((wk_dims){{0}, 0})
#define WK_OPTS(type, ...) \
    ((const type[]){__extension__({ WK_FILL_OPTS(type, __VA_ARGS__) wk_opts_; })})
#define WK_ARRAY(type, ...) ((type[]){__VA_ARGS__})
#define WK_LENGTH(type, ...) ((int)(sizeof((type[]){__VA_ARGS__}) / sizeof(type)))
#define WK_LIST(make, type, ...) make(WK_ARRAY(type, __VA_ARGS__), WK_LENGTH(type, __VA_ARGS__))
#endif

/* The rest is the machinery of WK_OPTS: one assignment for each of up to 20 fields. */
#define WK_FILL_OPTS(type, ...)                                                                    \
    type wk_opts_;                                                                                 \
    type##_init(&wk_opts_, sizeof wk_opts_);                                                       \
    WK_SET_ALL(__VA_ARGS__, 20, 19, 18, 17, 16, 15, 14, 13, 12, 11, 10, 9, 8, 7, 6, 5, 4, 3, 2, 1, \
               0)                                                                                  \
    (__VA_ARGS__)
#define WK_SET_ALL(a1, a2, a3, a4, a5, a6, a7, a8, a9, a10, a11, a12, a13, a14, a15, a16, a17, \
                   a18, a19, a20, count, ...)                                                  \
    WK_SET_##count
#define WK_SET_1(field) wk_opts_ field;
#define WK_SET_2(field, ...) \
    wk_opts_ field;          \
    WK_SET_1(__VA_ARGS__)
#define WK_SET_3(field, ...) \
    wk_opts_ field;          \
    WK_SET_2(__VA_ARGS__)
#define WK_SET_4(field, ...) \
    wk_opts_ field;          \
    WK_SET_3(__VA_ARGS__)
#define WK_SET_5(field, ...) \
    wk_opts_ field;          \
    WK_SET_4(__VA_ARGS__)
#define WK_SET_6(field, ...) \
    wk_opts_ field;          \
    WK_SET_5(__VA_ARGS__)
#define WK_SET_7(field, ...) \
    wk_opts_ field;          \
    WK_SET_6(__VA_ARGS__)
#define WK_SET_8(field, ...) \
    wk_opts_ field;          \
    WK_SET_7(__VA_ARGS__)
#define WK_SET_9(field, ...) \
    wk_opts_ field;          \
    WK_SET_8(__VA_ARGS__)
#define WK_SET_10(field, ...) \
    wk_opts_ field;           \
    WK_SET_9(__VA_ARGS__)
#define WK_SET_11(field, ...) \
    wk_opts_ field;           \
    WK_SET_10(__VA_ARGS__)
#define WK_SET_12(field, ...) \
    wk_opts_ field;           \
    WK_SET_11(__VA_ARGS__)
#define WK_SET_13(field, ...) \
    wk_opts_ field;           \
    WK_SET_12(__VA_ARGS__)
#define WK_SET_14(field, ...) \
    wk_opts_ field;           \
    WK_SET_13(__VA_ARGS__)
#define WK_SET_15(field, ...) \
    wk_opts_ field;           \
    WK_SET_14(__VA_ARGS__)
#define WK_SET_16(field, ...) \
    wk_opts_ field;           \
    WK_SET_15(__VA_ARGS__)
#define WK_SET_17(field, ...) \
    wk_opts_ field;           \
    WK_SET_16(__VA_ARGS__)
#define WK_SET_18(field, ...) \
    wk_opts_ field;           \
    WK_SET_17(__VA_ARGS__)
#define WK_SET_19(field, ...) \
    wk_opts_ field;           \
    WK_SET_18(__VA_ARGS__)
#define WK_SET_20(field, ...) \
    wk_opts_ field;           \
    WK_SET_19(__VA_ARGS__)

#endif
