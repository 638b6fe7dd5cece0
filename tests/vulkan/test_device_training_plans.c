/* Training plans on a device, against the plain loop on the CPU. */
#include "tests/plan/learner.h"
#include "tests/vulkan/on_device.h"

static void assert_near(const wk_tensor *actual, const wk_tensor *expected, const char *label)
{
    ck_assert_msg(wk_error() == WK_OK, "%s: %s", label, wk_error_message());
    ck_assert_msg(!actual == !expected, "%s", label);
    if (actual)
        assert_close(wk_to_device((wk_tensor *)actual, WK_CPU), expected, 5e-4, label, __FILE__,
                     __LINE__);
}

static void assert_same_weights(learner actual, learner expected)
{
    wk_named_tensors own = wk_state_dict(actual.net), other = wk_state_dict(expected.net);
    for (int64_t i = 0; i < own.count; i++)
        assert_near(own.items[i].tensor, other.items[i].tensor, own.items[i].name);
}

/* ---- Every op ---- */

static wk_tensors weighted_sum(wk_tensors batch, void *bound)
{
    wk_tensor *y = wk_tensor_at(call_bound((wk_tensors){0}, bound), 0);
    wk_tensor *places =
        wk_arange(0, (double)wk_numel(y), 1, WK_OPTS(wk_tensor_opts, .device = wk_device_of(y)));
    wk_tensor *terms = wk_mul(wk_reshape(y, WK_DIMS(wk_numel(y))), wk_cos(places));
    return WK_TENSORS(wk_mul(sum_of(terms), wk_tensor_at(batch, 0)));
}

static wk_tensors floating_inputs(bound_sample bound)
{
    wk_tensor **items = new_list(bound.inputs.count);
    int count = 0;
    for (int64_t i = 0; i < bound.inputs.count; i++) {
        if (wk_dtype_of(bound.inputs.items[i]) == WK_FLOAT32)
            items[count++] = wk_requires_grad_(bound.inputs.items[i], true);
    }
    return (wk_tensors){items, count};
}

static void check_sample(const sample *row, wk_device device)
{
    bound_sample there = bind_sample(row, device), on_cpu = bind_sample(row, WK_CPU);
    wk_tensors parameters = floating_inputs(there), references = floating_inputs(on_cpu);
    wk_tensors batch = WK_TENSORS(wk_full(WK_NO_DIMS, 0.5, NULL));
    wk_seed(1);
    wk_tensor *loss = wk_tensor_at(weighted_sum(batch, &on_cpu), 0);
    if (!wk_requires_grad(loss))
        return;
    wk_backward(loss);
    wk_optimizer *sgd = wk_sgd(parameters, NULL);
    wk_training_plan *plan = wk_training_plan_new(weighted_sum, &there, batch, sgd, NULL);
    wk_training_plan_backward(plan, batch);
    wk_zero_grad(sgd);
    wk_seed(1);
    assert_near(wk_tensor_at(wk_training_plan_backward(plan, batch), 0), loss, row->name);
    for (int i = 0; i < parameters.count; i++)
        assert_near(wk_grad(parameters.items[i]), wk_grad(references.items[i]), row->name);
}

TEST(every_sample_gives_the_gradients_of_the_cpu)
{
    for_each_sample(check_sample);
}

/* ---- A model ---- */

static wk_tensors call_module(wk_tensors inputs, void *module)
{
    return wk_forward_multi(module, inputs);
}

static wk_tensors classify_from_checkpoint(wk_tensors batch, void *net)
{
    wk_tensor *features = wk_tensor_at(wk_activation_checkpoint(call_module, wk_child_at(net, 0),
                                                                NULL, WK_TENSORS(batch.items[0])),
                                       0);
    return classify(WK_TENSORS(features, batch.items[1]), wk_child_at(net, 1));
}

static wk_optimizer *momentum(wk_tensors parameters)
{
    return wk_sgd(parameters, WK_OPTS(wk_sgd_opts, .lr = 0.05, .momentum = 0.9));
}

static learner learner_on(wk_device device, wk_optimizer *(*optimizer)(wk_tensors))
{
    wk_seed(5);
    wk_module *first = wk_nn_linear(WIDTH, 24, NULL);
    wk_module *second = wk_nn_linear(24, 16, WK_OPTS(wk_linear_opts, .bias = false));
    wk_module *body = wk_nn_sequential(WK_MODULES(first, wk_nn_gelu(), wk_nn_dropout(0.25)));
    wk_module *head =
        wk_nn_sequential(WK_MODULES(second, wk_nn_batch_norm1d(16, NULL), wk_nn_relu(),
                                    wk_nn_dropout(0.1), wk_nn_linear(16, CLASSES, NULL)));
    wk_module *net = wk_nn_sequential(WK_MODULES(body, head));
    wk_module_to_device(net, device);
    return (learner){net, optimizer(wk_parameters(net)), NULL};
}

