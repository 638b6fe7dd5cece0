/* What a training plan allocates, and what its block holds. */
#include <stdlib.h>
#include <string.h>

#include "tests/plan/learner.h"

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
    for (int i = 0; i < 2 && kind == 2; i++)
        wk_module_append(net, wk_nn_sequential(WK_MODULES(wk_nn_linear(1024 >> i, 512 >> i, NULL),
                                                          wk_nn_relu())));
    const wk_dims shapes[] = {WK_DIMS(16, 16, 32, 32), WK_DIMS(32, 32, 32), WK_DIMS(128, 1024)};
    wk_tensor *x = wk_randn(shapes[kind], NULL);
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

LOOP_TEST(a_plan_takes_less_memory_than_the_plain_loop, 3)
{
    size_t plain = peak_of_training(_i, false), planned = peak_of_training(_i, true);
    ck_assert_uint_lt(planned, plain);
}

/* The gradient is its room, so holding that makes the next step pack elsewhere. */
TEST(a_packed_weight_takes_no_room_in_the_block)
{
    wk_module *net = wk_nn_linear(512, 256, NULL);
    wk_tensor *weight = wk_get_parameter(net, "weight");
    wk_tensors batch =
        WK_TENSORS(wk_randn(WK_DIMS(64, 512), NULL), wk_randint(0, 9, WK_DIMS(64), NULL));
    learner self = {net, .optimizer = wk_sgd(wk_parameters(net), WK_OPTS(wk_sgd_opts, .lr = 0))};
    backward(self, batch);
    wk_tensor *expected = wk_clone(wk_grad(weight)), *held[2];
    self.plan = wk_training_plan_new(classify, net, batch, self.optimizer, NULL);
    ck_assert_uint_lt(wk_training_plan_block_size(self.plan), sizeof(float[2][256][512]));
    for (int step = 0; step < 2; step++) {
        wk_training_plan_step(self.plan, batch);
        held[step] = wk_grad(weight);
        wk_mul_(held[step], wk_scalar(2 + step));
    }
    for (int step = 0; step < 2; step++)
        ASSERT_CLOSE(held[step], wk_mul(expected, wk_scalar(2 + step)), 1e-5);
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
