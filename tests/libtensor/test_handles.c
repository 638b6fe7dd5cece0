/* Handles that are dead or of the wrong kind. hardening/test_hardening.py tries each function. */
#include <pthread.h>
#include <stdlib.h>

#include "tests/support/test.h"

#define RELEASED "that was released"

static wk_tensor *dead_tensor(void)
{
    wk_scope *scope = wk_scope_open();
    wk_tensor *x = wk_ones(WK_DIMS(4), NULL);
    wk_scope_close(scope);
    return x;
}

static void make_tensors(int count)
{
    for (int i = 0; i < count; i++)
        wk_scalar(i);
}

TEST(a_loop_that_lacks_wk_set_is_an_error)
{
    wk_tensor *sum = wk_zeros(WK_DIMS(4), NULL);
    for (int step = 0; step < 2; step++) {
        wk_scope *scope = wk_scope_open();
        make_tensors(900);
        sum = wk_add(sum, wk_scalar(1));
        wk_scope_close(scope);
    }
    ASSERT_ERROR(WK_ERROR_ARGUMENT,
                 "wk_add: tensor argument 1 is a wk_tensor that was released, as happens when its "
                 "scope closes; hold it with wk_keep or wk_set");
}

TEST(a_handle_of_the_wrong_kind_is_named)
{
    void *module = wk_nn_relu();
    wk_forward(module, module);
    ASSERT_ERROR(WK_ERROR_ARGUMENT, "the argument `x` is a wk_module; pass a wk_tensor");
    ck_assert(wk_check_handle(module, (char[]){"wk_module"}, "model"));
    ck_assert(!wk_check_handle(wk_handle_new_of("vocabulary", 8, NULL), "wk_module", "model"));
    ASSERT_ERROR(WK_ERROR_ARGUMENT, "the argument `model` is a vocabulary; pass a wk_module");
    max_align_t array[8] = {0};
    wk_keep(&array[4]);
    ASSERT_ERROR(WK_ERROR_ARGUMENT, "wk_keep: the argument `handle` is not a handle");
}

TEST(only_a_kept_reference_can_be_released)
{
    wk_tensor *x = wk_keep(wk_scalar(3)), *slot = x;
    wk_release(x);
    wk_release(x);
    ASSERT_ERROR(WK_ERROR_ARGUMENT, "has no reference from wk_keep or wk_set left");
    wk_set(&slot, NULL);
    ASSERT_ERROR(WK_ERROR_ARGUMENT, "wk_set: the old value of the slot has no reference");
    ASSERT_VALUES(x, 3);
}

static wk_tensor *give_dead_output(wk_module *self, wk_tensor *x)
{
    (void)self, (void)x;
    return dead_tensor();
}

static wk_tensor *give_dead_gradient(wk_tensor *grad, void *user)
{
    (void)grad, (void)user;
    return dead_tensor();
}

static wk_tensors give_clone(wk_op_context *context, wk_tensors inputs, void *user)
{
    (void)context, (void)user;
    return WK_TENSORS(wk_clone(inputs.items[0]));
}

static wk_tensors give_dead_list(wk_op_context *context, wk_tensors inputs, void *room)
{
    (void)context, (void)inputs;
    *(wk_tensor **)room = dead_tensor();
    return (wk_tensors){room, 1};
}

TEST(what_a_callback_returns_is_checked)
{
    wk_tensor *x = wk_ones(WK_DIMS(4), WK_OPTS(wk_tensor_opts, .requires_grad = true)), *room;
    wk_forward(wk_module_new("Net", 0, WK_OPTS(wk_module_opts, .forward = give_dead_output)), x);
    ASSERT_ERROR(WK_ERROR_ARGUMENT, "output 0 is a wk_tensor " RELEASED);

    wk_custom_op *op = wk_custom_op_new("op", give_clone, give_dead_list, &room, NULL);
    wk_backward(wk_max(wk_tensor_at(wk_custom_op_call(op, WK_TENSORS(x)), 0)));
    ASSERT_ERROR(WK_ERROR_ARGUMENT, "gradient 0 is a wk_tensor " RELEASED);

    wk_register_hook(x, give_dead_gradient, NULL, NULL);
    wk_backward(wk_max(x));
    ASSERT_ERROR(WK_ERROR_ARGUMENT, "the hook's gradient is a wk_tensor " RELEASED);
}

static void *make_handles_and_exit(void *handles)
{
    ((void **)handles)[0] = wk_scalar(1);
    ((void **)handles)[1] = wk_handle_new(64 << 20, NULL); /* free() would unmap this one */
    return NULL;
}

TEST(the_mark_outlasts_the_cache_and_the_thread)
{
    void *handles[2];
    pthread_t thread;
    pthread_create(&thread, NULL, make_handles_and_exit, handles);
    pthread_join(thread, NULL);
    wk_set_cache_limit(0);
    make_tensors(100);
    for (int i = 0; i < 2; i++) {
        wk_release(handles[i]);
        ASSERT_ERROR(WK_ERROR_ARGUMENT, RELEASED);
    }
}

LOOP_TEST(a_switch_stops_all_reuse, 2)
{
    setenv("WICK_REUSE_HANDLES", _i ? "0" : "1", 1);
    const wk_tensor *first = dead_tensor();
    bool was_reused = false;
    for (int i = 0; i < 50000; i++)
        was_reused |= dead_tensor() == first;
    ck_assert(was_reused == !_i);
}
