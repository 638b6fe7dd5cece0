/* The errors and special cases of elementwise ops that PyTorch cannot judge. */
#include <math.h>

#include "libtensor/base/error.h"
#include "tests/support/test.h"

#define EXACTLY(type, dtype, ...) \
    wk_from_array(WK_ARRAY(type, __VA_ARGS__), dtype, WK_DIMS(WK_LENGTH(type, __VA_ARGS__)), NULL)
#define INT64S(...) EXACTLY(int64_t, WK_INT64, __VA_ARGS__)
#define UINT64S(...) EXACTLY(uint64_t, WK_UINT64, __VA_ARGS__)

static void assert_same_integers(wk_tensor *actual, wk_tensor *expected)
{
    ASSERT_OK();
    ck_assert_int_eq(wk_dtype_of(actual), wk_dtype_of(expected));
    ck_assert_int_eq(wk_numel(actual), wk_numel(expected));
    ck_assert_mem_eq(wk_data(actual), wk_data(expected),
                     (size_t)wk_numel(expected) * sizeof(int64_t));
}

static wk_tensor *(*const divisions_in_place[])(wk_tensor *a, wk_tensor *b) = {
    wk_floor_divide_, wk_trunc_divide_, wk_remainder_, wk_fmod_};

LOOP_TEST(integer_division_by_zero_writes_nothing, COUNT_OF(divisions_in_place))
{
    wk_tensor *x = INT64S(7, 8, 9);
    ck_assert_ptr_null(divisions_in_place[_i](x, INT64S(2, 3, 0)));
    ASSERT_ERROR(WK_ERROR_ARGUMENT, "integer division by zero: the divisor, int64 [3], holds a 0");
    ASSERT_VALUES(x, 7, 8, 9);
}

TEST(the_lowest_integer_divided_by_minus_one_wraps_around)
{
    wk_tensor *lowest = INT64S(INT64_MIN), *minus_one = wk_scalar_int(-1);
    assert_same_integers(wk_floor_divide(lowest, minus_one), lowest);
    assert_same_integers(wk_trunc_divide(lowest, minus_one), lowest);
    ASSERT_VALUES(wk_remainder(lowest, minus_one), 0);
    ASSERT_VALUES(wk_fmod(lowest, minus_one), 0);
}

TEST(rounded_divisions_of_negative_numbers)
{
    ASSERT_VALUES(wk_floor_divide(INT64S(-5), wk_scalar_int(3)), -2);
    ASSERT_VALUES(wk_remainder(FLOATS(WK_DIMS(1), -5.5), wk_scalar(3)), 0.5);
    ASSERT_VALUES(wk_fmod(FLOATS(WK_DIMS(1), -5.5), wk_scalar(3)), -2.5);
    ASSERT_VALUES(wk_floor_divide(FLOATS(WK_DIMS(1), 1), wk_scalar(0.1)), 9);
}

TEST(uint64_values_are_never_negative)
{
    wk_tensor *a = UINT64S(UINT64_MAX, 3), *b = UINT64S(2, UINT64_MAX);
    ASSERT_VALUES(wk_lt(a, b), 0, 1);
    ASSERT_VALUES(wk_ge(a, b), 1, 0);
    ASSERT_VALUES(wk_sign(a), 1, 1);
    ASSERT_VALUES(wk_minimum(a, b), 2, 3);
    ASSERT_VALUES(wk_remainder(a, b), 1, 3);
    assert_same_integers(wk_abs(a), a);
    assert_same_integers(wk_floor_divide(a, b), UINT64S(UINT64_MAX / 2, 0));
    assert_same_integers(wk_bitwise_right_shift(a, b), UINT64S(UINT64_MAX / 4, 0));
}

