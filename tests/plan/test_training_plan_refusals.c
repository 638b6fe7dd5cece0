/* What a training plan refuses, and that it then loses nothing. */
#include "tests/plan/learner.h"

TEST(a_bad_batch_leaves_weights_statistics_and_state_as_they_were)
{
    learner plain = plain_learner(adam), self = plain_learner(adam);
    wk_module_append(plain.net, wk_nn_dropout(0.5));
    wk_module_append(self.net, wk_nn_dropout(0.5));
    self.plan = plan_for(self, WK_OPTS(wk_training_plan_opts, .inputs = "x[n=2..8, _], y[n]"));
    take_steps(plain, 2);
    take_steps(self, 2);
    wk_tensors batch = random_batch();
    wk_tensor *random = wk_generator_get_state(NULL), *x = batch.items[0], *y = batch.items[1];
    wk_training_plan_step(self.plan, WK_TENSORS(x, wk_add(y, wk_scalar_int(CLASSES))));
    ASSERT_ERROR(WK_ERROR_INDEX, "cross_entropy");
    wk_training_plan_step(self.plan, WK_TENSORS(wk_cat(WK_TENSORS(x, x), 0), y));
    ASSERT_ERROR(WK_ERROR_SHAPE, "the plan was made for 2 to 8");
    wk_training_plan_step(self.plan, WK_TENSORS(x));
    ASSERT_ERROR(WK_ERROR_ARGUMENT, "takes 2 inputs");
    wk_training_plan_run(self.plan, NULL, NULL);
    ASSERT_ERROR(WK_ERROR_ARGUMENT, "is NULL");
    ASSERT_CLOSE(wk_generator_get_state(NULL), random, 0);
    assert_alike(self, plain);
    take_steps(plain, 2);
    take_steps(self, 2);
    assert_alike(self, plain);
}

static wk_tensors pass_on(wk_module *module, wk_tensors inputs, void *user)
{
    (void)module, (void)user;
    return inputs;
}

LOOP_TEST(a_model_that_changed_is_refused_by_name, 7)
{
    const char *texts[] = {"BatchNorm1d \"1\" was in training mode",
                           "\"3.weight\" has been frozen",
                           "has been converted",
                           "Linear \"3\" has other tensors",
                           "Tanh \"2\" has other tensors, children or hooks",
                           "Sequential has other",
                           "got its scaler after"};
    learner self = planned_learner(NULL);
    if (_i == 0)
        wk_eval(wk_child_at(self.net, 1));
    else if (_i == 1)
        wk_requires_grad_(wk_get_parameter(self.net, "3.weight"), false);
    else if (_i == 2)
        wk_module_to(self.net, WK_FLOAT64);
    else if (_i == 3)
        wk_set_parameter(self.net, "3.bias", wk_zeros(WK_DIMS(CLASSES), NULL));
    else if (_i == 4)
        wk_register_forward_pre_hook(wk_child_at(self.net, 2), pass_on, NULL, NULL);
    else if (_i == 5)
        wk_set_submodule(self.net, "2", wk_nn_relu());
    else
        wk_attach_grad_scaler(self.optimizer, wk_grad_scaler_new(NULL));
    take_steps(self, 1);
    ASSERT_ERROR(WK_ERROR_TRACE, texts[_i]);
    ASSERT_VALUES(wk_get_buffer(self.net, "1.num_batches_tracked"), 0);
}

static int misdeed;

static wk_tensors misbehaving(wk_tensors batch, void *user)
{
    extras *own = user;
    wk_tensor *y = wk_mul(own->weight, batch.items[0]);
    if (misdeed == 0)
        wk_item(y);
    else if (misdeed == 1)
        y = wk_mul(y, wk_scalar(wk_item(own->weight)));
    else if (misdeed == 2)
        y = wk_mul(y, wk_scalar(wk_item(wk_add_(own->factor, wk_scalar(1)))));
    else if (misdeed == 3)
        wk_set(&own->stored, wk_detach(y));
    else if (misdeed == 4)
        y = wk_add(y, wk_randn_like(y, WK_OPTS(wk_tensor_opts, .generator = own->generator)));
    else if (misdeed == 5)
        wk_seed(1);
    else if (misdeed == 6)
        wk_backward(wk_mul(own->weight, own->factor));
    else if (misdeed == 7)
        wk_data(own->factor);
    else if (misdeed == 8)
        wk_grad(own->weight);
    else if (misdeed == 9)
        y = wk_mul(y, own->memory);
    else if (misdeed == 10)
        y = wk_detach(y);
    else
        y = wk_mul(y, wk_scalar(wk_item(own->factor)));
    return WK_TENSORS(y);
}

LOOP_TEST(what_a_plan_cannot_repeat_is_refused, 11)
{
    const char *texts[] = {"on the host",
                           "changes at each step",
                           "changes at each step",
                           "stores a new tensor",
                           "other than the default",
                           "sets the state of a generator",
                           "leave wk_zero_grad and wk_backward to the plan",
                           "writes through a pointer",
                           "reads a stored gradient",
                           "must have one element",
                           "depends on no tensor that requires a gradient"};
    extras own = new_extras();
    misdeed = _i;
    ck_assert_ptr_null(plan_with(misbehaving, &own));
    ASSERT_ERROR(_i < 9 ? WK_ERROR_TRACE : _i == 9 ? WK_ERROR_SHAPE : WK_ERROR_AUTOGRAD, texts[_i]);
    ASSERT_VALUES(own.factor, 2);
    ck_assert_ptr_null(wk_grad(own.weight));
    if (own.stored)
        ASSERT_VALUES(own.stored, 1);
    wk_release(own.stored);
}

TEST(a_number_that_the_host_read_must_stay)
{
    extras own = new_extras();
    misdeed = -1;
    wk_training_plan *plan = plan_with(misbehaving, &own);
    wk_tensors batch = WK_TENSORS(FLOATS(WK_DIMS(1), 3));
    wk_fill_(own.factor, 2);
    ASSERT_VALUES(wk_training_plan_step(plan, batch).items[0], 6);
    wk_fill_(own.factor, 5);
    wk_training_plan_step(plan, batch);
    ASSERT_ERROR(WK_ERROR_TRACE, "has changed, and the model read numbers");
}

static wk_tensors with_cached_table(wk_tensors batch, void *user)
{
    extras *own = user;
    if (!own->stored)
        wk_set(&own->stored, wk_mul(wk_ones(WK_DIMS(1000), NULL), own->factor));
    return WK_TENSORS(total(wk_mul(wk_mul(own->stored, own->weight), batch.items[0])));
}

TEST(a_table_that_the_first_call_caches_is_no_state)
{
    extras own = new_extras();
    wk_training_plan *plan = plan_with(with_cached_table, &own);
    ASSERT_VALUES(wk_training_plan_step(plan, WK_TENSORS(FLOATS(WK_DIMS(1), 3))).items[0], 6000);
    wk_release(own.stored);
}
