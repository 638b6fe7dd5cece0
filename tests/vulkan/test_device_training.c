/* Modules, optimizers and checkpoints on a device, against the same run on the CPU. */
#include "tests/support/test.h"

typedef struct learner {
    wk_module *model;
    wk_optimizer *optimizer;
    wk_device device;
} learner;

static void update_by_sign(const wk_update *update, void *unused)
{
    (void)unused;
    wk_add_(update->state.items[0], update->grad);
    wk_add_alpha_(update->parameter, wk_tanh(update->state.items[0]), -0.01);
}

enum {
    OPTIMIZER_KINDS = 6
};

static wk_optimizer *make_optimizer(int kind, wk_tensors weights)
{
    switch (kind) {
    case 0:
        return wk_adam(weights, WK_OPTS(wk_adam_opts, .lr = 0.01, .eps = 1e-4, .amsgrad = true));
    case 1:
        return wk_sgd(weights, WK_OPTS(wk_sgd_opts, .lr = 0.1, .momentum = 0.9, .dampening = 0.5));
    case 2:
        return wk_adamw(weights, WK_OPTS(wk_adamw_opts, .eps = 1e-4));
    case 3:
        return wk_rmsprop(weights,
                          WK_OPTS(wk_rmsprop_opts, .momentum = 0.5, .eps = 1e-3, .centered = true));
    case 4:
        return wk_adagrad(
            weights, WK_OPTS(wk_adagrad_opts, .lr_decay = 0.3, .initial_accumulator_value = 0.1));
    default:
        return wk_custom_optimizer(weights, update_by_sign, NULL, NULL,
                                   WK_OPTS(wk_custom_optimizer_opts,
                                           .state_names = WK_ARRAY(const char *, "sum"),
                                           .state_count = 1));
    }
}

static learner make_learner(int kind, wk_device device)
{
    wk_seed(5);
    wk_module *embedding = wk_nn_embedding(7, 6, NULL), *hidden = wk_nn_linear(6, 8, NULL);
    wk_module *head = wk_nn_linear(8, 3, NULL);
    wk_module *model = wk_nn_sequential(
        WK_MODULES(embedding, hidden, wk_nn_tanh(), wk_nn_batch_norm1d(8, NULL), head));
    wk_optimizer *optimizer = make_optimizer(kind, wk_parameters(model));
    wk_module_to_device(model, device);
    return (learner){model, optimizer, device};
}

static wk_tensor *loss_at(const learner *run, int token)
{
    wk_tensor *tokens = wk_to_device(INTEGERS(WK_DIMS(4), 1, token, 3, 6), run->device);
    wk_tensor *labels = wk_to_device(INTEGERS(WK_DIMS(4), 0, 2, 1, 2), run->device);
    return wk_cross_entropy(wk_forward(run->model, tokens), labels, NULL);
}

static void take_step(const learner *run, int token)
{
    wk_scope *scope = wk_scope_open();
    wk_zero_grad(run->optimizer);
    wk_backward(loss_at(run, token));
    wk_step(run->optimizer);
    wk_scope_close(scope);
}

static void assert_same_states(wk_named_tensors actual, wk_named_tensors expected, double tolerance)
{
    ASSERT_OK();
    ck_assert_int_eq(actual.count, expected.count);
    for (int64_t i = 0; i < actual.count; i++)
        assert_close(actual.items[i].tensor, expected.items[i].tensor, tolerance,
                     actual.items[i].name, __FILE__, __LINE__);
}

static void assert_same_learners(const learner *a, const learner *b, double tolerance)
{
    assert_same_states(wk_state_dict(a->model), wk_state_dict(b->model), tolerance);
    assert_same_states(wk_optimizer_state_dict(a->optimizer), wk_optimizer_state_dict(b->optimizer),
                       tolerance);
}

LOOP_TEST(each_optimizer_follows_the_cpu_as_the_model_moves_to_and_fro, OPTIMIZER_KINDS)
{
    wk_device device = open_test_device();
    learner moving = make_learner(_i, device), staying = make_learner(_i, WK_CPU);
    for (int step = 0; step < 6; step++) {
        moving.device = step == 2 || step == 3 ? WK_CPU : device;
        wk_module_to_device(moving.model, moving.device);
        take_step(&moving, step);
        take_step(&staying, step);
    }
    assert_same_learners(&moving, &staying, 1e-4);
}

