/* What comparing with PyTorch does not cover: hooks, sums, failures and resuming. */
#include <float.h>
#include <math.h>
#include <string.h>

#include "tests/support/test.h"

static wk_tensor *parameter_of(double value)
{
    return wk_full(WK_DIMS(1), value, WK_OPTS(wk_tensor_opts, .requires_grad = true));
}

static void give_grad(wk_tensor *x, double value)
{
    wk_backward(wk_sum(wk_mul(x, wk_scalar(value)), WK_NO_DIMS, false));
}

static wk_optimizer *plain_sgd(wk_tensors parameters)
{
    return wk_sgd(parameters, WK_OPTS(wk_sgd_opts, .lr = 1));
}

typedef struct hook_log {
    wk_tensor *x;
    char order[16];
    double seen;
} hook_log;

static void note(hook_log *log, char letter)
{
    log->order[strlen(log->order)] = letter;
}

static void exchange(wk_optimizer *optimizer, double *loss, void *user)
{
    (void)optimizer;
    (void)loss;
    hook_log *log = user;
    note(log, wk_error() == WK_OK ? 'e' : 'E');
    wk_mul_(wk_grad(log->x), wk_scalar(0.5));
}

static wk_step_choice clip_or_skip(wk_optimizer *optimizer, void *user)
{
    hook_log *log = user;
    note(log, 'b');
    log->seen = wk_clip_grad_norm_(wk_optimizer_parameters(optimizer, NULL), 2, NULL);
    return isfinite(log->seen) ? WK_STEP_CONTINUE : WK_STEP_SKIP;
}

static void after(wk_optimizer *optimizer, void *user)
{
    (void)optimizer;
    note(user, 'a');
}

TEST(hooks_run_in_order_and_see_the_summed_gradient)
{
    hook_log log = {.x = parameter_of(10)};
    wk_optimizer *sgd = plain_sgd(WK_TENSORS(log.x));
    wk_register_step_post_hook(sgd, after, &log, NULL);
    int64_t id = wk_register_step_pre_hook(sgd, clip_or_skip, &log, NULL);
    wk_register_step_exchange_hook(sgd, exchange, &log, NULL);
    for (int i = 1; i <= 3; i++) {
        wk_zero_grad(sgd);
        give_grad(log.x, i);
        wk_sum_grad(sgd);
        ck_assert_ptr_null(wk_grad(log.x));
    }
    give_grad(log.x, 4);
    wk_step(sgd);
    ck_assert_double_eq(log.seen, 5);
    ASSERT_VALUES(log.x, 8);

    give_grad(log.x, NAN);
    ck_assert_int_eq(wk_step(sgd), WK_OK);
    wk_set_error(WK_ERROR_USER, "earlier");
    wk_step(sgd);
    wk_zero_grad(sgd);
    ASSERT_ERROR(WK_ERROR_USER, "earlier");
    ASSERT_VALUES(log.x, 8);

    wk_remove_step_hook(sgd, id);
    give_grad(log.x, 10);
    wk_step(sgd);
    ASSERT_VALUES(log.x, 3);
    ck_assert_str_eq(log.order, "ebaebEea");
}

TEST(summing_does_not_change_a_gradient_that_the_caller_holds)
{
    wk_tensor *x = parameter_of(0), *grad = FLOATS(WK_DIMS(1), 2);
    wk_optimizer *sgd = plain_sgd(WK_TENSORS(x));
    for (int i = 0; i < 3; i++) {
        wk_set_grad(x, grad);
        wk_sum_grad(sgd);
    }
    wk_step(sgd);
    ASSERT_VALUES(x, -6);
    wk_sum_grad(sgd);
    wk_clear_grad_sum(sgd);
    wk_step(sgd);
    ASSERT_VALUES(x, -6);
}

