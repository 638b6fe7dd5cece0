#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/support/test.h"

enum {
    SIDE = 256
};

/* In float64 the product goes through OpenBLAS, where that is linked. */
static double sum_of_product(wk_dtype dtype)
{
    wk_tensor *x = wk_ones(WK_DIMS(SIDE, SIDE), WK_OPTS(wk_tensor_opts, .dtype = dtype));
    return wk_item(wk_sum(wk_matmul(x, x), WK_NO_DIMS, false));
}

LOOP_TEST(a_child_that_is_forked_after_a_parallel_region_can_compute, 2)
{
    wk_dtype dtype = _i ? WK_FLOAT64 : WK_FLOAT32;
    const double expected = (double)SIDE * SIDE * SIDE;
    wk_set_num_threads(2);
    ck_assert_double_eq(sum_of_product(dtype), expected);
    pid_t child = fork();
    if (child == 0) {
        alarm(20);
        wk_set_num_threads(2);
        _exit(wk_num_threads() != 1 || sum_of_product(dtype) != expected);
    }
    int status = -1;
    waitpid(child, &status, 0);
    ck_assert_int_eq(status, 0);
}

static atomic_int products;

static void *multiply(void *stop)
{
    for (; !*(atomic_bool *)stop; products++) {
        wk_scope *scope = wk_scope_open();
        sum_of_product(WK_FLOAT64);
        wk_scope_close(scope);
    }
    return NULL;
}

TEST(a_child_that_is_forked_during_a_kernel_of_another_thread_can_compute)
{
    wk_set_num_threads(2);
    atomic_bool stop = false;
    pthread_t thread;
    ck_assert_int_eq(pthread_create(&thread, NULL, multiply, &stop), 0);
    while (products < 2) /* until it has left malloc, whose lock a sanitizer's child may inherit */
        sched_yield();
    int status = 0;
    for (int round = 0; round < 5 && status == 0; round++) {
        pid_t child = fork();
        if (child == 0) {
            alarm(20);
            _exit(sum_of_product(WK_FLOAT64) != (double)SIDE * SIDE * SIDE);
        }
        waitpid(child, &status, 0);
    }
    stop = true;
    pthread_join(thread, NULL);
    ck_assert_int_eq(status, 0);
}

static void *take_locks(void *stop)
{
    while (!*(atomic_bool *)stop)
        wk_set_error_handler(NULL, NULL);
    return NULL;
}

TEST(a_child_inherits_no_lock_from_another_thread)
{
    atomic_bool stop = false;
    pthread_t thread;
    ck_assert_int_eq(pthread_create(&thread, NULL, take_locks, &stop), 0);
    int status = 0;
    for (int round = 0; round < 20 && status == 0; round++) {
        pid_t child = fork();
        if (child == 0) {
            alarm(20);
            _exit(wk_set_error(WK_ERROR_USER, "its handler is read under a lock") != WK_ERROR_USER);
        }
        waitpid(child, &status, 0);
    }
    stop = true;
    pthread_join(thread, NULL);
    ck_assert_int_eq(status, 0);
}
