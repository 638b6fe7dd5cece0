/* Drivers that are absent, poor, full or lost. */
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/support/failing_driver.h"
#include "tests/support/test.h"

static wk_tensor *ones_on(wk_device device, int64_t count)
{
    return wk_ones(WK_DIMS(count), WK_OPTS(wk_tensor_opts, .device = device));
}

LOOP_TEST(having_no_device_is_explained, 3)
{
    const char *causes[] = {"loader is not installed", "found no driver", "found a GPU"};
    driver_flaws = (struct driver_flaws){
        .has_no_loader = _i == 0, .has_no_driver = _i == 1, .has_no_gpu = _i == 2};
    wk_device_infos all = wk_devices();
    ASSERT_OK();
    ck_assert_int_eq(all.count, 0);
    ck_assert_ptr_nonnull(strstr(all.problem, causes[_i]));
    ck_assert_int_eq(wk_device_open("vulkan"), WK_INFER_DEVICE);
    ASSERT_ERROR(WK_ERROR_DEVICE, causes[_i]);
    ck_assert_int_eq(wk_device_open("cpu"), WK_CPU);
}

TEST(a_missing_feature_is_named)
{
    driver_flaws.lacks_int64 = true;
    ck_assert_ptr_nonnull(strstr(wk_devices().items[0].problem, "shaderInt64"));
    wk_device_open("vulkan:0");
    ASSERT_ERROR(WK_ERROR_DEVICE, "lacks the feature shaderInt64");
}

TEST(a_software_driver_must_be_named)
{
    driver_flaws.is_software = true;
    wk_device_open("vulkan");
    ASSERT_ERROR(WK_ERROR_DEVICE, "ask for \"vulkan:0\" by name");
    driver_flaws = (struct driver_flaws){.is_hardware = true};
    ck_assert_str_eq(wk_device_name(wk_device_open("vulkan")), "vulkan:0");
}

TEST(bad_names_and_numbers_are_refused)
{
    wk_device_open("cuda");
    ASSERT_ERROR(WK_ERROR_DEVICE, "is not a device's name");
    wk_device_open("vulkan:14");
    ASSERT_ERROR(WK_ERROR_DEVICE, "there is no vulkan:14");
    for (wk_device device = -2; device < 20; device += 3) {
        ones_on(device, 3);
        ASSERT_ERROR(WK_ERROR_DEVICE, "is not open");
        wk_to_device(FLOATS(WK_DIMS(1), 1), device);
        ASSERT_ERROR(WK_ERROR_DEVICE, "is not open");
    }
}

TEST(without_float64_the_cpu_computes_it)
{
    driver_flaws.lacks_float64 = true;
    wk_device device = open_test_device();
    wk_tensor *x = wk_to_device(DOUBLES(WK_DIMS(2), 1 + 0x1p-40, 3), device);
    wk_mul(x, x);
    ASSERT_ERROR(WK_ERROR_UNSUPPORTED, "the device has no float64");
    ASSERT_VALUES(wk_mul(ones_on(device, 2), wk_scalar(0.5)), 0.5, 0.5);

    wk_device_allow_fallback(device, true);
    wk_profile *profile = wk_profile_start();
    wk_tensor *square = wk_mul(x, x);
    wk_profile_stop(profile);
    ck_assert_int_eq(wk_device_of(square), device);
    ck_assert(values_of(square)[0] == 1 + 0x1p-39);
    ck_assert_int_eq(wk_profile_ops(profile).items[0].fallbacks, 1);
    ck_assert_ptr_nonnull(strstr(wk_profile_to_string(profile), "on the CPU"));
    ck_assert_int_eq(wk_device_usage_of(device).fallbacks, 1);
    ASSERT_VALUES(wk_to(wk_add_(x, x), WK_FLOAT32), 2, 6);
}

TEST(a_full_device_loses_nothing)
{
    wk_device device = open_test_device();
    wk_device_limit_memory(device, 1 << 20);
    wk_tensor *kept = ones_on(device, 1 << 17);
    ones_on(device, 1 << 18);
    ASSERT_ERROR(WK_ERROR_MEMORY, "is full");
    ones_on(device, (int64_t)1 << 40);
    ASSERT_ERROR(WK_ERROR_MEMORY, "use a smaller batch");

    wk_drop(ones_on(device, 1 << 16));
    ck_assert(wk_item(wk_sum(ones_on(device, 90000), WK_NO_DIMS, false)) == 90000);
    ck_assert(wk_item(wk_sum(kept, WK_NO_DIMS, false)) == 1 << 17);
}

TEST(a_module_that_does_not_fit_stays_where_it_was)
{
    wk_device device = open_test_device();
    wk_module *net =
        wk_nn_sequential(WK_MODULES(wk_nn_linear(4, 4, NULL), wk_nn_linear(512, 1024, NULL)));
    wk_device_limit_memory(device, 1 << 20);
    wk_module_to_device(net, device);
    ASSERT_ERROR(WK_ERROR_MEMORY, "is full");
    ck_assert_int_eq(wk_device_of(wk_parameters(net).items[0]), WK_CPU);
    ck_assert_int_eq(wk_device_usage_of(device).used, 0);
}

TEST(a_lost_device_can_be_closed_and_opened_again)
{
    wk_device device = open_test_device();
    wk_scope *scope = wk_scope_open();
    wk_tensor *x = ones_on(device, 4);
    driver_flaws.is_lost = true;
    wk_item(wk_select(x, 0, 0));
    ASSERT_ERROR(WK_ERROR_DEVICE, "was lost");
    driver_flaws.is_lost = false;
    wk_add(x, x);
    ASSERT_ERROR(WK_ERROR_DEVICE, "was lost");
    wk_device_close(device);
    ASSERT_ERROR(WK_ERROR_DEVICE, "release them first");
    wk_scope_close(scope);
    ck_assert_int_eq(wk_device_close(device), WK_OK);
    ASSERT_VALUES(ones_on(open_test_device(), 2), 1, 1);
}

static void open_and_compute(void *unused)
{
    (void)unused;
    wk_device device = wk_device_open("vulkan:0");
    wk_scope *scope = wk_scope_open();
    wk_tensor *x = wk_to_device(FLOATS(WK_DIMS(2), 1, 2), device);
    double second = wk_item(wk_select(wk_add(x, x), 0, 1));
    ck_assert(wk_error() || second == 4);
    wk_scope_close(scope);
    if (device != WK_INFER_DEVICE)
        wk_device_close(device);
}

/* The validation layers report whatever of the driver's is left. */
TEST(each_of_the_drivers_allocations_can_fail)
{
    int failures = 0;
    for (int place = 1; driver_flaws.calls_until_failure == 0; place++) {
        driver_flaws.calls_until_failure = place;
        open_and_compute(NULL);
        failures += wk_error() != WK_OK;
        if (wk_error())
            ASSERT_ERROR(WK_ERROR_MEMORY, "full");
    }
    ck_assert_int_gt(failures, 20);
}

TEST(each_of_the_hosts_allocations_can_fail)
{
    ck_assert_int_gt(fail_each_allocation(open_and_compute, NULL), 5);
}

TEST(a_forked_child_is_refused_and_the_parent_goes_on)
{
    wk_tensor *x = ones_on(open_test_device(), 2);
    pid_t child = fork();
    if (child == 0)
        _exit(!wk_add(x, x) && strstr(wk_error_message(), "forked") ? 0 : 1);
    int status;
    ck_assert_int_eq(waitpid(child, &status, 0), child);
    ck_assert_int_eq(status, 0);
    ASSERT_VALUES(wk_add(x, x), 2, 2);
}
