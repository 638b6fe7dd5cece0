#include <math.h>

#include "libtensor/os/thread.h"
#include "tests/support/test.h"

static wk_tensor *zeros(wk_dims shape)
{
    return wk_zeros(shape, NULL);
}

TEST(linear_names_the_features)
{
    wk_linear(zeros(WK_DIMS(32, 100)), zeros(WK_DIMS(64, 128)), NULL);
    ASSERT_ERROR(
        WK_ERROR_SHAPE,
        "wk_linear: the input [32, 100] has 100 features, the weight [64, 128] expects 128");
    wk_linear(zeros(WK_DIMS(2, 3)), zeros(WK_DIMS(4, 3)), zeros(WK_DIMS(5)));
    ASSERT_ERROR(WK_ERROR_SHAPE, "the bias [5] does not broadcast to the product [2, 4]");
    wk_linear(zeros(WK_DIMS(2)), DOUBLES(WK_DIMS(1, 2), 1, 2), NULL);
    ASSERT_ERROR(WK_ERROR_DTYPE, "the weight");
}

TEST(products_name_their_shapes)
{
    wk_matmul(zeros(WK_DIMS(2, 3)), zeros(WK_DIMS(4)));
    ASSERT_ERROR(WK_ERROR_SHAPE, "[2, 3] cannot be multiplied by [4]");
    wk_matmul(zeros(WK_DIMS(2, 1, 1)), zeros(WK_DIMS(3, 1, 1)));
    ASSERT_ERROR(WK_ERROR_SHAPE, "[2, 1, 1] and [3, 1, 1] do not broadcast");
    wk_bmm(zeros(WK_DIMS(1, 1, 1)), zeros(WK_DIMS(3, 1, 1)));
    ASSERT_ERROR(WK_ERROR_SHAPE, "wk_bmm: the batch sizes");
    wk_tensor *one = INTEGERS(WK_DIMS(1, 1), 1);
    wk_addmm(one, one, one, WK_OPTS(wk_addmm_opts, .alpha = NAN));
    ASSERT_ERROR(WK_ERROR_ARGUMENT, "does not fit an integer");
}

TEST(einsum_names_what_is_wrong)
{
    static const struct {
        const char *equation, *text;
        wk_status status;
    } cases[] = {
        {"ij", "fewer terms than the 2 operands", WK_ERROR_ARGUMENT},
        {"ij,jk,k", "more terms than the 2 operands", WK_ERROR_ARGUMENT},
        {"i1,jk", "goes on \"1,jk\"", WK_ERROR_ARGUMENT},
        {"...i...,jk", "at most one \"...\"", WK_ERROR_ARGUMENT},
        {"ij,jk->i,k", "goes on \",k\" after its result", WK_ERROR_ARGUMENT},
        {"ij,jk->ii", "label 'i' is repeated", WK_ERROR_ARGUMENT},
        {"ij,jk->Z", "label 'Z'", WK_ERROR_ARGUMENT},
        {"ijk,jk", "\"ijk\" does not suit the operand [2, 3]", WK_ERROR_SHAPE},
        {"ij,ik", "'i' has the size 3 in [3, 4], and 2 elsewhere", WK_ERROR_SHAPE},
    };
    for (size_t i = 0; i < sizeof cases / sizeof cases[0]; i++) {
        wk_einsum(cases[i].equation, WK_TENSORS(zeros(WK_DIMS(2, 3)), zeros(WK_DIMS(3, 4))));
        ASSERT_ERROR(cases[i].status, cases[i].text);
    }
    wk_tensor *x = zeros(WK_DIMS(1, 1, 1, 1, 1));
    wk_einsum("abcde,fghij,abcde->f", WK_TENSORS(x, x, x));
    ASSERT_OK();
    wk_einsum("abcde,fghij,abcde,fghij->", WK_TENSORS(x, x, x, x));
    ASSERT_ERROR(WK_ERROR_SHAPE, "9 dimensions");
}

TEST(a_weight_gradient_has_the_layout_of_the_weight)
{
    const wk_tensor_opts *learned = WK_OPTS(wk_tensor_opts, .requires_grad = true);
    wk_tensor *x = wk_ones(WK_DIMS(2, 3), learned);
    wk_tensor *in_out = wk_ones(WK_DIMS(3, 4), learned), *out_in = wk_ones(WK_DIMS(4, 3), learned);
    wk_tensor *y = wk_add(wk_linear(x, wk_t(in_out), NULL), wk_matmul(x, wk_t(out_in)));
    wk_backward(wk_sum(y, WK_NO_DIMS, false));
    ck_assert(wk_is_contiguous(wk_grad(in_out)));
    ck_assert(wk_is_contiguous(wk_grad(out_in)));
}

TEST(a_long_dot_product_stays_accurate)
{
    wk_tensor *tenths = wk_full(WK_DIMS(4000000), 0.1, NULL);
    ck_assert_double_eq_tol(wk_item(wk_dot(tenths, tenths)), 40000, 1);
}

/* Small integers, whose products every method must get exactly. */
static wk_tensor *digits(wk_dims shape)
{
    return wk_to(wk_mul(wk_randn(shape, NULL), wk_scalar(3)), WK_INT64);
}

