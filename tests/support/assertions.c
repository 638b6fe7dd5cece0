#include <math.h>
#include <string.h>

#include "libtensor/base/scope.h"
#include "libtensor/tensor/dims.h"
#include "tests/support/test.h"

/* Check logs every assertion that passes, so these test first and assert only to fail. */
#define FAIL_AT(file, line, format, ...) ck_abort_msg("%s:%d: " format, file, line, __VA_ARGS__)

wk_tensor *tensor_of(wk_dtype dtype, wk_dims shape, const double *values, int count)
{
    ck_assert_int_eq(count, dims_product(shape, 0, shape.count));
    return wk_from_array(values, WK_FLOAT64, shape, WK_OPTS(wk_tensor_opts, .dtype = dtype));
}

double *values_of(const wk_tensor *x)
{
    if (!x)
        ck_abort_msg("the tensor is NULL: %s", wk_error_message());
    double *values = scope_allocate((size_t)wk_numel(x), sizeof *values);
    if (wk_to_array(x, values, WK_FLOAT64, wk_numel(x)) != WK_OK)
        ck_abort_msg("%s", wk_error_message());
    return values;
}

void assert_error(wk_status status, const char *text, const char *file, int line)
{
    if (wk_error() != status || !strstr(wk_error_message(), text))
        FAIL_AT(file, line, "expected error %d with \"%s\", got %d: %s", status, text, wk_error(),
                wk_error_message());
    wk_clear_error();
}

static void assert_all_close(const wk_tensor *x, const double *expected, double tolerance,
                             const char *label, const char *file, int line)
{
    const double *actual = values_of(x);
    for (int64_t i = 0; i < x->numel; i++) {
        bool same = actual[i] == expected[i] || (isnan(actual[i]) && isnan(expected[i]));
        if (!same && !(fabs(actual[i] - expected[i]) / (1 + fabs(expected[i])) <= tolerance))
            FAIL_AT(file, line, "%s: element %" PRId64 " is %.10g, not %.10g", label, i, actual[i],
                    expected[i]);
    }
}

void assert_values(const wk_tensor *x, const double *expected, int count, const char *file,
                   int line)
{
    if (!x || x->numel != count)
        FAIL_AT(file, line, "expected %d elements, got %s %s", count, x ? SHAPE_TEXT(x) : "NULL",
                wk_error_message());
    assert_all_close(x, expected, 1e-6, "the tensor", file, line);
}

void assert_close(const wk_tensor *actual, const wk_tensor *expected, double tolerance,
                  const char *label, const char *file, int line)
{
    if (!actual || !expected)
        FAIL_AT(file, line, "%s: a tensor is NULL: %s", label, wk_error_message());
    if (!same_shape(actual, expected))
        FAIL_AT(file, line, "%s: the shape is %s, not %s", label, SHAPE_TEXT(actual),
                SHAPE_TEXT(expected));
    assert_all_close(actual, values_of(expected), tolerance, label, file, line);
}

void assert_shape(const wk_tensor *x, wk_dims shape, const char *file, int line)
{
    if (!x || !dims_equal(shape_of(x), shape))
        FAIL_AT(file, line, "expected the shape %s, got %s %s", DIMS_TEXT(shape),
                x ? SHAPE_TEXT(x) : "NULL", wk_error_message());
}