TEST(bad_arguments_are_named)
{
    wk_tensor *x = FLOATS(WK_DIMS(1, 3), 1, 2, 3), *integers = INT64S(1, 2, 3);
    wk_add_alpha(integers, integers, 0.5);
    ASSERT_ERROR(WK_ERROR_ARGUMENT,
                 "wk_add_alpha: alpha must be a whole number for tensors of int64");
    wk_pow(integers, wk_scalar_int(-2));
    ASSERT_ERROR(WK_ERROR_ARGUMENT, "a tensor of int64 cannot be raised to the power -2");
    wk_clamp(x, NULL, NULL);
    ASSERT_ERROR(WK_ERROR_ARGUMENT, "low and high are both NULL");
    wk_where(integers, x, x);
    ASSERT_ERROR(WK_ERROR_DTYPE, "the condition");
    wk_masked_fill(x, integers, 0);
    ASSERT_ERROR(WK_ERROR_DTYPE, "the mask");
    wk_masked_fill(integers, wk_isnan(x), -INFINITY);
    ASSERT_ERROR(WK_ERROR_ARGUMENT, "the value -inf is beyond the range of int64");
    wk_bitwise_and(x, x);
    ASSERT_ERROR(WK_ERROR_DTYPE, "float32");
    wk_hardtanh(x, 2, 1);
    ASSERT_ERROR(WK_ERROR_ARGUMENT, "low, 2, must be at most high, 1");
    wk_celu(x, 0);
    ASSERT_ERROR(WK_ERROR_ARGUMENT, "alpha may not be 0");
    wk_prelu(x, FLOATS(WK_DIMS(2), 1, 2));
    ASSERT_ERROR(WK_ERROR_SHAPE, "the input [1, 3] has 3 channels, but the weight is [2]");
    wk_glu(x, -1);
    ASSERT_ERROR(WK_ERROR_SHAPE, "dimension 1 of the input [1, 3] has an odd size");
}

TEST(a_result_must_fit_where_it_is_written)
{
    wk_tensor *out = INT64S(1, 2, 3);
    wk_write_into(out, INT64S(5));
    ASSERT_ERROR(WK_ERROR_SHAPE, "wk_write_into: the result [1] does not fit the target [3]");
    wk_write_into(out, wk_exp(out));
    ASSERT_ERROR(WK_ERROR_DTYPE, "a result of float32 cannot be written into a target of int64");
    wk_sqrt_(out);
    ASSERT_ERROR(WK_ERROR_DTYPE, "wk_sqrt_: a result of float32 cannot be written");
    ASSERT_VALUES(out, 1, 2, 3);
}

TEST(operands_may_overlap_the_target)
{
    wk_tensor *x = FLOATS(WK_DIMS(2, 2), 1, 2, 4, 8);
    ASSERT_VALUES(wk_div_(x, wk_transpose(x, 0, 1)), 1, 0.5, 2, 1);
    ASSERT_VALUES(wk_sub_alpha_(x, wk_select(x, 0, 0), 2), -1, -0.5, 0, 0);
    wk_tensor *mask = wk_lt(x, wk_scalar(0));
    ASSERT_VALUES(wk_masked_fill_(mask, wk_transpose(mask, 0, 1), 0), 0, 1, 0, 0);
}

TEST(results_keep_the_memory_order_of_their_data)
{
    wk_tensor *x = wk_transpose(FLOATS(WK_DIMS(2, 3), 1, 2, 3, 4, 5, 6), 0, 1);
    wk_tensor *mask = wk_contiguous(wk_gt(x, wk_scalar(3)));
    ck_assert(wk_is_contiguous(wk_transpose(wk_masked_fill(x, mask, 0), 0, 1)));
    ck_assert(wk_is_contiguous(wk_transpose(wk_gelu(x), 0, 1)));
}

TEST(the_gradient_of_elu_can_be_differentiated_at_large_inputs)
{
    wk_tensor *x = wk_requires_grad_(FLOATS(WK_DIMS(1), 200), true);
    wk_tensors slope = wk_autograd_grad(WK_TENSORS(wk_elu(x, 1)), WK_TENSORS(x),
                                        WK_OPTS(wk_backward_opts, .create_graph = true));
    ASSERT_VALUES(wk_tensor_at(wk_autograd_grad(slope, WK_TENSORS(x), NULL), 0), 0);
}
