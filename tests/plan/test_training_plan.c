/* A training plan beside the optimizer's features, its memory, and what it refuses. */
#include <stdlib.h>
#include <string.h>

#include "tests/support/test.h"

enum {
    BATCH = 8,
    WIDTH = 4,
    CLASSES = 3
};

static wk_tensors classify(wk_tensors batch, void *net)
{
    wk_tensor *logits = wk_forward(net, wk_tensor_at(batch, 0));
    return WK_TENSORS(wk_cross_entropy(logits, wk_tensor_at(batch, 1), NULL));
}

static wk_tensors random_batch(void)
{
    wk_tensor *x = wk_randn(WK_DIMS(BATCH, WIDTH), NULL);
    return WK_TENSORS(x, wk_randint(0, CLASSES, WK_DIMS(BATCH), NULL));
}

typedef struct learner {
    wk_module *net;
    wk_optimizer *optimizer;
    wk_training_plan *plan; /* NULL for the plain loop */
} learner;

static wk_optimizer *adam(wk_tensors parameters)
{
    return wk_adam(parameters, WK_OPTS(wk_adam_opts, .lr = 0.01));
}

static learner plain_learner(wk_optimizer *(*optimizer)(wk_tensors))
{
    wk_seed(5);
    wk_module *first = wk_nn_linear(WIDTH, 8, WK_OPTS(wk_linear_opts, .bias = false));
    wk_module *net = wk_nn_sequential(WK_MODULES(first, wk_nn_batch_norm1d(8, NULL), wk_nn_tanh(),
                                                 wk_nn_linear(8, CLASSES, NULL)));
    return (learner){net, .optimizer = optimizer(wk_parameters(net))};
}

static wk_training_plan *plan_for(learner self, const wk_training_plan_opts *opts)
{
    return wk_training_plan_new(classify, self.net, random_batch(), self.optimizer, opts);
}

static learner planned_learner(const wk_training_plan_opts *opts)
{
    learner self = plain_learner(adam);
    self.plan = plan_for(self, opts);
    return self;
}

static void backward(learner self, wk_tensors batch)
{
    wk_scope *scope = wk_scope_open();
    if (self.plan)
        wk_training_plan_backward(self.plan, batch);
    else
        wk_backward(wk_tensor_at(classify(batch, self.net), 0));
    wk_scope_close(scope);
}

static void take_steps(learner self, int count)
{
    for (int i = 0; i < count; i++) {
        wk_scope *scope = wk_scope_open();
        wk_seed((uint64_t)i);
        wk_tensors batch = random_batch();
        if (self.plan) {
            wk_training_plan_step(self.plan, batch);
        } else {
            wk_zero_grad(self.optimizer);
            backward(self, batch);
            wk_step(self.optimizer);
        }
        wk_scope_close(scope);
    }
}

static void assert_same_tensors(wk_named_tensors actual, wk_named_tensors expected)
{
    ASSERT_OK();
    ck_assert_int_eq(actual.count, expected.count);
    for (int64_t i = 0; i < actual.count; i++)
        assert_close(actual.items[i].tensor, expected.items[i].tensor, 2e-5, actual.items[i].name,
                     __FILE__, __LINE__);
}

static void assert_alike(learner a, learner b)
{
    wk_scope *scope = wk_scope_open();
    assert_same_tensors(wk_state_dict(a.net), wk_state_dict(b.net));
    assert_same_tensors(wk_optimizer_state_dict(a.optimizer), wk_optimizer_state_dict(b.optimizer));
    wk_scope_close(scope);
}

/* ---- As in the plain loop ---- */

static wk_step_choice clip(wk_optimizer *optimizer, void *parameters)
{
    (void)optimizer;
    wk_clip_grad_value_(*(wk_tensors *)parameters, 0.2);
    wk_clip_grad_norm_(*(wk_tensors *)parameters, 0.3, NULL);
    return WK_STEP_CONTINUE;
}

static void follow_schedule(wk_optimizer *optimizer, void *schedule)
{
    (void)optimizer;
    wk_schedule_step(*(wk_schedule **)schedule);
}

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

typedef struct extras {
    wk_tensor *weight, *factor, *memory, *stored;
    wk_generator *generator;
} extras;

static wk_tensor *total(wk_tensor *x)
{
    return wk_sum(x, WK_NO_DIMS, false);
}

