/* What the samples cannot say of elementwise ops and copies on a device. */
#include <math.h>
#include <string.h>

#include "libtensor/base/scope.h"
#include "tests/support/test.h"

static const void *bytes_of(wk_tensor *x, size_t size)
{
    void *bytes = scope_allocate(size, 1);
    wk_to_array(x, bytes, wk_dtype_of(x), wk_numel(x));
    ASSERT_OK();
    return bytes;
}

static void assert_same_bits(wk_tensor *actual, wk_tensor *expected)
{
    ASSERT_SHAPE(actual, wk_shape(expected));
    size_t size = (size_t)wk_numel(expected) * (size_t)wk_dtype_size(wk_dtype_of(expected));
    ck_assert_msg(memcmp(bytes_of(actual, size), bytes_of(expected, size), size) == 0,
                  "the bits of %s differ", wk_dtype_name(wk_dtype_of(expected)));
}

/* None is 0 in any dtype. */
static wk_tensor *extreme_integers(wk_dtype dtype)
{
    static const int64_t values[] = {1,
                                     -1,
                                     2,
                                     -3,
                                     7,
                                     8,
                                     63,
                                     65,
                                     -127,
                                     -128,
                                     INT32_MAX,
                                     INT32_MIN + 1,
                                     255,
                                     1001,
                                     -1001,
                                     INT64_MAX,
                                     INT64_MIN + 1,
                                     -2,
                                     31,
                                     33};
    return wk_to(wk_from_array(values, WK_INT64, WK_DIMS(COUNT_OF(values)), NULL), dtype);
}

LOOP_TEST(integers_wrap_and_compare_as_on_the_cpu, 3)
{
    static wk_tensor *(*const functions[])(wk_tensor *, wk_tensor *) = {
        wk_mul, wk_floor_divide, wk_fmod, wk_pow, wk_maximum, wk_lt, wk_bitwise_right_shift};
    wk_device device = open_test_device();
    wk_tensor *b = extreme_integers((wk_dtype[]){WK_INT16, WK_INT32, WK_UINT64}[_i]);
    wk_tensor *a = wk_unsqueeze(b, 1);
    for (int i = 0; i < COUNT_OF(functions); i++)
        assert_same_bits(functions[i](wk_to_device(a, device), wk_to_device(b, device)),
                         functions[i](a, b));
    assert_same_bits(wk_abs(wk_to_device(b, device)), wk_abs(b));
}

TEST(an_integer_division_by_zero_is_an_error_and_changes_nothing)
{
    wk_device device = open_test_device();
    wk_tensor *before = wk_arange(0, 1001, 1, NULL), *x = wk_to_device(before, device);
    wk_tensor *divisor = wk_sub(wk_scalar_int(1000), x);
    wk_remainder(x, divisor);
    wk_device_wait(device);
    ASSERT_ERROR(WK_ERROR_ARGUMENT, "integer division by zero");
    wk_floor_divide_(x, divisor);
    wk_device_wait(device);
    ASSERT_ERROR(WK_ERROR_ARGUMENT, "integer division by zero");
    assert_same_bits(x, before);
}

TEST(a_zero_just_past_the_divisor_is_no_error)
{
    wk_tensor *x = wk_to_device(INTEGERS(WK_DIMS(4), 3, 2, 1, 0), open_test_device());
    wk_tensor *start = wk_slice(x, 0, 0, 3, 1);
    ASSERT_VALUES(wk_to_device(wk_trunc_divide(start, start), WK_CPU), 1, 1, 1);
}

/* The lengths and starts meet each case of a short run, and of one that is not aligned. */
LOOP_TEST(a_write_in_place_leaves_its_neighbours_alone, 4)
{
    wk_dtype dtype = (wk_dtype[]){WK_UINT8, WK_FLOAT16, WK_FLOAT32, WK_INT64}[_i];
    wk_tensor *expected = wk_to(wk_arange(0, 20, 1, NULL), dtype);
    wk_tensor *actual = wk_to_device(expected, open_test_device());
    for (int start = 0; start <= 4; start++) {
        for (int end = start; end < start + 10; end++) {
            wk_add_(wk_slice(expected, 0, start, end, 1), wk_scalar_int(1));
            wk_add_(wk_slice(actual, 0, start, end, 1), wk_scalar_int(1));
        }
    }
    assert_same_bits(actual, expected);
}

