/* What every C test includes.
 *
 *     TEST(sum_of_nothing_is_zero)
 *     {
 *         ASSERT_VALUES(wk_sum(wk_zeros(WK_DIMS(0), NULL), WK_NO_DIMS, false), 0);
 *     }
 *
 * A file is a Check suite of its name. Each test runs in a process and a scope of its own, with the
 * error handler silenced, and fails if it leaves an error pending or any of wick's memory held. */
#ifndef TESTS_SUPPORT_TEST_H
#define TESTS_SUPPORT_TEST_H

#include <check.h>
#include <wick/wick.h>

/* A test that runs once for each `_i` below `count`. */
#define LOOP_TEST(name, count)                                       \
    static void register_##name(void) __attribute__((constructor));  \
    static void name(int _i);                                        \
    static void register_##name(void)                                \
    {                                                                \
        static const TTest test = {#name, name, __FILE__, __LINE__}; \
        register_test(&test, count);                                 \
    }                                                                \
    static void name(int _i __attribute__((unused)))

#define TEST(name) LOOP_TEST(name, 1)

void register_test(const TTest *test, int count);

/* A float64 or float32 tensor: DOUBLES(WK_DIMS(2), 1.5, 2). */
#define DOUBLES(shape, ...) tensor_of(WK_FLOAT64, shape, NUMBERS(__VA_ARGS__))
#define FLOATS(shape, ...) tensor_of(WK_FLOAT32, shape, NUMBERS(__VA_ARGS__))
#define INTEGERS(shape, ...) tensor_of(WK_INT64, shape, NUMBERS(__VA_ARGS__))
#define NUMBERS(...) WK_ARRAY(const double, __VA_ARGS__), WK_LENGTH(double, __VA_ARGS__)
wk_tensor *tensor_of(wk_dtype dtype, wk_dims shape, const double *values, int count);

/* The elements in row-major order, in the current scope. */
double *values_of(const wk_tensor *x);

#define ASSERT_OK() ck_assert_msg(wk_error() == WK_OK, "%s", wk_error_message())

/* The pending error has this status and contains this text. It is then cleared. */
#define ASSERT_ERROR(status, text) assert_error(status, text, __FILE__, __LINE__)
void assert_error(wk_status status, const char *text, const char *file, int line);

/* The elements, in row-major order, are these to within 1e-6. */
#define ASSERT_VALUES(x, ...) assert_values(x, NUMBERS(__VA_ARGS__), __FILE__, __LINE__)
void assert_values(const wk_tensor *x, const double *expected, int count, const char *file,
                   int line);

/* The shapes are equal, and each element is within tolerance * (1 + |expected|). NaN equals NaN. */
#define ASSERT_CLOSE(actual, expected, tolerance) \
    assert_close(actual, expected, tolerance, #actual, __FILE__, __LINE__)
void assert_close(const wk_tensor *actual, const wk_tensor *expected, double tolerance,
                  const char *label, const char *file, int line);

#define ASSERT_SHAPE(x, shape) assert_shape(x, shape, __FILE__, __LINE__)
void assert_shape(const wk_tensor *x, wk_dims shape, const char *file, int line);

/* The device that WICK_TEST_DEVICE names, or else vulkan:0, with its fallback forbidden. It is
 * closed after the test, which fails if anything is left on it. */
wk_device open_test_device(void);

/* A path in a folder of this test's own, which is removed after it. */
const char *temporary_path(const char *name);

/* Runs `job` again and again, failing its first allocation, then its second, and so on until it
 * succeeds. It then fails the growth of the scopes' own arrays, wherever that could come. Each
 * failure must give WK_ERROR_MEMORY and leak nothing. Returns how many there were. */
int fail_each_allocation(void (*job)(void *context), void *context);

/* The same, but all allocations after the one that fails do so too. */
int exhaust_memory_at_each_allocation(void (*job)(void *context), void *context);

/* `job` writes files in the folder of temporary_path. Way 0 fails each of its writes, syncs, closes
 * and renames in turn. Ways 1 and 2 run it under ever wider limits on file size and on open files.
 * Each failure must give WK_ERROR_IO, leak nothing, and leave the folder as it was. Writes that are
 * interrupted or partial must not change the result. Returns how many failures there were. */
int fail_each_write(void (*job)(void *context), void *context, int way);
#define WAYS_TO_FAIL_WRITES 3

/* A number that tells which files the process has open. */
uint64_t open_descriptors(void);

/* How many times `job` calls the allocator, after it has run twice to fill the cache. */
int count_steady_allocations(void (*job)(void *context), void *context);

#endif
