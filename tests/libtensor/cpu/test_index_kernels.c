/* The kernels that move elements by an index, against plain loops. */
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "libtensor/dispatch/kernel.h"
#include "libtensor/ops/index.h"
#include "libtensor/ops/shape.h"
#include "libtensor/ops/view.h"
#include "tests/support/test.h"

enum {
    ROWS = 5,
    ITEMS = 9
};

static wk_tensor *small_numbers(wk_dtype dtype, int64_t rows, int64_t width)
{
    return wk_to(wk_randint(0, dtype == WK_BOOL ? 2 : 10, WK_DIMS(rows, width), NULL), dtype);
}

static wk_tensor *transposed_in_memory(wk_tensor *x)
{
    return wk_t(wk_contiguous(wk_t(x)));
}

static void check_rows(wk_tensor *x, wk_tensor *source)
{
    int64_t width = wk_size(x, 1);
    wk_tensor *index = wk_randint(0, ROWS, WK_DIMS(ITEMS), NULL);
    double *rows = values_of(index), *table = values_of(x), *terms = values_of(source);
    double *chosen = values_of(source), *sums = values_of(x), *written = values_of(x);
    for (int64_t i = 0; i < ITEMS * width; i++) {
        int64_t place = (int64_t)rows[i / width] * width + i % width;
        chosen[i] = table[place];
        sums[place] += terms[i];
        written[place] = terms[i];
    }
    wk_tensor *selected = tensor_of(wk_dtype_of(x), wk_shape(source), chosen, ITEMS * (int)width);
    wk_tensor *added = tensor_of(wk_dtype_of(x), wk_shape(x), sums, ROWS * (int)width);
    wk_tensor *copied = tensor_of(wk_dtype_of(x), wk_shape(x), written, ROWS * (int)width);
    wk_tensor *expanded = wk_expand(wk_unsqueeze(index, 1), wk_shape(source));
    ASSERT_CLOSE(wk_index_select(x, 0, index), selected, 0);
    ASSERT_CLOSE(wk_index(x, WK_TENSORS(wk_sub(index, wk_scalar_int(ROWS)))), selected, 0);
    ASSERT_CLOSE(wk_gather(x, 0, expanded), selected, 0);
    ASSERT_CLOSE(wk_gather(x, 0, wk_contiguous(expanded)), selected, 0);
    ASSERT_CLOSE(wk_index_add(x, 0, index, source), added, 0);
    ASSERT_CLOSE(wk_scatter_add(x, 0, expanded, source), added, 0);
    ASSERT_CLOSE(wk_scatter_add(x, 0, transposed_in_memory(expanded), source), added, 0);
    ASSERT_CLOSE(wk_index_copy(x, 0, index, source), copied, 0);
    ASSERT_CLOSE(wk_scatter(x, 0, expanded, source), copied, 0);
}

LOOP_TEST(rows_of_each_width_and_dtype_are_moved_and_added, WK_FLOAT64 + 1)
{
    static const int64_t widths[] = {0, 1, 2, 3, 4, 5, 8, 9, 15, 16, 17, 31, 33, 64, 67};
    wk_seed((uint64_t)_i);
    for (int i = 0; i < COUNT_OF(widths); i++) {
        wk_tensor *x = small_numbers((wk_dtype)_i, ROWS, widths[i]);
        wk_tensor *source = small_numbers((wk_dtype)_i, ITEMS, widths[i]);
        check_rows(x, source);
        check_rows(transposed_in_memory(x), transposed_in_memory(source));
        check_rows(x, wk_expand(small_numbers((wk_dtype)_i, ITEMS, 1), wk_shape(source)));
    }
}

TEST(an_expanded_index_is_checked_too)
{
    wk_tensor *x = wk_zeros(WK_DIMS(4, 3), NULL), *index = wk_zeros_like(wk_to(x, WK_INT64), NULL);
    wk_gather(x, 0, wk_expand(INTEGERS(WK_DIMS(2, 1), 0, 4), WK_DIMS(2, 3)));
    ASSERT_ERROR(WK_ERROR_INDEX, "index 4");
    index = wk_repeat(index, WK_DIMS(50, 1));
    for (int64_t row = 0; row < 200; row += 199) {
        wk_fill_(wk_select(wk_select(index, 0, row), 0, 2), -1 - (double)row);
        wk_gather(x, 0, index);
        ASSERT_ERROR(WK_ERROR_INDEX, row ? "index -200" : "index -1");
        wk_zero_(index);
    }
}