/* The host is some steps ahead when it hears of the bad index, and none of those may count. */
LOOP_TEST(steps_after_a_bad_index_change_nothing, 2 * OPTIMIZER_KINDS)
{
    wk_device device = open_test_device();
    learner hit = make_learner(_i / 2, device), spared = make_learner(_i / 2, device);
    for (int step = 0; step < 2 * (_i % 2); step++) {
        take_step(&hit, step);
        take_step(&spared, step);
    }
    take_step(&hit, 7);
    for (int step = 0; step < 3 && !wk_error(); step++)
        take_step(&hit, step);
    wk_device_wait(device);
    ASSERT_ERROR(WK_ERROR_INDEX, "7");
    assert_same_states(wk_state_dict(hit.model), wk_state_dict(spared.model), 0);
    take_step(&hit, 4);
    take_step(&spared, 4);
    assert_same_learners(&hit, &spared, 0);
}

LOOP_TEST(a_checkpoint_resumes_on_the_other_device, 2)
{
    wk_device device = open_test_device();
    learner first = make_learner(0, _i ? device : WK_CPU),
            second = make_learner(0, _i ? WK_CPU : device);
    for (int step = 0; step < 3; step++)
        take_step(&first, step);
    wk_checkpoint *saved = wk_checkpoint_new();
    wk_checkpoint_put(saved, "model", wk_state_dict(first.model));
    wk_checkpoint_put(saved, "optimizer", wk_optimizer_state_dict(first.optimizer));
    wk_checkpoint_save(saved, temporary_path("run"));
    wk_checkpoint *loaded = wk_checkpoint_load(temporary_path("run"));
    wk_load_state_dict(second.model, wk_checkpoint_get(loaded, "model"), NULL);
    wk_optimizer_load_state_dict(second.optimizer, wk_checkpoint_get(loaded, "optimizer"));
    assert_same_learners(&second, &first, 0);
    for (int step = 3; step < 6; step++) {
        take_step(&first, step);
        take_step(&second, step);
    }
    assert_same_learners(&second, &first, 1e-4);
}

static wk_step_choice clip_values(wk_optimizer *optimizer, void *unused)
{
    (void)unused;
    wk_clip_grad_value_(wk_optimizer_parameters(optimizer, NULL), 0.05);
    return WK_STEP_CONTINUE;
}

static double sum_and_clip(const learner *run)
{
    wk_register_step_pre_hook(run->optimizer, clip_values, NULL, NULL);
    wk_backward(loss_at(run, 0));
    wk_sum_grad(run->optimizer);
    wk_backward(loss_at(run, 2));
    int64_t waits = wk_device_usage_of(run->device).waits;
    double norm = wk_clip_grad_norm_(wk_parameters(run->model), 0.1, NULL);
    wk_step(run->optimizer);
    ck_assert_int_eq(wk_device_usage_of(run->device).waits - waits, run->device != WK_CPU);
    return norm;
}

TEST(sums_clipping_and_hooks_work_with_one_wait)
{
    learner there = make_learner(1, open_test_device()), here = make_learner(1, WK_CPU);
    double norm = sum_and_clip(&there), expected = sum_and_clip(&here);
    ck_assert_double_eq_tol(norm, expected, 1e-4);
    assert_same_learners(&there, &here, 1e-5);
}

static double train_in_float16(const learner *run)
{
    wk_grad_scaler *scaler = wk_grad_scaler_new(
        WK_OPTS(wk_grad_scaler_opts, .init_scale = 0x1p22, .backoff_factor = 0x1p-10));
    wk_attach_grad_scaler(run->optimizer, scaler);
    for (int step = 0; step < 3; step++) {
        wk_scope *scope = wk_scope_open();
        wk_set_autocast(WK_FLOAT16);
        wk_zero_grad(run->optimizer);
        wk_backward(wk_scale_loss(scaler, loss_at(run, step)));
        wk_step(run->optimizer);
        wk_scope_close(scope);
    }
    return wk_loss_scale(scaler);
}

TEST(autocast_and_a_scaler_skip_the_same_overflow)
{
    learner there = make_learner(1, open_test_device()), here = make_learner(1, WK_CPU);
    ck_assert(train_in_float16(&there) == 0x1p12);
    ck_assert(train_in_float16(&here) == 0x1p12);
    assert_same_learners(&there, &here, 5e-3);
}

