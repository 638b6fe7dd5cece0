#include <stdlib.h>
#include <sys/resource.h>

#include "tests/support/test.h"

enum {
    WARM_UP = 1000,
    SLACK_KILOBYTES = 512 /* less than a byte a step of the full run */
};

static long peak_kilobytes(void)
{
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    return usage.ru_maxrss;
}

/* It fits y = x * x on fresh random data. */
static double train(wk_module *model, wk_optimizer *optimizer, wk_schedule *schedule, int steps)
{
    double last_loss = 0;
    for (int step = 0; step < steps; step++) {
        wk_scope *scope = wk_scope_open();
        wk_tensor *x = wk_rand(WK_DIMS(4, 1), NULL);
        wk_tensor *loss = wk_mse_loss(wk_forward(model, x), wk_mul(x, x), NULL);
        wk_zero_grad(optimizer);
        wk_backward(loss);
        wk_step(optimizer);
        wk_schedule_step(schedule);
        last_loss = wk_item(loss);
        wk_scope_close(scope);
    }
    return last_loss;
}

TEST(a_long_run_keeps_memory_flat)
{
    int steps = getenv("SLOW_TESTS") ? 1000000 : 20000;
    wk_module *model = wk_nn_sequential(
        WK_MODULES(wk_nn_linear(1, 8, NULL), wk_nn_tanh(), wk_nn_linear(8, 1, NULL)));
    wk_optimizer *optimizer = wk_adam(wk_parameters(model), NULL);
    wk_schedule *schedule = wk_cosine_annealing_lr(optimizer, steps + WARM_UP, 0);
    train(model, optimizer, schedule, WARM_UP);
    size_t peak = wk_memory_peak();
    long kilobytes = peak_kilobytes();
    ck_assert_double_lt(train(model, optimizer, schedule, steps), 1e-3);
    ck_assert_uint_eq(wk_memory_peak(), peak);
    ck_assert_int_lt(peak_kilobytes() - kilobytes, SLACK_KILOBYTES);
}
