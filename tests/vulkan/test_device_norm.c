/* What the samples cannot say of norms on a device. */
#include <math.h>

#include "libtensor/dispatch/apply.h"
#include "libtensor/ops/norm.h"
#include "tests/support/test.h"

#define TRAINING WK_OPTS(wk_batch_norm_opts, .training = true)

TEST(a_constant_channel_becomes_zero)
{
    wk_device device = open_test_device();
    for (int64_t rows = 7; rows <= 7000; rows *= 10) {
        wk_tensor *x = wk_to_device(wk_full(WK_DIMS(rows, 4), 12345.678, NULL), device);
        ck_assert_double_eq(
            wk_item(wk_max(wk_abs(wk_batch_norm(x, NULL, NULL, NULL, NULL, TRAINING)))), 0);
    }
}

TEST(a_cumulative_average_waits_for_nothing)
{
    wk_device device = open_test_device();
    wk_module *on_cpu = wk_nn_batch_norm1d(3, WK_OPTS(wk_batch_norm_opts, .momentum = -1));
    wk_module *moved = wk_module_clone(on_cpu);
    wk_module_to_device(moved, device);
    wk_tensor *x = NULL, *on_device = NULL;
    for (int step = 0; step < 3; step++) {
        x = wk_randn(WK_DIMS(5, 3), NULL);
        on_device = wk_to_device(x, device);
        wk_forward(on_cpu, x);
        int64_t waits = wk_device_usage_of(device).waits;
        wk_forward(moved, on_device);
        ck_assert_int_eq(wk_device_usage_of(device).waits, waits);
    }
    wk_eval(on_cpu);
    wk_eval(moved);
    ASSERT_CLOSE(wk_to_device(wk_forward(moved, on_device), WK_CPU), wk_forward(on_cpu, x), 1e-5);
}

/* Both passes as a plan fuses them: the result, and the three gradients. */
static void run_fused(wk_device device, int64_t groups, wk_tensor **results)
{
    wk_seed(1);
    wk_tensor *x = wk_to_device(wk_randn(WK_DIMS(3, 8, 50), NULL), device);
    wk_tensor *other = wk_to_device(wk_randn(WK_DIMS(3, 8, 50), NULL), device);
    wk_tensor *weight = wk_to_device(wk_randn(WK_DIMS(8), NULL), device);
    wk_tensor *bias = wk_to_device(wk_randn(WK_DIMS(8), NULL), device);
    norm_attrs attrs = {.eps = 1e-5,
                        .groups = fixed_extent(groups),
                        .centered = true,
                        .clamps = true,
                        .lowest = 0,
                        .highest = groups ? 1 : INFINITY};
    wk_tensor *forward[NORM_OUTPUT_COUNT];
    apply_multi(groups ? &group_norm_op : &batch_norm_training_op,
                INPUTS(x, weight, bias, NULL, NULL, other), &attrs, forward, NORM_OUTPUT_COUNT);
    results[0] = forward[NORM_Y];
    attrs.highest = groups ? 1 : NAN;
    apply_multi(&channel_norm_backward_op,
                INPUTS(x, weight, other, forward[NORM_MEAN], forward[NORM_INVERSE_STD], bias),
                &attrs, results + 1, 3);
}

LOOP_TEST(a_residual_and_a_clamp_are_fused_as_on_the_cpu, 2)
{
    wk_tensor *expected[4], *actual[4];
    run_fused(WK_CPU, 2L * _i, expected);
    run_fused(open_test_device(), 2L * _i, actual);
    for (int i = 0; i < COUNT_OF(actual); i++)
        ASSERT_CLOSE(wk_to_device(actual[i], WK_CPU), expected[i], 1e-4);
}
