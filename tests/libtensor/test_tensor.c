#include <math.h>
#include <stdio.h>
#include <sys/stat.h>

#include "tests/support/test.h"

static wk_tensor *matrix(void)
{
    return FLOATS(WK_DIMS(2, 3), 1, 2, 3, 4, 5, 6);
}

TEST(sizes_that_overflow_are_refused)
{
    ck_assert_ptr_null(wk_empty(WK_DIMS(1LL << 40, 1LL << 40), NULL));
    ASSERT_ERROR(WK_ERROR_MEMORY, "overflows");
    ck_assert_ptr_null(wk_zeros(WK_DIMS(1LL << 50), NULL));
    ASSERT_ERROR(WK_ERROR_MEMORY, "out of memory");
    ck_assert_ptr_null(wk_reshape(matrix(), WK_DIMS(1LL << 62, 4, -1)));
    ASSERT_ERROR(WK_ERROR_SHAPE, "does not suit the 6 elements");
    ck_assert_ptr_null(wk_zeros((wk_dims){.count = 9}, NULL));
    ASSERT_ERROR(WK_ERROR_SHAPE, "9 dimensions");
}

TEST(arrays_are_in_logical_order_whatever_the_strides)
{
    wk_tensor *x = matrix();
    int8_t bytes[6];
    wk_to_array(wk_t(x), bytes, WK_INT8, 6);
    ck_assert_mem_eq(bytes, ((int8_t[]){1, 4, 2, 5, 3, 6}), 6);
    wk_copy_from_array(wk_t(x), (int8_t[]){6, 5, 4, 3, 2, 1}, WK_INT8, 6);
    ASSERT_VALUES(x, 6, 4, 2, 5, 3, 1);
    wk_to_array(x, bytes, WK_INT8, 5);
    ASSERT_ERROR(WK_ERROR_SHAPE, "the array has 5 elements");
    ck_assert_ptr_null(wk_data(wk_t(x)));
    ASSERT_ERROR(WK_ERROR_ARGUMENT, "not contiguous");
    ck_assert(isnan(wk_item(x)));
    ASSERT_ERROR(WK_ERROR_SHAPE, "6 elements, not one");
}

TEST(a_view_never_copies_and_points_to_reshape)
{
    wk_tensor *x = matrix();
    wk_fill_(wk_select(wk_view(x, WK_DIMS(3, 2)), 0, 1), 0);
    ASSERT_VALUES(x, 1, 2, 0, 0, 5, 6);
    ck_assert_ptr_null(wk_view(wk_t(x), WK_DIMS(6)));
    ASSERT_ERROR(WK_ERROR_SHAPE, "use wk_reshape");
}

TEST(writes_read_overlapping_operands_as_they_were)
{
    wk_tensor *x = FLOATS(WK_DIMS(2, 2), 1, 2, 3, 4);
    ASSERT_VALUES(wk_add_(x, wk_t(x)), 2, 5, 5, 8);
    ck_assert_ptr_null(wk_fill_(wk_expand(wk_select(x, 0, 0), WK_DIMS(3, 2)), 1));
    ASSERT_ERROR(WK_ERROR_ARGUMENT, "share memory");
}

TEST(half_types_round_to_even_and_keep_their_extremes)
{
    wk_tensor *x = DOUBLES(WK_DIMS(6), 2049, 2051, 65519, 65520, 0x1.8p-24, NAN);
    ASSERT_CLOSE(wk_to(x, WK_FLOAT16),
                 DOUBLES(WK_DIMS(6), 2048, 2052, 65504, INFINITY, 0x1p-23, NAN), 0);
    ASSERT_VALUES(wk_to(DOUBLES(WK_DIMS(2), 257, 259), WK_BFLOAT16), 256, 260);
    ck_assert_int_eq(wk_item_int(wk_add(wk_scalar_int(INT64_MAX - 1), wk_scalar_int(1))),
                     INT64_MAX);
}

TEST(printing_shows_values_dtype_and_shape)
{
    ck_assert_str_eq(wk_to_string(wk_mul(matrix(), wk_scalar(0.5))),
                     "[[0.5, 1, 1.5],\n [2, 2.5, 3]] float32[2, 3]");
    ck_assert_str_eq(
        wk_to_string(wk_arange(0, 2000, 1, WK_OPTS(wk_tensor_opts, .dtype = WK_INT32))),
        "[0, 1, 2, ..., 1997, 1998, 1999] int32[2000]");
}

TEST(an_instruction_set_that_the_cpu_lacks_is_an_error)
{
    wk_set_isa("mmx");
    ASSERT_ERROR(WK_ERROR_UNSUPPORTED, "\"mmx\" is not an instruction set of this CPU");
    ck_assert_int_eq(wk_set_isa("scalar"), WK_OK);
    ck_assert_str_eq(wk_isa(), "scalar");
}

TEST(a_file_is_replaced_only_by_a_commit)
{
    const char *path = temporary_path("file");
    wk_file *first = wk_file_create(path);
    wk_file_write(first, "old", 3);
    wk_file_commit(first);
    chmod(path, 0600);
    wk_file *abandoned = wk_file_create(path);
    wk_file_write(abandoned, "half", 4);
    wk_drop(abandoned);
    struct stat status;
    ck_assert(stat(path, &status) == 0 && status.st_size == 3);
    wk_file_commit(wk_file_create(path));
    ck_assert(stat(path, &status) == 0 && status.st_size == 0 && (status.st_mode & 0777) == 0600);
    ck_assert_ptr_null(wk_file_create(temporary_path("missing/file")));
    ASSERT_ERROR(WK_ERROR_IO, "No such file or directory");
}

TEST(a_file_that_missed_a_write_cannot_be_committed)
{
    const char *path = temporary_path("file");
    wk_file *file = wk_file_create(path);
    wk_set_error(WK_ERROR_USER, "unrelated");
    wk_file_write(file, "lost", 4);
    wk_clear_error();
    wk_file_commit(file);
    ASSERT_ERROR(WK_ERROR_IO, "no longer open");
    ck_assert_int_ne(stat(path, &(struct stat){0}), 0);
}