TEST(misuse_is_reported)
{
    wk_tensor *x = parameter_of(1);
    wk_adam(WK_TENSORS(x), WK_OPTS(wk_adam_opts, .beta2 = 1));
    ASSERT_ERROR(WK_ERROR_ARGUMENT, "wk_adam: beta2 is 1, and must be at least 0 and below 1");
    wk_sgd(WK_TENSORS(x), WK_OPTS(wk_sgd_opts, .nesterov = true));
    ASSERT_ERROR(WK_ERROR_ARGUMENT, "nesterov needs a momentum");
    plain_sgd(WK_TENSORS(wk_neg(x)));
    ASSERT_ERROR(WK_ERROR_ARGUMENT, "not a leaf");
    plain_sgd(WK_TENSORS(INTEGERS(WK_DIMS(1), 1)));
    ASSERT_ERROR(WK_ERROR_DTYPE, "int64");
    wk_step(plain_sgd((wk_tensors){0}));
    ASSERT_ERROR(WK_ERROR_ARGUMENT, "no parameters");
    wk_step(wk_lbfgs(WK_TENSORS(x), NULL));
    ASSERT_ERROR(WK_ERROR_ARGUMENT, "needs a closure");

    wk_optimizer *sgd = plain_sgd(WK_TENSORS(x));
    wk_add_param_group(sgd, "head", WK_TENSORS(parameter_of(2), x));
    ASSERT_ERROR(WK_ERROR_ARGUMENT, "parameter 1 is already in the optimizer");
    ck_assert_int_eq(wk_param_group_count(sgd), 1);
    ck_assert_str_eq(wk_param_group_name(sgd, 0), "default");
    wk_set_option(sgd, "head", "lr", 1);
    ASSERT_ERROR(WK_ERROR_ARGUMENT, "no group \"head\"");
    wk_set_option(sgd, NULL, "beta1", 0.5);
    ASSERT_ERROR(WK_ERROR_ARGUMENT, "SGD has no option \"beta1\"");
    wk_set_option(sgd, NULL, "lr", NAN);
    ASSERT_ERROR(WK_ERROR_ARGUMENT, "lr is nan");
    wk_schedule_step(wk_reduce_lr_on_plateau(sgd, NULL));
    ASSERT_ERROR(WK_ERROR_ARGUMENT, "needs a metric");
    wk_schedule *cycle = wk_one_cycle_lr(sgd, 1, 1, NULL);
    ck_assert_int_eq(wk_schedule_step(cycle), WK_OK);
    wk_schedule_step(cycle);
    ASSERT_ERROR(WK_ERROR_ARGUMENT, "only 1 steps");
    give_grad(x, INFINITY);
    wk_clip_grad_norm_(WK_TENSORS(x), 1, WK_OPTS(wk_clip_grad_opts, .error_if_nonfinite = true));
    ASSERT_ERROR(WK_ERROR_AUTOGRAD, "inf");
}

/* The sign of a running average. It fails at a gradient of NaN. */
static void update_by_sign(const wk_update *update, void *user)
{
    (void)user;
    double beta = wk_get_option(update->optimizer, update->group, "beta");
    wk_tensor *average = wk_lerp_(update->state.items[0], update->grad, wk_scalar(1 - beta));
    wk_sub_alpha_(update->parameter, wk_sign(average),
                  wk_get_option(update->optimizer, update->group, "lr") / (double)update->step);
    if (isnan(wk_item(wk_sum(update->grad, WK_NO_DIMS, false))))
        wk_set_error(WK_ERROR_USER, "a gradient is NaN");
}

static wk_optimizer *sign_optimizer(wk_tensors parameters)
{
    static const wk_option options[] = {{"beta", 0.75}};
    static const char *const states[] = {"average"};
    return wk_custom_optimizer(parameters, update_by_sign, NULL, NULL,
                               WK_OPTS(wk_custom_optimizer_opts, .lr = 0.5, .options = options,
                                       .option_count = 1, .state_names = states, .state_count = 1));
}

TEST(a_custom_update_that_fails_is_undone)
{
    wk_tensor *a = parameter_of(1), *b = parameter_of(1);
    wk_optimizer *optimizer = sign_optimizer(WK_TENSORS(a, b));
    give_grad(a, 8);
    wk_step(optimizer);
    ASSERT_VALUES(a, 0.5);
    give_grad(b, NAN);
    wk_step(optimizer);
    ASSERT_ERROR(WK_ERROR_USER, "NaN");
    ASSERT_VALUES(wk_cat(WK_TENSORS(a, b), 0), 0.5, 1);
    wk_zero_grad(optimizer);
    give_grad(a, -7);
    wk_step(optimizer);
    ASSERT_VALUES(a, 0.75);
}

enum {
    SGD,
    ADAM,
    RMSPROP,
    ADAGRAD,
    CUSTOM,
    LBFGS,
    KIND_COUNT
};

typedef struct training {
    wk_module *net;
    wk_optimizer *optimizer;
    wk_schedule *schedule;
    wk_tensor *x;
} training;

