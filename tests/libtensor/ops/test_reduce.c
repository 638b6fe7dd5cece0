#include <math.h>

#include "tests/support/test.h"

TEST(reductions_of_nothing)
{
    wk_tensor *x = wk_zeros(WK_DIMS(2, 0), NULL);
    ASSERT_VALUES(wk_sum(x, WK_DIMS(1), false), 0, 0);
    ASSERT_VALUES(wk_prod(x, WK_DIMS(1), false), 1, 1);
    ASSERT_VALUES(wk_all(x, WK_NO_DIMS, false), 1);
    ASSERT_VALUES(wk_any(x, WK_NO_DIMS, false), 0);
    ck_assert(isnan(wk_item(wk_mean(x, WK_NO_DIMS, false))));
    ASSERT_SHAPE(wk_amax(x, WK_DIMS(0), false), WK_DIMS(0));
    ck_assert_ptr_null(wk_argmax(x, 1, false));
    ASSERT_ERROR(WK_ERROR_SHAPE, "wk_argmax: dimension 1 of the input [2, 0] has no element");
}

TEST(bad_reductions_are_named)
{
    wk_tensor *x = INTEGERS(WK_DIMS(1, 2), 1, 2);
    ck_assert_ptr_null(wk_sum(x, WK_DIMS(1, -1), false));
    ASSERT_ERROR(WK_ERROR_SHAPE, "dimension 1 appears twice");
    ck_assert_ptr_null(wk_mean(x, WK_NO_DIMS, false));
    ASSERT_ERROR(WK_ERROR_DTYPE, "wk_mean: the input is int64");
    ck_assert_ptr_null(wk_norm(wk_to(x, WK_FLOAT32), NAN, WK_NO_DIMS, false));
    ASSERT_ERROR(WK_ERROR_ARGUMENT, "p is NaN");
}

TEST(sums_of_a_hundred_million_floats_stay_accurate)
{
    wk_tensor *row = wk_full(WK_DIMS(10000), 0.1, NULL);
    double sum = wk_item(wk_sum(wk_expand(row, WK_DIMS(10000, 10000)), WK_NO_DIMS, false));
    ck_assert_double_eq_tol(sum / 1e8, 0.1F, 1e-7);

    wk_tensor *columns = wk_mean(wk_full(WK_DIMS(100000, 20), 0.1, NULL), WK_DIMS(0), false);
    ASSERT_CLOSE(columns, wk_full(WK_DIMS(20), 0.1, NULL), 2e-7);
}

TEST(variance_survives_a_large_mean)
{
    ASSERT_VALUES(wk_std(wk_full(WK_DIMS(1001), 1e6 + 0.3, NULL), WK_NO_DIMS, 1, false), 0);
    ASSERT_VALUES(wk_var(FLOATS(WK_DIMS(3), 1e7, 1e7, 1e7 + 1), WK_NO_DIMS, 1, false), 1.0 / 3);
}

TEST(extremes_of_uint64_are_unsigned)
{
    uint64_t values[] = {5, UINT64_MAX, 3};
    wk_tensor *x = wk_from_array(values, WK_UINT64, WK_DIMS(3), NULL);
    ASSERT_VALUES(wk_min(x), 3);
    ASSERT_VALUES(wk_argmax(x, 0, false), 1);
    ASSERT_VALUES(wk_argsort(x, 0, false), 2, 0, 1);
}

static wk_tensors kernels_along(wk_tensor *x, int dim)
{
    wk_dims dims = WK_DIMS(dim);
    return WK_TENSORS(wk_sum(x, dims, false), wk_amin(x, dims, false), wk_argmax(x, dim, false),
                      wk_sum(wk_gt(x, wk_scalar(0.5)), dims, false), wk_log_softmax(x, dim),
                      wk_cumsum(x, dim), wk_topk(x, 3, dim, true).indices,
                      wk_cross_entropy(x, wk_argmin(x, 1, false), NULL));
}

LOOP_TEST(threads_do_not_change_reductions, 4)
{
    wk_seed(0);
    wk_tensor *x = wk_rand(_i / 2 ? WK_DIMS(600, 700) : WK_DIMS(20001, 11), NULL);
    wk_set_num_threads(1);
    wk_tensors alone = kernels_along(x, _i % 2);
    wk_set_num_threads(3);
    wk_tensors shared = kernels_along(x, _i % 2);
    ASSERT_OK();
    for (int64_t i = 0; i < alone.count; i++)
        ASSERT_CLOSE(shared.items[i], alone.items[i], 1e-6);
}

static wk_tensor *in_units(wk_tensor *x, double unit)
{
    return wk_div(wk_to(x, WK_FLOAT64), wk_scalar(unit));
}

LOOP_TEST(statistics_of_large_and_small_numbers, 12)
{
    static const double units[] = {1e20, 1e38, 1e-25, 1e-37, 5e307, 1e-300};
    double unit = units[_i / 2];
    int dim = _i % 2;
    wk_tensor *rows = wk_mul(DOUBLES(WK_DIMS(2, 4), 3, 3, 3, -3, 0, 0, 0, 0), wk_scalar(unit));
    rows = wk_to(dim ? rows : wk_contiguous(wk_t(rows)), _i < 8 ? WK_FLOAT32 : WK_FLOAT64);
    ASSERT_VALUES(in_units(wk_mean(rows, WK_DIMS(dim), false), unit), 1.5, 0);
    ASSERT_VALUES(in_units(wk_std(rows, WK_DIMS(dim), 1, false), unit), 3, 0);

    wk_tensor *x = wk_requires_grad_(wk_div(rows, wk_scalar(3)), true);
    ASSERT_VALUES(in_units(wk_norm(x, 2, WK_DIMS(dim), false), unit), 2, 0);
    ASSERT_VALUES(in_units(wk_norm(x, 20, WK_DIMS(dim), false), unit), pow(4, 0.05), 0);
    wk_tensor *unit_rows = wk_normalize(x, WK_OPTS(wk_normalize_opts, .dim = dim, .eps = 0));
    ASSERT_VALUES(wk_select(unit_rows, !dim, 0), 0.5, 0.5, 0.5, -0.5);
    wk_backward(wk_sum(wk_std(x, WK_DIMS(dim), 1, false), WK_NO_DIMS, false));
    ASSERT_VALUES(dim ? wk_grad(x) : wk_t(wk_grad(x)), 1.0 / 6, 1.0 / 6, 1.0 / 6, -0.5, 0, 0, 0, 0);

    wk_set_grad(x, wk_detach(x));
    ck_assert_double_eq_tol(wk_clip_grad_norm_(WK_TENSORS(x), 1, NULL) / unit, 2, 1e-6);
}

TEST(a_variance_may_be_far_smaller_than_its_squares)
{
    wk_tensor *x = wk_zeros(WK_DIMS(1000), NULL);
    wk_fill_(wk_select(x, 0, 7), 1e20);
    ASSERT_VALUES(in_units(wk_var(x, WK_NO_DIMS, 1, false), 1e37), 1);
}