LOOP_TEST(threaded_products_equal_the_integer_ones, 3)
{
    static const int64_t cases[][4] = {{1, 70, 600, 200}, {1, 300, 100, 33}, {5, 40, 90, 70},
                                       {2, 1, 500, 301},  {1, 400, 200, 2},  {1, 9, 300, 383}};
    wk_dtype dtype = _i == 0 ? WK_FLOAT32 : WK_FLOAT64;
    this_thread.blas_forbidden = _i == 2;
    wk_set_num_threads(3);
    for (size_t i = 0; i < sizeof cases / sizeof cases[0]; i++) {
        const int64_t *sizes = cases[i];
        wk_tensor *a = digits(WK_DIMS(sizes[0], sizes[1], sizes[2]));
        wk_tensor *b = wk_transpose(digits(WK_DIMS(sizes[0], sizes[3], sizes[2])), 1, 2);
        wk_tensor *expected = wk_to(wk_bmm(a, b), dtype);
        ASSERT_CLOSE(wk_bmm(wk_to(a, dtype), wk_to(b, dtype)), expected, 0);
        ASSERT_CLOSE(wk_bmm(wk_to(a, dtype), wk_contiguous(wk_to(b, dtype))), expected, 0);
    }
}

/* The same values, stored by columns. */
static wk_tensor *by_columns(wk_tensor *x)
{
    return wk_transpose(wk_contiguous(wk_transpose(x, -2, -1)), -2, -1);
}

LOOP_TEST(batches_of_small_products_equal_the_integer_ones, 2)
{
    static const int64_t cases[][3] = {{3, 3, 3},  {4, 4, 1},   {1, 5, 7},  {16, 16, 16},
                                       {5, 32, 9}, {7, 11, 21}, {2, 1, 40}, {9, 2, 2}};
    wk_dtype dtype = _i == 0 ? WK_FLOAT32 : WK_FLOAT64;
    wk_set_num_threads(3);
    for (size_t i = 0; i < sizeof cases / sizeof cases[0]; i++) {
        const int64_t *sizes = cases[i];
        wk_tensor *a = digits(WK_DIMS(i == 0 ? 400 : 3, 1, sizes[0], sizes[1]));
        wk_tensor *b = digits(WK_DIMS(7, sizes[1], sizes[2]));
        wk_tensor *expected = wk_to(wk_matmul(a, b), dtype);
        a = wk_to(a, dtype);
        b = wk_to(b, dtype);
        ASSERT_CLOSE(wk_matmul(a, b), expected, 0);
        ASSERT_CLOSE(wk_matmul(by_columns(a), by_columns(b)), expected, 0);
    }
}

LOOP_TEST(linear_layers_of_few_rows_equal_the_integer_ones, 2)
{
    wk_dtype dtype = _i == 0 ? WK_FLOAT32 : WK_FLOAT64;
    this_thread.blas_forbidden = true;
    wk_set_num_threads(3);
    for (int64_t rows = 1; rows < 40; rows += 3) {
        int64_t depth = rows == 7 ? 4200 : 250 + rows, columns = 60 + rows;
        wk_tensor *x = digits(WK_DIMS(rows, depth)), *weight = digits(WK_DIMS(columns, depth));
        wk_tensor *bias = digits(WK_DIMS(columns));
        ASSERT_CLOSE(wk_linear(wk_to(x, dtype), wk_to(weight, dtype), wk_to(bias, dtype)),
                     wk_to(wk_linear(x, weight, bias), dtype), 0);
    }
}

TEST(one_float64_row_meets_a_matrix_of_either_layout)
{
    wk_tensor *x = digits(WK_DIMS(1, 90)), *weight = digits(WK_DIMS(70, 90)),
              *bias = digits(WK_DIMS(70));
    wk_tensor *expected = wk_to(wk_linear(x, weight, bias), WK_FLOAT64);
    x = wk_to(x, WK_FLOAT64);
    weight = wk_to(weight, WK_FLOAT64);
    bias = wk_to(bias, WK_FLOAT64);
    wk_tensor *with_gaps = wk_t(wk_narrow(wk_repeat(wk_t(x), WK_DIMS(1, 3)), 1, 0, 1));
    ASSERT_CLOSE(wk_linear(x, by_columns(weight), bias), expected, 0);
    ASSERT_CLOSE(wk_linear(with_gaps, weight, bias), expected, 0);
    ASSERT_CLOSE(wk_add(wk_linear(x, by_columns(weight), NULL), bias), expected, 0);
}

TEST(the_gradient_of_a_weight_sums_over_a_large_batch)
{
    wk_set_num_threads(2);
    wk_tensor *x = digits(WK_DIMS(4500, 67)), *grad = digits(WK_DIMS(4500, 13));
    wk_tensor *weight = wk_zeros(WK_DIMS(13, 67), WK_OPTS(wk_tensor_opts, .requires_grad = true));
    wk_backward(
        wk_sum(wk_mul(wk_linear(wk_to(x, WK_FLOAT32), weight, NULL), grad), WK_NO_DIMS, false));
    ASSERT_CLOSE(wk_grad(weight), wk_to(wk_matmul(wk_t(grad), x), WK_FLOAT32), 0);
}