static training training_new(int kind, wk_dtype dtype)
{
    wk_seed(1);
    wk_module *first = wk_nn_linear(3, 5, NULL);
    training t = {.net =
                      wk_nn_sequential(WK_MODULES(first, wk_nn_tanh(), wk_nn_linear(5, 1, NULL)))};
    wk_module_to(t.net, dtype);
    t.x = wk_randn(WK_DIMS(9, 3), WK_OPTS(wk_tensor_opts, .dtype = dtype));
    wk_tensors all = wk_parameters(t.net);
    t.optimizer = kind == SGD ? wk_sgd(all, WK_OPTS(wk_sgd_opts, .momentum = 0.9, .dampening = 0.5))
                  : kind == ADAM    ? wk_adamw(all, WK_OPTS(wk_adamw_opts, .amsgrad = true))
                  : kind == RMSPROP ? wk_rmsprop(all, WK_OPTS(wk_rmsprop_opts, .centered = true))
                  : kind == ADAGRAD
                      ? wk_adagrad(all, WK_OPTS(wk_adagrad_opts, .initial_accumulator_value = 1))
                  : kind == CUSTOM
                      ? sign_optimizer(all)
                      : wk_lbfgs(all, WK_OPTS(wk_lbfgs_opts, .max_iter = 2, .max_eval = 5,
                                              .history_size = 3, .strong_wolfe = true));
    wk_schedule *warm_up = wk_linear_lr(t.optimizer, 0.1, 1, 2);
    t.schedule = wk_sequential_lr(warm_up, wk_cosine_annealing_lr(t.optimizer, 9, 0), 2);
    return t;
}

static wk_tensor *compute_loss(void *user)
{
    training *t = user;
    wk_zero_grad(t->optimizer);
    wk_tensor *loss =
        wk_mean(wk_square(wk_sub(wk_forward(t->net, t->x), wk_scalar(1))), WK_NO_DIMS, false);
    wk_backward(loss);
    return loss;
}

static void train(training *t, int steps)
{
    for (int i = 0; i < steps; i++) {
        wk_step_with(t->optimizer, compute_loss, t);
        wk_schedule_step(t->schedule);
    }
}

static void assert_same_weights(wk_module *actual, wk_module *expected)
{
    wk_tensors ours = wk_parameters(actual), theirs = wk_parameters(expected);
    ck_assert_int_eq(ours.count, 4);
    for (int i = 0; i < 4; i++)
        ASSERT_CLOSE(ours.items[i], theirs.items[i], 0);
}

LOOP_TEST(a_resumed_run_has_the_same_bits, KIND_COUNT)
{
    training whole = training_new(_i, WK_FLOAT32), resumed = training_new(_i, WK_FLOAT32);
    train(&whole, 4);
    compute_loss(&whole);
    wk_sum_grad(whole.optimizer);
    wk_checkpoint *saved = wk_checkpoint_new();
    wk_checkpoint_put(saved, "net", wk_state_dict(whole.net));
    wk_checkpoint_put(saved, "optimizer", wk_optimizer_state_dict(whole.optimizer));
    wk_checkpoint_put(saved, "schedule", wk_schedule_state_dict(whole.schedule));
    wk_checkpoint_save(saved, temporary_path("run"));
    train(&whole, 4);

    train(&resumed, 1);
    saved = wk_checkpoint_load(temporary_path("run"));
    wk_load_state_dict(resumed.net, wk_checkpoint_get(saved, "net"), NULL);
    wk_optimizer_load_state_dict(resumed.optimizer, wk_checkpoint_get(saved, "optimizer"));
    wk_schedule_load_state_dict(resumed.schedule, wk_checkpoint_get(saved, "schedule"));
    train(&resumed, 4);
    assert_same_weights(resumed.net, whole.net);
}

TEST(a_state_that_does_not_fit_changes_nothing)
{
    training t = training_new(ADAM, WK_FLOAT32), untouched = training_new(ADAM, WK_FLOAT32);
    training other = training_new(ADAM, WK_FLOAT32);
    train(&t, 1);
    train(&other, 3);
    wk_named_tensors state = wk_optimizer_state_dict(other.optimizer);
    wk_optimizer_load_state_dict(t.optimizer, (wk_named_tensors){state.items, state.count - 1});
    ASSERT_ERROR(WK_ERROR_SHAPE, "missing: \"state.3.max_exp_avg_sq\"");
    wk_optimizer_load_state_dict(t.optimizer,
                                 wk_optimizer_state_dict(training_new(SGD, WK_FLOAT32).optimizer));
    ASSERT_ERROR(WK_ERROR_SHAPE, "unexpected: \"param_groups.default.momentum\"");
    wk_fill_(state.items[0].tensor, -1);
    wk_optimizer_load_state_dict(t.optimizer, state);
    ASSERT_ERROR(WK_ERROR_ARGUMENT, "lr is -1");
    train(&t, 1);
    train(&untouched, 2);
    assert_same_weights(t.net, untouched.net);
}

typedef struct two_steps {
    int kind;
    wk_dtype dtype;
    wk_module *result;
} two_steps;

