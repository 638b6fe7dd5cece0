/* Making tensors on a device, moving them, and mixing devices. */
#include <pthread.h>
#include <string.h>

#include "samples/samples.h"
#include "tests/support/test.h"

static wk_tensor *total_of(wk_tensor *x)
{
    return wk_sum(x, WK_NO_DIMS, false);
}

TEST(every_dtype_and_layout_comes_back_as_it_went)
{
    wk_device device = open_test_device();
    wk_tensor *values = wk_randint(0, 100, WK_DIMS(3, 4, 5), NULL);
    for (wk_dtype dtype = WK_BOOL; dtype <= WK_FLOAT64; dtype++) {
        wk_tensor *x = wk_to(values, dtype);
        wk_tensor *layouts[] = {x, with_odd_strides(x),
                                wk_expand(wk_narrow(x, 1, 2, 1), wk_shape(x)),
                                wk_narrow(x, 0, 0, 0)};
        for (int i = 0; i < 4; i++) {
            wk_tensor *there = wk_to_device(layouts[i], device),
                      *back = wk_to_device(there, WK_CPU);
            ck_assert(wk_device_of(there) == device && wk_device_of(back) == WK_CPU);
            ASSERT_CLOSE(back, layouts[i], 0);
            ck_assert_str_eq(wk_to_string(back), wk_to_string(layouts[i]));
        }
    }
}

TEST(more_than_the_staging_memory_holds_goes_in_pieces)
{
    wk_device device = open_test_device();
    wk_tensor *x = wk_reshape(wk_arange(0, 3 * 900001, 1, NULL), WK_DIMS(3, -1));
    wk_tensor *back = wk_to_device(wk_t(wk_to_device(x, device)), WK_CPU);
    ck_assert(wk_item(wk_any(wk_ne(wk_t(back), x), WK_NO_DIMS, false)) == 0);
}

TEST(gradients_flow_back_across_devices)
{
    wk_device device = open_test_device();
    wk_tensor *x = wk_requires_grad_(FLOATS(WK_DIMS(2), 1, 2), true);
    wk_tensor *factor = wk_requires_grad_(FLOATS(WK_NO_DIMS, 3), true);
    wk_tensor *there = wk_to_device(x, device);
    wk_backward(total_of(wk_to_device(wk_mul(wk_mul(there, there), factor), WK_CPU)));
    ck_assert(wk_device_of(wk_grad(x)) == WK_CPU && wk_device_of(wk_grad(factor)) == WK_CPU);
    ASSERT_VALUES(wk_grad(x), 6, 12);
    ASSERT_VALUES(wk_grad(factor), 5);
}

static wk_tensors cube(wk_tensors x, void *unused)
{
    (void)unused;
    return WK_TENSORS(wk_mul(x.items[0], wk_mul(x.items[0], x.items[0])));
}

TEST(jacobians_and_gradient_checks_work_there)
{
    wk_device device = open_test_device();
    wk_device_allow_fallback(device, true);
    wk_tensor *x = wk_requires_grad_(wk_to_device(DOUBLES(WK_DIMS(2), 1, 2), device), true);
    ASSERT_VALUES(wk_jacobian(cube(WK_TENSORS(x), NULL).items[0], x, false), 3, 0, 0, 12);
    ck_assert_int_eq(wk_gradcheck(cube, NULL, WK_TENSORS(x), NULL), WK_OK);
}

TEST(operands_on_two_devices_are_refused)
{
    wk_device device = open_test_device();
    wk_tensor *here = FLOATS(WK_DIMS(2), 1, 2), *there = wk_to_device(here, device);
    wk_add(here, there);
    ASSERT_ERROR(WK_ERROR_DEVICE, "is on cpu, and another [2] is on vulkan:");
    wk_add_(here, total_of(there));
    ASSERT_ERROR(WK_ERROR_DEVICE, "wk_to_device");
    wk_set_grad(wk_requires_grad_(wk_clone(there), true), here);
    ASSERT_ERROR(WK_ERROR_DEVICE, "its gradient on cpu");
    wk_forward(wk_nn_linear(2, 2, NULL), there);
    ASSERT_ERROR(WK_ERROR_DEVICE, "wk_module_to_device");
    ASSERT_VALUES(here, 1, 2);

    ASSERT_VALUES(wk_mul(there, total_of(here)), 3, 6);
    ASSERT_VALUES(wk_mul(there, wk_size_of(there, 0)), 2, 4);
    ASSERT_VALUES(wk_copy_(here, wk_neg(there)), -1, -2);
    ASSERT_VALUES(wk_copy_(there, here), -1, -2);
}

