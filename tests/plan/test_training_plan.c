/* A training plan beside the optimizer's features, against the plain loop. */
#include "tests/plan/learner.h"

static wk_optimizer *nesterov(wk_tensors parameters)
{
    return wk_sgd(parameters, WK_OPTS(wk_sgd_opts, .lr = 0.1, .momentum = 0.9, .nesterov = true));
}

static wk_optimizer *amsgrad(wk_tensors parameters)
{
    return wk_adamw(parameters, WK_OPTS(wk_adamw_opts, .amsgrad = true));
}

static wk_optimizer *rmsprop(wk_tensors parameters)
{
    return wk_rmsprop(parameters, WK_OPTS(wk_rmsprop_opts, .centered = true, .momentum = 0.5));
}

static wk_optimizer *adagrad(wk_tensors parameters)
{
    return wk_adagrad(parameters, WK_OPTS(wk_adagrad_opts, .initial_accumulator_value = 0.1));
}

static wk_optimizer *(*const optimizers[])(wk_tensors) = {adam, nesterov, amsgrad, rmsprop,
                                                          adagrad};

LOOP_TEST(optimizers_schedules_and_clipping_work_as_in_the_plain_loop, 5)
{
    learner both[] = {plain_learner(optimizers[_i]), plain_learner(optimizers[_i])};
    both[1].plan = plan_for(both[1], NULL);
    for (int i = 0; i < 2; i++) {
        wk_tensors parameters = wk_parameters(both[i].net);
        wk_schedule *schedule = wk_step_lr(both[i].optimizer, 2, 0.5);
        wk_register_step_pre_hook(both[i].optimizer, clip, &parameters, NULL);
        wk_register_step_post_hook(both[i].optimizer, follow_schedule, &schedule, NULL);
        take_steps(both[i], 6);
    }
    assert_alike(both[1], both[0]);
}

LOOP_TEST(gradients_add_up_over_batches, 4)
{
    learner both[] = {plain_learner(adam),
                      planned_learner(WK_OPTS(wk_training_plan_opts, .accumulates = _i % 2))};
    for (int i = 0; i < 2; i++) {
        wk_seed(1);
        for (int part = 0; part < 9; part++) {
            backward(both[i], random_batch());
            if (_i >= 2 && part % 3 == 0)
                wk_sum_grad(both[i].optimizer);
            if (part % 3 == 2) {
                wk_step(both[i].optimizer);
                wk_zero_grad(both[i].optimizer);
            }
        }
    }
    assert_alike(both[1], both[0]);
}

TEST(a_gradient_that_is_held_outlasts_the_next_step)
{
    learner self = planned_learner(NULL);
    take_steps(self, 1);
    wk_tensor *held = wk_grad(wk_get_parameter(self.net, "3.bias")), *copy = wk_clone(held);
    wk_scope *scope = wk_scope_open();
    wk_tensor *alias = wk_detach(wk_grad(wk_get_parameter(self.net, "1.bias")));
    wk_tensor *alias_copy = wk_clone(wk_scope_return(scope, alias));
    take_steps(self, 2);
    ASSERT_CLOSE(held, copy, 0);
    ASSERT_CLOSE(alias, alias_copy, 0);
    learner plain = plain_learner(adam);
    take_steps(plain, 1);
    take_steps(plain, 2);
    assert_alike(self, plain);
}

static wk_tensor *count_and_double(wk_tensor *grad, void *calls)
{
    ++*(int *)calls;
    return wk_add(grad, grad);
}

TEST(the_hooks_of_a_parameter_run_at_each_step)
{
    learner both[] = {plain_learner(nesterov), plain_learner(nesterov)};
    both[1].plan = plan_for(both[1], NULL);
    for (int i = 0; i < 2; i++) {
        int calls = 0;
        wk_register_hook(wk_get_parameter(both[i].net, "3.bias"), count_and_double, &calls, NULL);
        wk_register_post_accumulate_grad_hook(wk_get_parameter(both[i].net, "0.weight"),
                                              count_and_double, &calls, NULL);
        take_steps(both[i], 3);
        ck_assert_int_eq(calls, 6);
    }
    assert_alike(both[1], both[0]);
}

