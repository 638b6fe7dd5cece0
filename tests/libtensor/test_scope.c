#include <pthread.h>
#include <string.h>

#include "tests/support/test.h"

static int destroyed;

static void count_destruction(void *handle)
{
    (void)handle;
    destroyed++;
}

static void *counted_handle(void)
{
    return wk_handle_new(8, count_destruction);
}

TEST(closing_a_scope_closes_those_inside_and_restores_the_gradient_mode)
{
    wk_scope *outer = wk_scope_open();
    counted_handle();
    wk_set_grad_enabled(false);
    wk_scope *inner = wk_scope_open();
    counted_handle();
    wk_scope_close(outer);
    ck_assert_int_eq(destroyed, 2);
    ck_assert(wk_is_grad_enabled());
    wk_scope_close(inner);
    ASSERT_ERROR(WK_ERROR_ARGUMENT, "wk_scope_close: the scope is not open");
}

TEST(keep_escape_and_drop_change_when_a_handle_dies)
{
    wk_scope *outer = wk_scope_open();
    void *early = counted_handle();
    wk_scope *inner = wk_scope_open();
    void *kept = wk_keep(counted_handle());
    wk_escape(counted_handle());
    counted_handle();
    wk_drop(early);
    ck_assert_int_eq(destroyed, 1);
    wk_scope_close(inner);
    ck_assert_int_eq(destroyed, 2);
    wk_scope_close(outer);
    ck_assert_int_eq(destroyed, 3);
    wk_drop(kept);
    ASSERT_ERROR(WK_ERROR_ARGUMENT, "no open scope");
    wk_release(kept);
    ck_assert_int_eq(destroyed, 4);
}

TEST(a_failed_call_does_not_empty_a_slot)
{
    wk_tensor *slot = NULL;
    wk_set(&slot, wk_scalar(3));
    wk_set(&slot, wk_zeros(WK_DIMS(-1), NULL));
    ASSERT_ERROR(WK_ERROR_SHAPE, "wk_zeros: the shape [-1] has a negative size");
    ASSERT_VALUES(slot, 3);
    wk_set(&slot, NULL);
    ck_assert_ptr_null(slot);
}

static void count_reports(wk_status status, const char *message, void *counts)
{
    ck_assert_ptr_nonnull(message);
    ((int *)counts)[status != WK_OK]++;
}

TEST(the_first_error_is_reported_once_and_stops_every_write)
{
    int counts[2] = {0};
    wk_set_error_handler(count_reports, counts);
    wk_tensor *x = FLOATS(WK_DIMS(2), 1, 2);
    ck_assert_ptr_null(wk_add(x, FLOATS(WK_DIMS(3), 1, 2, 3)));
    ck_assert_ptr_null(wk_add_(x, x));
    ck_assert_ptr_null(wk_neg(NULL));
    ck_assert_int_eq(wk_numel(x), 2);
    ck_assert_int_eq(counts[1], 1);
    ASSERT_ERROR(WK_ERROR_SHAPE, "wk_add: the shapes [2] and [3] do not broadcast");
    ASSERT_VALUES(x, 1, 2);
}

static void *fill_root_scope(void *unused)
{
    for (int i = 0; i < 300000; i++)
        counted_handle();
    return unused;
}

TEST(the_root_scope_warns_once_and_ends_with_its_thread)
{
    int counts[2] = {0};
    wk_set_error_handler(count_reports, counts);
    pthread_t thread;
    pthread_create(&thread, NULL, fill_root_scope, NULL);
    pthread_join(thread, NULL);
    ck_assert_int_eq(counts[0], 1);
    ck_assert_int_eq(destroyed, 300000);
}

TEST(options_from_an_older_header_get_the_newer_defaults)
{
    wk_backward_opts opts;
    memset(&opts, 0xff, sizeof opts);
    wk_backward_opts_init(&opts, offsetof(wk_backward_opts, retain_graph));
    wk_tensor *x = wk_requires_grad_(FLOATS(WK_NO_DIMS, 3), true);
    wk_autograd_backward(WK_TENSORS(wk_mul(x, x)), &opts);
    ck_assert(!wk_requires_grad(wk_grad(x)));
    wk_zeros(WK_DIMS(1), &(wk_tensor_opts){0});
    ASSERT_ERROR(WK_ERROR_ARGUMENT, "not made by WK_OPTS");
}

TEST(a_formatted_error_names_the_outermost_call)
{
    const char *outer = wk_enter_call("read_table"), *inner = wk_enter_call("read_row");
    ck_assert(!wk_fail(WK_ERROR_FORMAT, "row %d of %s is short", 7, "a%s.csv"));
    wk_leave_call(inner);
    wk_leave_call(outer);
    ck_assert_int_eq(wk_error(), WK_ERROR_FORMAT);
    ck_assert_str_eq(wk_error_message(), "read_table: row 7 of a%s.csv is short");
    wk_clear_error();

    wk_fail(WK_OK, "%g", 0.5);
    ck_assert_int_eq(wk_error(), WK_ERROR_USER);
    ck_assert_str_eq(wk_error_message(), "0.5");
    wk_clear_error();
}