TEST(indices_and_lengths_may_stay_on_the_cpu)
{
    wk_device device = open_test_device();
    wk_tensor *x = wk_to_device(FLOATS(WK_DIMS(3), 5, 6, 7), device),
              *places = INTEGERS(WK_DIMS(3), -1, 0, 1);
    ASSERT_VALUES(wk_index(x, WK_TENSORS(places)), 7, 5, 6);
    ASSERT_VALUES(wk_index(x, WK_TENSORS(wk_to(places, WK_BOOL))), 5, 7);

    wk_tensor *scores = wk_to_device(FLOATS(WK_DIMS(1, 1, 2), -1, -2), device),
              *one = INTEGERS(WK_DIMS(1), 1);
    ASSERT_VALUES(wk_ctc_loss(scores, wk_to_device(one, device), one, one, NULL), 2);
}

TEST(the_program_gets_no_pointer_into_a_device)
{
    wk_tensor *x = wk_to_device(FLOATS(WK_DIMS(2), 1, 2), open_test_device());
    wk_data(x);
    ASSERT_ERROR(WK_ERROR_DEVICE, "no pointer");
    wk_const_data(x);
    ASSERT_ERROR(WK_ERROR_DEVICE, "no pointer");
    wk_to_dlpack(x);
    ASSERT_ERROR(WK_ERROR_DEVICE, "no pointer");
    wk_copy_from_array(x, (int32_t[]){5, 6}, WK_INT32, 2);
    ASSERT_VALUES(x, 5, 6);
}

TEST(memory_is_counted_and_used_again)
{
    wk_device device = open_test_device();
    const wk_tensor_opts there = *WK_OPTS(wk_tensor_opts, .device = device);
    wk_drop(wk_zeros(WK_DIMS(1 << 18), &there));
    wk_device_usage first = wk_device_usage_of(device);
    ck_assert(first.used == 0 && first.peak == 1 << 20 && first.held == 1 << 20);
    wk_tensor *again = wk_zeros(WK_DIMS(1 << 18), &there);
    ck_assert_int_eq(wk_device_usage_of(device).allocations, first.allocations);
    ck_assert_int_eq(wk_device_usage_of(device).used, 1 << 20);
    wk_drop(again);
    wk_device_empty_cache(device);
    ck_assert_int_eq(wk_device_usage_of(device).held, 0);
}

TEST(a_long_queue_never_waits_as_a_whole)
{
    wk_device device = open_test_device();
    wk_tensor *x = wk_zeros(WK_DIMS(3), WK_OPTS(wk_tensor_opts, .device = device));
    for (int i = 1; i <= 1500; i++)
        wk_add_(x, wk_scalar(i));
    ck_assert_int_eq(wk_device_usage_of(device).waits, 0);
    ASSERT_VALUES(x, 1125750, 1125750, 1125750);
}

typedef struct counter {
    wk_device device;
    double step, result;
} counter;

static void *count_up(void *job)
{
    counter *self = job;
    wk_scope *scope = wk_scope_open();
    wk_tensor *x = wk_zeros(WK_DIMS(50), WK_OPTS(wk_tensor_opts, .device = self->device));
    for (int i = 0; i < 200; i++)
        x = wk_add(x, wk_to_device(wk_full(WK_DIMS(50), self->step, NULL), self->device));
    self->result = wk_item(total_of(x));
    wk_scope_close(scope);
    return NULL;
}

TEST(threads_share_a_device)
{
    counter jobs[3];
    pthread_t threads[3];
    for (int i = 0; i < 3; i++) {
        jobs[i] = (counter){open_test_device(), i + 1, 0};
        pthread_create(&threads[i], NULL, count_up, &jobs[i]);
    }
    for (int i = 0; i < 3; i++) {
        pthread_join(threads[i], NULL);
        ck_assert(jobs[i].result == 10000 * (i + 1));
    }
}
