/* Resuming schedules. test_optimizers.py compares their rates with PyTorch's. */
#include "tests/support/test.h"

enum {
    KIND_COUNT = 10,
    STEPS_BEFORE = 7
};

/* One schedule, or two that act on one optimizer. */
typedef struct run {
    wk_optimizer *optimizer;
    wk_schedule *schedules[2];
} run;

static wk_tensors new_parameters(void)
{
    return wk_parameters(wk_nn_linear(1, 1, NULL));
}

static run new_run(void)
{
    wk_optimizer *sgd = wk_sgd(new_parameters(), WK_OPTS(wk_sgd_opts, .lr = 0.1, .momentum = 0.5));
    wk_add_param_group(sgd, "head", new_parameters());
    wk_set_option(sgd, "head", "lr", 0.3);
    return (run){.optimizer = sgd};
}

static double rise_from_zero(int64_t step, void *unused)
{
    (void)unused;
    return (double)step / 10;
}

static wk_schedule *new_schedule(wk_optimizer *sgd, int kind)
{
    switch (kind) {
    case 0:
        return wk_exponential_lr(sgd, 0.9);
    case 1:
        return wk_multi_step_lr(sgd, (int64_t[]){0, 3, 9}, 3, 0.7);
    case 2:
        return wk_cosine_annealing_lr(sgd, 20, 0.01);
    case 3:
        return wk_lambda_lr(sgd, rise_from_zero, NULL, NULL);
    case 4:
        return wk_one_cycle_lr(sgd, 1, 30, WK_OPTS(wk_one_cycle_opts, .keep_ratios = true));
    case 5:
        return wk_reduce_lr_on_plateau(sgd, WK_OPTS(wk_plateau_opts, .patience = 2));
    case 6:
        return wk_sequential_lr(wk_linear_lr(sgd, 0.1, 1, 5), new_schedule(sgd, 2), 5);
    default:
        return wk_linear_lr(sgd, 0.3, 1, 10);
    }
}

static void make_schedules(run *self, int kind)
{
    self->schedules[0] = new_schedule(self->optimizer, kind);
    if (kind >= 8)
        self->schedules[1] = new_schedule(self->optimizer, kind == 8 ? 1 : 3);
}

static void step(const run *self)
{
    for (int i = 0; i < 2 && self->schedules[i]; i++)
        wk_schedule_step_with(self->schedules[i], 1);
}

static void load_schedules(const run *self, const run *from)
{
    for (int i = 0; i < 2 && self->schedules[i]; i++)
        wk_schedule_load_state_dict(self->schedules[i], wk_schedule_state_dict(from->schedules[i]));
}

static void load_optimizer(const run *self, const run *from)
{
    wk_optimizer_load_state_dict(self->optimizer, wk_optimizer_state_dict(from->optimizer));
}

static double rate_of(const run *self)
{
    return wk_get_option(self->optimizer, "head", "lr");
}

static run interrupted_run(int kind)
{
    run self = new_run();
    make_schedules(&self, kind);
    for (int i = 0; i < STEPS_BEFORE; i++)
        step(&self);
    return self;
}

LOOP_TEST(a_schedule_resumes_in_any_order, 3 * KIND_COUNT)
{
    int kind = _i / 3, order = _i % 3;
    run whole = interrupted_run(kind), resumed = new_run();
    if (order == 0)
        load_optimizer(&resumed, &whole);
    make_schedules(&resumed, kind);
    if (order == 1)
        load_optimizer(&resumed, &whole);
    load_schedules(&resumed, &whole);
    if (order == 2)
        load_optimizer(&resumed, &whole);
    for (int i = 0; i < 5; i++) {
        ck_assert_double_eq(rate_of(&resumed), rate_of(&whole));
        ck_assert_double_eq(wk_get_option(resumed.optimizer, "default", "momentum"),
                            wk_get_option(whole.optimizer, "default", "momentum"));
        step(&whole);
        step(&resumed);
    }
}

TEST(a_new_schedule_beside_a_resumed_one_keeps_its_start)
{
    run whole = interrupted_run(7), resumed = new_run();
    load_optimizer(&resumed, &whole);
    make_schedules(&resumed, 7);
    wk_linear_lr(resumed.optimizer, 0.5, 1, 3);
    load_schedules(&resumed, &whole);
    ck_assert_double_eq_tol(rate_of(&resumed), rate_of(&whole) / 2, 1e-15);
}

TEST(a_rate_that_is_set_while_resuming_stays)
{
    run whole = interrupted_run(7), resumed = new_run();
    load_optimizer(&resumed, &whole);
    make_schedules(&resumed, 7);
    wk_set_option(resumed.optimizer, "head", "lr", 0.001);
    load_schedules(&resumed, &whole);
    ck_assert_double_eq(rate_of(&resumed), 0.001);
}

TEST(a_schedule_cannot_resume_without_its_rates)
{
    run whole = interrupted_run(0), resumed = new_run();
    make_schedules(&resumed, 0);
    load_schedules(&resumed, &whole);
    wk_step(resumed.optimizer);
    ASSERT_ERROR(WK_ERROR_ARGUMENT, "call wk_optimizer_load_state_dict too");
    load_optimizer(&resumed, &whole);
    ck_assert_int_eq(wk_step(resumed.optimizer), WK_OK);
}