static wk_tensor *closure(void *run)
{
    wk_zero_grad(((learner *)run)->optimizer);
    wk_tensor *loss = loss_at(run, 2);
    wk_backward(loss);
    return loss;
}

TEST(lbfgs_follows_the_cpu)
{
    learner runs[] = {make_learner(0, open_test_device()), make_learner(0, WK_CPU)};
    for (int i = 0; i < 2; i++) {
        runs[i].optimizer =
            wk_lbfgs(wk_parameters(runs[i].model), WK_OPTS(wk_lbfgs_opts, .max_iter = 3));
        wk_step_with(runs[i].optimizer, closure, &runs[i]);
    }
    assert_same_learners(&runs[0], &runs[1], 1e-3);
}

TEST(adapters_train_and_merge_where_their_layers_are)
{
    learner runs[] = {make_learner(0, open_test_device()), make_learner(0, WK_CPU)};
    for (int i = 0; i < 2; i++) {
        wk_seed(1);
        wk_lora_add(runs[i].model, 2, NULL);
        runs[i].optimizer = make_optimizer(1, wk_parameters(runs[i].model));
        for (int step = 0; step < 3; step++)
            take_step(&runs[i], step);
        wk_lora_merge(runs[i].model);
    }
    assert_same_states(wk_state_dict(runs[0].model), wk_state_dict(runs[1].model), 1e-5);
}

TEST(clones_averages_and_initialisers_stay_there)
{
    learner runs[] = {make_learner(0, open_test_device()), make_learner(0, WK_CPU)};
    wk_module *twins[2];
    for (int i = 0; i < 2; i++) {
        twins[i] = wk_module_clone(runs[i].model);
        wk_tensors weights = wk_parameters(twins[i]);
        wk_seed(1);
        wk_trunc_normal_(weights.items[0], 0, 1, -1, 1, NULL);
        wk_orthogonal_(weights.items[1], 1, NULL);
        wk_normal_(wk_detach(weights.items[2]), 0, 1, NULL);
        wk_average_state(twins[i], runs[0].model, 0.25);
        ck_assert_int_eq(wk_device_of(weights.items[0]), runs[i].device);
    }
    assert_same_states(wk_state_dict(twins[0]), wk_state_dict(twins[1]), 1e-5);
}

static wk_tensor *halve(wk_tensor *grad, void *unused)
{
    (void)unused;
    return wk_mul(grad, wk_scalar(0.5));
}

static wk_tensor *bring_home(wk_tensor *grad, void *unused)
{
    (void)unused;
    return wk_to_device(grad, WK_CPU);
}

TEST(a_parameters_hooks_move_with_it)
{
    wk_device device = open_test_device();
    wk_module *layer = wk_nn_linear(2, 1, NULL);
    wk_tensor *bias = wk_get_parameter(layer, "bias"),
              *x = wk_to_device(FLOATS(WK_DIMS(2), 1, 2), device);
    int64_t id = wk_register_hook(bias, halve, NULL, NULL);
    wk_module_to_device(layer, device);
    wk_backward(wk_forward(layer, x));
    ASSERT_VALUES(wk_grad(bias), 0.5);
    wk_remove_hook(bias, id);
    wk_register_hook(bias, bring_home, NULL, NULL);
    wk_backward(wk_forward(layer, x));
    ASSERT_ERROR(WK_ERROR_DEVICE, "its gradient on cpu");
}

TEST(an_unseen_bad_index_fails_a_load_or_a_close_and_names_its_module)
{
    wk_device device = open_test_device();
    wk_scope *scope = wk_scope_open();
    learner run = make_learner(0, device), other = make_learner(0, WK_CPU);
    wk_tensor *embedded = wk_to_device(INTEGERS(WK_DIMS(1), 9), device);
    wk_module *first = wk_nn_sequential(WK_MODULES(wk_get_submodule(run.model, "0")));
    wk_forward(first, embedded);
    wk_copy_state(run.model, other.model);
    ASSERT_ERROR(WK_ERROR_INDEX, "in wk_embedding (in \"0\"), which was queued");
    wk_forward(first, embedded);
    wk_scope_close(scope);
    wk_device_close(device);
    ASSERT_ERROR(WK_ERROR_INDEX, "9");
}
