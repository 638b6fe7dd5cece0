/* What the samples cannot say of indexing, joining and sizes on a device. */
#include "libtensor/base/error.h"
#include "tests/support/test.h"

static wk_tensor *ramp(wk_dims shape)
{
    wk_tensor *ones = wk_ones(shape, NULL);
    return wk_reshape(wk_cumsum(wk_flatten(ones, 0, -1), 0), shape);
}

/* Zeros, but for one index. */
static wk_tensor *indices_with(int64_t bad, int64_t count)
{
    wk_tensor *index = wk_zeros(WK_DIMS(count), WK_OPTS(wk_tensor_opts, .dtype = WK_INT64));
    wk_fill_(wk_select(index, 0, count - 1), (double)bad);
    return index;
}

static void assert_same_values(wk_tensor *on_device, wk_tensor *expected)
{
    ASSERT_CLOSE(wk_to_device(on_device, WK_CPU), expected, 0);
}

static const int64_t bad_indices[] = {5, -1, 1LL << 32, INT64_MIN};
static const char *const bad_index_messages[] = {
    "index 5 is out of range for dimension 0, of size 5", "index -1 is out of range",
    "index 4294967296 is out of range", "index -9223372036854775808 is out of range"};

LOOP_TEST(reading_at_a_bad_index_is_an_error, COUNT_OF(bad_indices))
{
    wk_device device = open_test_device();
    wk_tensor *index = wk_to_device(indices_with(bad_indices[_i], 300), device);
    for (int64_t columns = 0; columns <= 4; columns += 4) {
        wk_index_select(wk_to_device(ramp(WK_DIMS(5, columns)), device), 0, index);
        wk_device_wait(device);
        ASSERT_ERROR(WK_ERROR_INDEX, bad_index_messages[_i]);
    }
}

TEST(an_index_from_the_end_is_checked_too)
{
    wk_device device = open_test_device();
    wk_index(wk_to_device(ramp(WK_DIMS(2, 5)), device),
             WK_TENSORS(NULL, wk_to_device(indices_with(-6, 3), device)));
    wk_device_wait(device);
    ASSERT_ERROR(WK_ERROR_INDEX, "index -6 is out of range for dimension 1, of size 5");
}

/* Each way to write has a count of indices at which it is chosen. */
LOOP_TEST(a_write_with_a_bad_index_changes_nothing, COUNT_OF(bad_indices))
{
    wk_device device = open_test_device();
    wk_tensor *before = ramp(WK_DIMS(5, 4)), *x = wk_to_device(before, device);
    for (int64_t count = 3; count <= 3000; count *= 10) {
        wk_tensor *index = wk_to_device(indices_with(bad_indices[_i], count), device);
        wk_tensor *source = wk_to_device(ramp(WK_DIMS(count, 4)), device);
        wk_tensor *one_row = wk_expand(wk_select(source, 0, 1), wk_shape(source));
        wk_tensor *(*const writes[])(wk_tensor *, int, wk_tensor *, wk_tensor *) = {
            wk_index_add_, wk_index_copy_, wk_index_add, wk_index_copy};
        for (int i = 0; i < 2 * COUNT_OF(writes); i++) {
            writes[i / 2](x, 0, index, i % 2 ? one_row : source);
            wk_device_wait(device);
            ASSERT_ERROR(WK_ERROR_INDEX, bad_index_messages[_i]);
            assert_same_values(x, before);
        }
    }
}

/* With whole values, any order of the sums gives the CPU's bits. */
LOOP_TEST(every_item_is_added_once, 12)
{
    wk_device device = open_test_device();
    static const int64_t counts[] = {9,    64,   65,   1024, 2047,  2048,
                                     2049, 2080, 4096, 4097, 16384, 16385};
    wk_seed((uint64_t)_i);
    wk_tensor *index = wk_maximum(wk_randint(-3, 3, WK_DIMS(counts[_i]), NULL), wk_scalar_int(0));
    wk_tensor *source = wk_to(wk_randint(1, 99, WK_DIMS(counts[_i], 2), NULL), WK_FLOAT32);
    wk_tensor *x = ramp(WK_DIMS(4, 2));
    assert_same_values(wk_index_add(wk_to_device(x, device), 0, wk_to_device(index, device),
                                    wk_to_device(source, device)),
                       wk_index_add(x, 0, index, source));
}

TEST(sums_at_repeated_indices_have_the_same_bits_each_time)
{
    wk_device device = open_test_device();
    wk_tensor *x = wk_to_device(ramp(WK_DIMS(7, 4)), device);
    wk_tensor *index = wk_to_device(wk_randint(0, 7, WK_DIMS(5000), NULL), device);
    wk_tensor *source = wk_to_device(wk_randn(WK_DIMS(5000, 4), NULL), device);
    assert_same_values(wk_index_add(x, 0, index, source),
                       wk_to_device(wk_index_add(x, 0, index, source), WK_CPU));
}

TEST(many_tensors_are_joined_in_few_launches)
{
    wk_device device = open_test_device();
    wk_tensor *x = ramp(WK_DIMS(100, 3, 5));
    wk_tensors parts = wk_unbind(wk_to_device(x, device), 0);
    int64_t before = wk_device_usage_of(device).kernels;
    wk_tensor *joined = wk_stack(parts, 1);
    ck_assert_int_le(wk_device_usage_of(device).kernels - before, 5);
    assert_same_values(joined, wk_transpose(x, 0, 1));
}

TEST(sizes_stay_on_the_host_and_nothing_waits_for_them)
{
    wk_device device = open_test_device();
    wk_tensor *values = ramp(WK_DIMS(2, 3)), *x = wk_to_device(values, device);
    int64_t waits = wk_device_usage_of(device).waits;
    wk_tensor *shape = wk_shape_tensor(x), *count = wk_mul(wk_size_of(x, 0), wk_size_of(x, 1));
    ck_assert_int_eq(wk_device_of(shape), WK_CPU);
    ck_assert_int_eq(wk_item_int(count), wk_item_int(wk_numel_of(x)));
    wk_tensor *flat = wk_reshape_dynamic(wk_transpose(x, 0, 1), wk_sizes(WK_TENSORS(count)));
    wk_tensor *chosen = wk_index_select(flat, 0, shape);
    ck_assert_int_eq(wk_device_usage_of(device).waits, waits);
    assert_same_values(chosen, wk_from_array((float[]){2, 5}, WK_FLOAT32, WK_DIMS(2), NULL));
}