static extras new_extras(void)
{
    return (extras){wk_requires_grad_(FLOATS(WK_DIMS(1), 1), true), FLOATS(WK_DIMS(1), 2),
                    FLOATS(WK_DIMS(3), 0, 0, 0), .generator = wk_generator_new(1)};
}

static wk_training_plan *plan_with(wk_function loss, extras *own)
{
    return wk_training_plan_new(loss, own, WK_TENSORS(FLOATS(WK_DIMS(1), 1)),
                                wk_sgd(WK_TENSORS(own->weight), WK_OPTS(wk_sgd_opts, .lr = 0)),
                                NULL);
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

/* ---- Memory ---- */

static size_t allocation_count;

static void *count_allocation(size_t size, void *user)
{
    (void)user;
    allocation_count++;
    return malloc(size);
}

static void free_memory(void *memory, size_t size, void *user)
{
    (void)size, (void)user;
    free(memory);
}

/* With no cache, even a handle would reach the allocator. */
LOOP_TEST(ten_thousand_steps_allocate_nothing, 2)
{
    wk_set_num_threads(1);
    learner self = plain_learner(adam);
    wk_module_append(self.net, wk_nn_dropout(0.1));
    if (_i)
        wk_attach_grad_scaler(self.optimizer, wk_grad_scaler_new(NULL));
    self.plan = plan_for(self, WK_OPTS(wk_training_plan_opts, .accumulates = _i,
                                       .inputs = _i ? "x[n=4..8, _], y[n]" : NULL));
    wk_tensors parameters = wk_parameters(self.net), batch = random_batch();
    wk_schedule *schedule = wk_cosine_annealing_lr(self.optimizer, 10000, 0);
    wk_register_step_pre_hook(self.optimizer, clip, &parameters, NULL);
    wk_register_step_post_hook(self.optimizer, follow_schedule, &schedule, NULL);
    const void *buffers[] = {wk_const_data(batch.items[0]), wk_const_data(batch.items[1])};
    float loss, first = 0;
    wk_set_cache_limit(0);
    wk_set_allocator(&(wk_allocator){.allocate = count_allocation, .release = free_memory});
    for (int step = 0; step < 10000; step++) {
        for (int part = 0; _i && part < 2; part++) {
            wk_training_plan_set_size(self.plan, "n", 4 + (step + part) % 5);
            wk_zero_grad(self.optimizer);
            wk_training_plan_run_backward(self.plan, buffers, (void *[]){&loss});
            wk_sum_grad(self.optimizer);
        }
        wk_training_plan_run(self.plan, buffers, (void *[]){&loss});
        first = step == 0 ? loss : first;
    }
    wk_set_allocator(NULL);
    ASSERT_OK();
    ck_assert_uint_eq(allocation_count, 0);
    wk_eval(self.net);
    ck_assert(wk_item(classify(batch, self.net).items[0]) < first / 4);
}

static size_t used_bytes, peak_bytes;

static void *track_allocation(size_t size, void *user)
{
    (void)user;
    used_bytes += size;
    peak_bytes = used_bytes > peak_bytes ? used_bytes : peak_bytes;
    return malloc(size);
}

static void track_release(void *memory, size_t size, void *user)
{
    (void)user;
    used_bytes -= size;
    free(memory);
}

/* From making the plan to the last step. */
static size_t peak_of_training(int kind, bool plans)
{
    static const wk_allocator tracker = {.allocate = track_allocation, .release = track_release};
    wk_scope *scope = wk_scope_open();
    wk_module *net = wk_nn_sequential(WK_MODULES(wk_nn_identity()));
    for (int i = 0; i < 3 && kind == 0; i++)
        wk_module_append(
            net, wk_nn_sequential(WK_MODULES(
                     wk_nn_conv2d(16, 16, WK_DIMS(3), WK_OPTS(wk_conv_opts, .padding = WK_DIMS(1))),
                     wk_nn_batch_norm2d(16, NULL), wk_nn_relu())));
    for (int i = 0; i < 2 && kind == 1; i++)
        wk_module_append(net,
                         wk_nn_transformer_encoder_layer(
                             32, 4, WK_OPTS(wk_transformer_layer_opts, .dim_feedforward = 128)));
    wk_module_append(net, wk_nn_flatten(1, -1));
    wk_tensor *x = wk_randn(kind == 0 ? WK_DIMS(16, 16, 32, 32) : WK_DIMS(32, 32, 32), NULL);
    wk_tensors batch = WK_TENSORS(x, wk_randint(0, 9, WK_DIMS(wk_size(x, 0)), NULL));
    learner self = {net, .optimizer = adam(wk_parameters(net))};
    wk_set_allocator(&tracker);
    size_t before = peak_bytes = used_bytes;
    self.plan = plans ? wk_training_plan_new(classify, net, batch, self.optimizer, NULL) : NULL;
    for (int step = 0; step < 2; step++) {
        wk_zero_grad(self.optimizer);
        backward(self, batch);
        wk_step(self.optimizer);
    }
    wk_scope_close(scope);
    wk_set_allocator(NULL);
    ASSERT_OK();
    return peak_bytes - before;
}

LOOP_TEST(a_plan_takes_less_memory_than_the_plain_loop, 2)
{
    size_t plain = peak_of_training(_i, false), planned = peak_of_training(_i, true);
    ck_assert_uint_lt(planned, plain);
}

static bool lies_in(const void *address, const char *block, size_t size)
{
    return (uintptr_t)address - (uintptr_t)block < size;
}

TEST(the_callers_block_holds_gradients_and_state_until_the_plan_is_released)
{
    learner plain = plain_learner(adam), self = plain_learner(adam);
    size_t size =
        wk_training_plan_measure(classify, self.net, random_batch(), self.optimizer, NULL);
    char *memory = malloc(size + 1), *block = memory + 1;
    take_steps(self, 2);
    plan_for(self, WK_OPTS(wk_training_plan_opts, .block = block, .block_size = size - 1));
    ASSERT_ERROR(WK_ERROR_MEMORY, "take the size from wk_training_plan_measure");
    const wk_training_plan_opts *in_block =
        WK_OPTS(wk_training_plan_opts, .block = block, .block_size = size);
    for (int round = 0; round < 2; round++) {
        wk_scope *scope = wk_scope_open();
        self.plan = plan_for(self, in_block);
        ck_assert_uint_eq(wk_training_plan_block_size(self.plan), size);
        take_steps(self, 2);
        wk_named_tensors state = wk_optimizer_state_dict(self.optimizer);
        ck_assert(lies_in(wk_const_data(state.items[state.count - 1].tensor), block, size));
        ck_assert(
            lies_in(wk_const_data(wk_grad(wk_get_parameter(self.net, "3.bias"))), block, size));
        plan_for(self, in_block);
        ASSERT_ERROR(WK_ERROR_ARGUMENT, "release the plan that has the block");
        wk_scope_close(scope);
        memset(block, 0xff, size);
    }
    free(memory);
    self.plan = NULL;
    for (int round = 0; round < 3; round++)
        take_steps(plain, 2);
    assert_alike(self, plain);
    ASSERT_CLOSE(wk_grad(wk_get_parameter(self.net, "3.bias")),
                 wk_grad(wk_get_parameter(plain.net, "3.bias")), 1e-5);
}

TEST(the_state_outlives_its_plan_and_moves_to_the_next)
{
    learner plain = plain_learner(adam), self = plain_learner(adam);
    for (int round = 0; round < 3; round++) {
        wk_scope *scope = wk_scope_open();
        learner first = self, second = self;
        first.plan = plan_for(self, NULL);
        second.plan = plan_for(self, NULL);
        take_steps(first, 1);
        take_steps(second, 1);
        wk_scope_close(scope);
        take_steps(self, 1);
        for (int i = 0; i < 3; i++)
            take_steps(plain, 1);
    }
    assert_alike(self, plain);
}

static void plan_and_train(void *uses_block)
{
    static char block[1 << 15];
    learner self = planned_learner(WK_OPTS(wk_training_plan_opts, .block_size = sizeof block,
                                           .block = *(bool *)uses_block ? block : NULL));
    if (self.plan) {
        take_steps(self, 1);
        backward(self, random_batch());
        wk_training_plan_to_string(self.plan);
    }
}

LOOP_TEST(each_allocation_may_fail, 2)
{
    ck_assert_int_gt(fail_each_allocation(plan_and_train, &(bool){_i}), 100);
}

/* ---- Bad input ---- */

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
