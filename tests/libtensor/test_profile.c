#include <pthread.h>
#include <string.h>

#include "tests/support/test.h"

static wk_profile_row row_of(const wk_profile *profile, const char *op)
{
    wk_profile_rows rows = wk_profile_ops(profile);
    for (int64_t i = 0; i < rows.count; i++) {
        ck_assert(i == 0 || rows.items[i].seconds <= rows.items[i - 1].seconds);
        if (strcmp(rows.items[i].op, op) == 0)
            return rows.items[i];
    }
    return (wk_profile_row){0};
}

TEST(a_profile_counts_the_ops_between_start_and_stop)
{
    wk_tensor *a = wk_ones(WK_DIMS(30, 40), NULL), *b = wk_ones(WK_DIMS(50, 40), NULL);
    wk_profile *profile = wk_profile_start();
    wk_relu(wk_matmul(a, wk_t(b)));
    wk_relu(a);
    wk_profile_start();
    wk_profile_stop(profile);
    ASSERT_ERROR(WK_ERROR_ARGUMENT, "already");
    wk_relu(a);
    wk_profile_stop(profile);

    ck_assert_int_eq(wk_profile_ops(profile).count, 2);
    ck_assert_int_eq(row_of(profile, "relu").calls, 2);
    ck_assert_uint_eq(row_of(profile, "relu").peak_bytes, sizeof(float) * 30 * 50);
    ck_assert_double_eq(row_of(profile, "matmul").flops, 2.0 * 30 * 40 * 50);
    ck_assert_double_gt(row_of(profile, "matmul").seconds, 0);
    ck_assert_ptr_nonnull(strstr(wk_profile_to_string(profile), "\nrelu "));
}

TEST(a_profile_sees_backward_passes_and_plans)
{
    wk_module *model = wk_nn_sequential(
        WK_MODULES(wk_nn_conv2d(2, 4, WK_DIMS(3), NULL), wk_nn_linear(5, 6, NULL)));
    wk_tensor *x = wk_requires_grad_(wk_ones(WK_DIMS(1, 2, 7, 7), NULL), true);
    wk_plan *plan = wk_plan_module(model, WK_TENSORS(x), NULL);
    wk_profile *profile = wk_profile_start();
    wk_backward(wk_sum(wk_forward(model, x), WK_NO_DIMS, false));
    wk_plan_forward(plan, WK_TENSORS(x));
    wk_profile_stop(profile);

    double conv = 2.0 * (4 * 5 * 5) * (2 * 3 * 3), linear = 2.0 * (4 * 5) * 5 * 6;
    ck_assert_double_eq(row_of(profile, "conv").flops, 2 * conv);
    ck_assert_double_eq(row_of(profile, "conv_transpose").flops, conv);
    ck_assert_double_eq(row_of(profile, "conv_weight_grad").flops, conv);
    ck_assert_double_eq(row_of(profile, "linear_backward").flops, 2 * linear);
    ck_assert_double_eq(row_of(profile, "fused_linear").flops, linear);
}

static void *profile_and_end(void *x)
{
    wk_profile *profile = wk_keep(wk_profile_start());
    wk_neg(x);
    return profile;
}

TEST(a_profile_ends_with_its_thread)
{
    pthread_t thread;
    void *profile;
    ck_assert_int_eq(pthread_create(&thread, NULL, profile_and_end, wk_scalar(1)), 0);
    pthread_join(thread, &profile);
    wk_neg(wk_scalar(2));
    ck_assert_int_eq(row_of(profile, "neg").calls, 1);
    wk_release(profile);
}

static void profile_one_op(void *x)
{
    wk_profile *profile = wk_profile_start();
    wk_neg(x);
    wk_profile_stop(profile);
    wk_profile_to_string(profile);
}

TEST(running_out_of_memory_is_an_error)
{
    ck_assert_int_gt(fail_each_allocation(profile_one_op, wk_scalar(1)), 3);
}