/* A step that fails and is repeated ends where one that never failed does. */
static void step_and_retry(void *context)
{
    const two_steps *expected = context;
    training t = training_new(expected->kind, expected->dtype);
    for (int i = 0; i < 2; i++) {
        bool was_fine = wk_error() == WK_OK;
        wk_step_with(t.optimizer, compute_loss, &t);
        if (was_fine && wk_error() == WK_ERROR_MEMORY) {
            wk_clear_error();
            for (; i < 2; i++)
                wk_step_with(t.optimizer, compute_loss, &t);
            assert_same_weights(t.net, expected->result);
            wk_set_error(WK_ERROR_MEMORY, "as the harness expects");
        }
    }
    wk_optimizer_load_state_dict(t.optimizer, wk_optimizer_state_dict(t.optimizer));
    wk_schedule_load_state_dict(t.schedule, wk_schedule_state_dict(t.schedule));
    wk_clip_grad_norm_(wk_parameters(t.net), 1e-3, NULL);
    wk_sum_grad(t.optimizer);
}

LOOP_TEST(running_out_of_memory_in_a_step_changes_nothing, KIND_COUNT + 1)
{
    two_steps expected = {_i % KIND_COUNT, _i < KIND_COUNT ? WK_FLOAT32 : WK_FLOAT16, NULL};
    training t = training_new(expected.kind, expected.dtype);
    for (int i = 0; i < 2; i++)
        wk_step_with(t.optimizer, compute_loss, &t);
    expected.result = t.net;
    ck_assert_int_gt(fail_each_allocation(step_and_retry, &expected), 100);
}

static void one_step(void *context)
{
    train(context, 1);
}

TEST(a_steady_step_does_not_allocate)
{
    training t = training_new(ADAM, WK_FLOAT32);
    ck_assert_int_eq(count_steady_allocations(one_step, &t), 0);
}

TEST(threads_give_the_same_bits_and_keep_denormals_for_the_host)
{
    wk_tensor *start = wk_randn(WK_DIMS(300, 301), NULL), *results[2];
    for (int i = 0; i < 2; i++) {
        wk_set_num_threads(i + 1);
        results[i] = wk_clone(start);
        wk_set_grad(results[i], wk_t(wk_reshape(start, WK_DIMS(301, 300))));
        wk_step(wk_adam(WK_TENSORS(results[i]), NULL));
    }
    ASSERT_CLOSE(results[1], results[0], 0);
    volatile float smallest_normal = FLT_MIN;
    ck_assert(smallest_normal / 4 > 0);
}

static wk_step_choice add_group_late(wk_optimizer *optimizer, wk_step_choice choice, void *x)
{
    wk_add_param_group(optimizer, "late", WK_TENSORS(x));
    return choice;
}

TEST(a_commit_hook_cannot_change_what_the_step_has_planned)
{
    wk_tensor *x = wk_requires_grad_(FLOATS(WK_DIMS(1), 1), true);
    wk_optimizer *optimizer = wk_sgd(WK_TENSORS(x), WK_OPTS(wk_sgd_opts, .lr = 0.25));
    int64_t hook =
        wk_register_step_commit_hook(optimizer, add_group_late, FLOATS(WK_DIMS(1), 2), NULL);
    wk_backward(wk_sum(x, WK_NO_DIMS, false));
    wk_step(optimizer);
    ASSERT_ERROR(WK_ERROR_ARGUMENT, "in the middle of an update");
    ASSERT_VALUES(x, 1);
    wk_remove_step_hook(optimizer, hook);
    wk_step(optimizer);
    ASSERT_VALUES(x, 0.75);
}

TEST(a_cycle_that_the_optimizer_cannot_follow_is_refused_and_leaves_no_trace)
{
    wk_optimizer *optimizer =
        wk_adam(WK_TENSORS(FLOATS(WK_DIMS(1), 1)), WK_OPTS(wk_adam_opts, .lr = 0.5));
    wk_one_cycle_lr(optimizer, 1, 10, WK_OPTS(wk_one_cycle_opts, .max_momentum = 1));
    ASSERT_ERROR(WK_ERROR_ARGUMENT, "beta1 is 1");
    wk_one_cycle_lr(optimizer, 1, 10, WK_OPTS(wk_one_cycle_opts, .base_momentum = 1));
    ASSERT_ERROR(WK_ERROR_ARGUMENT, "beta1 is 1");
    wk_sequential_lr(wk_step_lr(optimizer, 1, 1), wk_step_lr(optimizer, 1, 1), 1);
    ck_assert_double_eq(wk_get_option(optimizer, NULL, "lr"), 0.5);
}