LOOP_TEST(conversions_give_the_bits_of_the_cpu, WK_FLOAT64 + 1)
{
    wk_device device = open_test_device();
    wk_device_allow_fallback(device, !wk_devices().items[device - 1].has_float64);
    wk_dtype dtype = (wk_dtype)_i;
    wk_tensor *reals = FLOATS(WK_DIMS(11), 0, -0.0, 0.5, 1.00048828125, 1.00390625, 2.9, 3e-6, 100,
                              127.5, 1e-3, 77.7);
    assert_same_bits(wk_to(wk_to_device(reals, device), dtype), wk_to(reals, dtype));
    wk_tensor *own = extreme_integers(dtype);
    assert_same_bits(wk_to(wk_to_device(own, device), WK_FLOAT32), wk_to(own, WK_FLOAT32));
}

LOOP_TEST(a_transposing_copy_moves_every_bit, 4)
{
    wk_dtype dtype = (wk_dtype[]){WK_INT8, WK_INT16, WK_INT32, WK_INT64}[_i];
    wk_seed(2);
    wk_tensor *x = wk_to(wk_randint(-(1LL << 61), 1LL << 61, WK_DIMS(2, 33, 3, 70), NULL), dtype);
    wk_tensor *on_device = wk_to_device(x, open_test_device());
    const wk_dims orders[] = {WK_DIMS(0, 2, 3, 1), WK_DIMS(3, 0, 2, 1), WK_DIMS(0, 3, 1, 2)};
    for (int i = 0; i < COUNT_OF(orders); i++)
        assert_same_bits(wk_contiguous(wk_permute(on_device, orders[i])), wk_permute(x, orders[i]));
}

LOOP_TEST(ranges_give_the_bits_of_the_cpu, 4)
{
    wk_device device = open_test_device();
    wk_device_allow_fallback(device, !wk_devices().items[device - 1].has_float64);
    wk_dtype dtype = (wk_dtype[]){WK_INT16, WK_BFLOAT16, WK_FLOAT32, WK_FLOAT64}[_i];
    const wk_tensor_opts *on_cpu = WK_OPTS(wk_tensor_opts, .dtype = dtype);
    const wk_tensor_opts *there = WK_OPTS(wk_tensor_opts, .dtype = dtype, .device = device);
    double step = dtype == WK_INT16 ? -7 : -0.7;
    assert_same_bits(wk_arange(-3, 999, 3, there), wk_arange(-3, 999, 3, on_cpu));
    assert_same_bits(wk_arange(70, -700, step, there), wk_arange(70, -700, step, on_cpu));
    for (int count = 0; count < 700; count = 3 * count + 1)
        assert_same_bits(wk_linspace(-9, 30, count, there), wk_linspace(-9, 30, count, on_cpu));
}

TEST(ops_with_numbers_are_one_kernel_each_and_never_wait)
{
    wk_device device = open_test_device();
    wk_device_usage before = wk_device_usage_of(device);
    wk_tensor *x = wk_full(WK_DIMS(1 << 16), 3, WK_OPTS(wk_tensor_opts, .device = device));
    wk_tensor *y = wk_clamp(wk_pow(x, wk_scalar(2)), wk_scalar(0), wk_scalar(8));
    wk_device_usage after = wk_device_usage_of(device);
    ck_assert_int_eq(after.kernels - before.kernels, 3);
    ck_assert_int_eq(after.waits, before.waits);
    ASSERT_CLOSE(wk_to_device(y, WK_CPU), wk_full(WK_DIMS(1 << 16), 8, NULL), 0);
}