static wk_optimizer *adam_of_the_last(wk_tensors parameters)
{
    return adam((wk_tensors){parameters.items + parameters.count - 2, 2});
}

TEST(leaves_outside_the_optimizer_get_their_gradients_too)
{
    learner plain = plain_learner(adam_of_the_last), planned = plain_learner(adam_of_the_last);
    planned.plan = plan_for(planned, NULL);
    take_steps(plain, 3);
    take_steps(planned, 3);
    ASSERT_CLOSE(wk_grad(wk_get_parameter(planned.net, "0.weight")),
                 wk_grad(wk_get_parameter(plain.net, "0.weight")), 1e-5);
}

typedef struct closure {
    learner self;
    wk_tensors batch;
} closure;

static wk_tensor *evaluate(void *user)
{
    closure *job = user;
    wk_zero_grad(job->self.optimizer);
    if (job->self.plan)
        return wk_tensor_at(wk_training_plan_backward(job->self.plan, job->batch), 0);
    wk_tensor *loss = wk_tensor_at(classify(job->batch, job->self.net), 0);
    wk_backward(loss);
    return loss;
}

static wk_optimizer *lbfgs(wk_tensors parameters)
{
    return wk_lbfgs(parameters, WK_OPTS(wk_lbfgs_opts, .max_iter = 3, .lr = 0.1));
}

TEST(lbfgs_takes_the_passes_as_its_closure)
{
    learner plain = plain_learner(lbfgs), planned = plain_learner(lbfgs);
    planned.plan = plan_for(planned, NULL);
    wk_tensors batch = random_batch();
    wk_training_plan_step(planned.plan, batch);
    ASSERT_ERROR(WK_ERROR_ARGUMENT, "call wk_training_plan_backward in that of wk_step_with");
    wk_step_with(plain.optimizer, evaluate, &(closure){plain, batch});
    wk_step_with(planned.optimizer, evaluate, &(closure){planned, batch});
    assert_same_tensors(wk_state_dict(planned.net), wk_state_dict(plain.net));
}

TEST(a_checkpoint_loads_beneath_a_plan_and_saves_from_it)
{
    learner plain = plain_learner(adam), planned = planned_learner(NULL);
    take_steps(plain, 3);
    take_steps(planned, 1);
    wk_copy_state(planned.net, plain.net);
    wk_optimizer_load_state_dict(planned.optimizer, wk_optimizer_state_dict(plain.optimizer));
    take_steps(plain, 2);
    take_steps(planned, 2);
    assert_alike(planned, plain);

    wk_eval(planned.net); /* validation between steps */
    wk_forward(planned.net, random_batch().items[0]);
    wk_train(planned.net);
    learner resumed = planned_learner(NULL);
    wk_copy_state(resumed.net, planned.net);
    wk_optimizer_load_state_dict(resumed.optimizer, wk_optimizer_state_dict(planned.optimizer));
    take_steps(planned, 2);
    take_steps(resumed, 2);
    assert_alike(resumed, planned);
}

static wk_tensors remembering(wk_tensors batch, void *user)
{
    extras *own = user;
    wk_add_(wk_narrow(own->memory, 0, 1, 1), batch.items[0]);
    return WK_TENSORS(total(wk_mul(wk_mul(own->weight, own->factor), own->memory)));
}

TEST(tensors_from_outside_are_read_and_written_at_each_step)
{
    extras own = new_extras();
    wk_training_plan *plan = plan_with(remembering, &own);
    ASSERT_VALUES(own.memory, 0, 0, 0);
    ASSERT_VALUES(wk_training_plan_step(plan, WK_TENSORS(FLOATS(WK_DIMS(1), 3))).items[0], 6);
    *(float *)wk_data(own.factor) = 10;
    ASSERT_VALUES(wk_training_plan_step(plan, WK_TENSORS(FLOATS(WK_DIMS(1), 4))).items[0], 70);
    ASSERT_VALUES(own.memory, 0, 7, 0);
    ASSERT_VALUES(wk_grad(own.weight), 70);
}