TEST(threads_that_share_rows_or_columns_give_the_same_bits)
{
    wk_seed(2);
    for (int64_t width = 3; width < 1000; width *= 6) {
        wk_tensor *source = wk_randn(WK_DIMS(2, 99000 / width, width), NULL);
        wk_tensor *index = wk_randint(0, 70, WK_DIMS(99000 / width), NULL);
        wk_tensor *zeros = wk_zeros(WK_DIMS(2, 70, width), NULL);
        wk_set_num_threads(1);
        wk_tensor *sums = wk_index_add(zeros, 1, index, source);
        wk_tensor *chosen = wk_index_select(sums, 1, index);
        wk_set_num_threads(3);
        ASSERT_CLOSE(wk_index_add(zeros, 1, index, source), sums, 0);
        ASSERT_CLOSE(wk_index_select(sums, 1, index), chosen, 0);
        wk_tensor *by_rows =
            wk_index_add(wk_select(zeros, 0, 1), 0, index, wk_select(source, 0, 1));
        ASSERT_CLOSE(by_rows, wk_select(sums, 0, 1), 0);
    }
}

static void run_into(wk_tensor *output, const op_def *op, wk_tensors inputs, const void *attrs)
{
    op_call call = {op, attrs, inputs.items, &output, (int)inputs.count, .output_count = 1};
    ck_assert(run_kernel(&call));
}

/* Row 0 is a page that cannot be touched, so a kernel that copied it would crash. */
TEST(a_kernel_whose_output_is_its_input_touches_only_what_it_writes)
{
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    int64_t width = (int64_t)(page / sizeof(float));
    float *memory = aligned_alloc(page, 2 * page);
    memset(memory, 0, 2 * page);
    ck_assert_int_eq(mprotect(memory, page, PROT_NONE), 0);
    wk_tensor *x = wk_from_blob(memory, WK_FLOAT32, WK_DIMS(2, width), NULL);
    wk_tensor *first = wk_narrow(x, 0, 0, 1), *last = wk_narrow(x, 0, 1, 1);
    wk_tensor *ones = wk_ones_like(last, NULL), *twos = wk_add(ones, ones);

    run_into(x, &cat_op, WK_TENSORS(first, ones), &(cat_attrs){.dim = 0});
    ASSERT_CLOSE(last, ones, 0);
    run_into(x, &index_write_op, WK_TENSORS(x, INTEGERS(WK_DIMS(1), 1), ones),
             &(index_attrs){0, true});
    ASSERT_CLOSE(last, twos, 0);
    run_into(x, &scatter_op, WK_TENSORS(x, wk_to(ones, WK_INT64), ones), &(index_attrs){0, false});
    ASSERT_CLOSE(last, ones, 0);
    slice_attrs row = {0, fixed_extent(1), fixed_extent(2), .step = fixed_extent(1)};
    run_into(x, &slice_scatter_op, WK_TENSORS(x, twos), &row);
    ASSERT_CLOSE(last, twos, 0);

    ck_assert_int_eq(mprotect(memory, page, PROT_READ | PROT_WRITE), 0);
    free(memory);
}

TEST(cat_writes_into_any_strides)
{
    wk_tensor *room = wk_zeros(WK_DIMS(3, 4), NULL);
    wk_tensor *output = wk_t(wk_slice(room, 1, 0, 4, 2));
    run_into(output, &cat_op,
             WK_TENSORS(FLOATS(WK_DIMS(2, 1), 1, 2), FLOATS(WK_DIMS(2, 2), 3, 4, 5, 6)),
             &(cat_attrs){.dim = 1});
    ASSERT_VALUES(room, 1, 0, 2, 0, 3, 0, 5, 0, 4, 0, 6, 0);
}

TEST(nonzero_finds_positions_across_rows_and_blocks)
{
    wk_tensor *x = wk_zeros(WK_DIMS(3, 2, 300), NULL);
    wk_tensor *places = INTEGERS(WK_DIMS(5, 3), 0, 0, 0, 0, 0, 299, 0, 1, 0, 2, 0, 256, 2, 1, 299);
    wk_index_put_(x, wk_unbind(places, 1), wk_scalar(0.25), false);
    ASSERT_CLOSE(wk_nonzero(x), places, 0);
    ASSERT_SHAPE(wk_nonzero(wk_ones(WK_NO_DIMS, NULL)), WK_DIMS(1, 0));
}