static learner planned_on(wk_device device, wk_function loss,
                          wk_optimizer *(*optimizer)(wk_tensors), const wk_training_plan_opts *opts)
{
    learner self = learner_on(device, optimizer);
    self.plan = wk_training_plan_new(loss, self.net, moved_to(device, random_batch()),
                                     self.optimizer, opts);
    ASSERT_OK();
    return self;
}

static wk_tensors batch_of(int64_t size)
{
    wk_tensor *x = wk_randn(WK_DIMS(size, WIDTH), NULL);
    return WK_TENSORS(x, wk_randint(0, CLASSES, WK_DIMS(size), NULL));
}

/* Returns what the plan's step has used of the device. */
static wk_device_usage step_both(learner planned, learner plain, int64_t size, uint64_t seed)
{
    wk_scope *scope = wk_scope_open();
    wk_device device = wk_device_of(wk_tensor_at(wk_parameters(planned.net), 0));
    wk_seed(seed);
    wk_tensors batch = batch_of(size), moved = moved_to(device, batch);
    wk_seed(seed);
    wk_device_usage before = wk_device_usage_of(device);
    wk_tensors results = wk_training_plan_step(planned.plan, moved);
    wk_device_usage after = wk_device_usage_of(device);
    wk_seed(seed);
    wk_zero_grad(plain.optimizer);
    wk_tensor *loss = wk_tensor_at(classify(batch, plain.net), 0);
    wk_backward(loss);
    wk_step(plain.optimizer);
    assert_near(wk_tensor_at(results, 0), loss, "the loss");
    wk_scope_close(scope);
    return (wk_device_usage){.allocations = after.allocations - before.allocations,
                             .waits = after.waits - before.waits,
                             .kernels = after.kernels - before.kernels};
}

LOOP_TEST(steps_follow_the_plain_loop_and_are_replayed, 2)
{
    wk_optimizer *(*optimizer)(wk_tensors) = _i ? momentum : adam;
    learner planned =
        planned_on(open_test_device(), _i ? classify_from_checkpoint : classify, optimizer,
                   WK_OPTS(wk_training_plan_opts, .inputs = "x[batch=2..32, _], y[batch]"));
    learner plain = learner_on(WK_CPU, optimizer);
    /* The copies of the batch and the loss, the optimizer's count of steps, and its updates. */
    int64_t most_kernels = 4 + wk_parameters(plain.net).count;
    for (int step = 0; step < 12; step++) {
        wk_device_usage used = step_both(planned, plain, step / 4 == 1 ? 5 : 32, (uint64_t)step);
        if (step % 4 < 2)
            continue;
        ck_assert_int_eq(used.waits + used.allocations, 0);
        ck_assert_int_le(used.kernels, most_kernels);
    }
    assert_same_weights(planned, plain);
}

TEST(a_bad_label_changes_no_weight_and_no_statistic)
{
    wk_device device = open_test_device();
    learner planned = planned_on(device, classify, momentum, NULL);
    learner plain = learner_on(WK_CPU, momentum);
    for (int step = 0; step < 4; step++) {
        wk_tensors batch = random_batch();
        wk_fill_(wk_select(batch.items[1], 0, 2), 77);
        float loss;
        if (step % 2)
            wk_training_plan_run(planned.plan,
                                 (const void *[]){wk_data(batch.items[0]), wk_data(batch.items[1])},
                                 (void *[]){&loss});
        else
            wk_item(wk_tensor_at(wk_training_plan_step(planned.plan, batch), 0));
        ASSERT_ERROR(WK_ERROR_INDEX, "77");
        assert_same_weights(planned, plain);
        step_both(planned, plain, BATCH, (uint64_t)step);
    }
}

TEST(gradients_accumulate_and_those_that_are_held_stay)
{
    wk_device device = open_test_device();
    learner planned =
        planned_on(device, classify, momentum, WK_OPTS(wk_training_plan_opts, .accumulates = true));
    learner both[] = {planned, learner_on(WK_CPU, momentum)};
    wk_tensor *held[2][6];
    for (int i = 0; i < 2; i++) {
        wk_seed(1);
        for (int step = 0; step < 6; step++) {
            wk_zero_grad(both[i].optimizer);
            for (int part = 0; part < 3; part++)
                backward(both[i], random_batch());
            held[i][step] = wk_grad(wk_tensor_at(wk_parameters(both[i].net), 0));
            wk_step(both[i].optimizer);
        }
    }
    for (int step = 0; step < 6; step++)
        assert_near(held[0][step], held[1][step], "a gradient that was held");
    assert_same_weights(both[0], both[1]);
}

TEST(a_scaler_and_autocast_follow_the_cpu)
{
    wk_device devices[] = {open_test_device(), WK_CPU};
    wk_tensor *losses[2];
    for (int i = 0; i < 2; i++) {
        learner self = learner_on(devices[i], momentum);
        wk_grad_scaler *scaler =
            wk_grad_scaler_new(WK_OPTS(wk_grad_scaler_opts, .init_scale = 4, .growth_interval = 2));
        wk_attach_grad_scaler(self.optimizer, scaler);
        wk_tensors batch = moved_to(devices[i], random_batch());
        wk_set_autocast(WK_FLOAT16);
        self.plan = wk_training_plan_new(classify, self.net, batch, self.optimizer, NULL);
        wk_set_autocast(WK_FLOAT32);
        for (int step = 0; step < 7; step++)
            losses[i] = wk_tensor_at(wk_training_plan_step(self.plan, batch), 0);
    }
    ASSERT_CLOSE(losses[0], losses[1], 1e-2);
}

/* The children are a convolution, two norms and a clamp. */
static wk_tensors residual_block(wk_tensors batch, void *net)
{
    wk_tensor *x = wk_forward(wk_child_at(net, 0), batch.items[0]);
    wk_tensor *y = wk_forward(wk_child_at(net, 3), wk_forward(wk_child_at(net, 1), x));
    y = wk_relu(wk_add(wk_forward(wk_child_at(net, 2), y), x));
    y = wk_max_pool2d(y, WK_DIMS(2), NULL);
    return WK_TENSORS(total(wk_mul(y, y)));
}

LOOP_TEST(norms_take_residuals_and_clamps, 4)
{
    wk_device device = open_test_device();
    int64_t channels = _i < 2 ? 8 : 6;
    wk_seed(1);
    wk_module *first =
        _i % 2 ? wk_nn_group_norm(2, channels, NULL) : wk_nn_batch_norm2d(channels, NULL);
    wk_module *net = wk_nn_sequential(WK_MODULES(wk_nn_conv2d(2, channels, WK_DIMS(3), NULL), first,
                                                 wk_nn_batch_norm2d(channels, NULL),
                                                 _i % 3 ? wk_nn_relu() : wk_nn_hardtanh(-0.5, 1)));
    wk_module *moved = clone_on(device, net);
    wk_tensors batch = WK_TENSORS(wk_randn(WK_DIMS(3, 2, 7, 8), NULL));
    wk_training_plan *plan = wk_training_plan_new(residual_block, moved, moved_to(device, batch),
                                                  momentum(wk_parameters(moved)), NULL);
    wk_tensor *loss = wk_tensor_at(residual_block(batch, net), 0);
    wk_backward(loss);
    assert_near(wk_tensor_at(wk_training_plan_backward(plan, batch), 0), loss, "the loss");
    const char *steps = wk_training_plan_to_string(plan);
    ck_assert_msg(!strstr(steps, "relu(") && !strstr(steps, "hardtanh"), "%s", steps);
    wk_named_tensors own = wk_named_parameters(moved), other = wk_named_parameters(net);
    for (int64_t i = 0; i < own.count; i++)
        assert_near(wk_grad(own.items[i].tensor), wk_grad(other.items[i].tensor),
                    own.items[i].name);
}

/* ---- What is not on the device ---- */

static wk_tensors scale_and_count(wk_tensors batch, void *user)
{
    extras *own = user;
    wk_add_(own->memory, wk_scalar(1));
    return WK_TENSORS(total(wk_mul(wk_mul(own->weight, own->factor), batch.items[0])));
}

TEST(tensors_on_the_host_are_read_and_written_at_each_step)
{
    wk_device device = open_test_device();
    extras own = {
        wk_ones(WK_DIMS(2), WK_OPTS(wk_tensor_opts, .device = device, .requires_grad = true)),
        wk_ones(WK_NO_DIMS, NULL), .memory = wk_zeros(WK_DIMS(1), NULL)};
    wk_tensors batch = moved_to(device, WK_TENSORS(FLOATS(WK_DIMS(2), 1, 2)));
    wk_optimizer *sgd = wk_sgd(WK_TENSORS(own.weight), WK_OPTS(wk_sgd_opts, .lr = 0));
    wk_training_plan *plan = wk_training_plan_new(scale_and_count, &own, batch, sgd, NULL);
    for (int step = 1; step < 5; step++) {
        wk_fill_(own.factor, step);
        ASSERT_VALUES(wk_tensor_at(wk_training_plan_step(plan, batch), 0), 3 * step);
        ASSERT_VALUES(own.memory, step);
    }

    char block[4096];
    wk_training_plan_new(
        scale_and_count, &own, batch, sgd,
        WK_OPTS(wk_training_plan_opts, .block = block, .block_size = sizeof block));
    ASSERT_ERROR(WK_ERROR_DEVICE, "leave `block` NULL");
    wk_requires_grad_(own.factor, true);
    wk_training_plan_new(scale_and_count, &own, batch, sgd, NULL);
    ASSERT_ERROR(WK_ERROR_DEVICE, "requires a gradient is on cpu");
}
