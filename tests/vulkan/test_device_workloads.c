/* The benchmark's workloads, with thin layers and small batches, as a software driver needs. */
#include "bench/workloads.h"
#include "tests/support/test.h"

enum {
    STEPS = 4,
    WORKLOAD_COUNT = 8
};

static const struct {
    const char *name;
    int64_t extra;
    wk_dims input;
} small[WORKLOAD_COUNT] = {
    {"tiny", 0, {{32, 16}, 2}},           {"mlp", -200, {{8, 784}, 2}},
    {"cnn", -16, {{4, 1, 12, 12}, 4}},    {"resnet18", -60, {{4, 3, 9, 9}, 4}},
    {"mobile", -24, {{4, 3, 24, 24}, 4}}, {"lstm", -60, {{4, 6}, 2}},
    {"gru", 0, {{4, 12, 40}, 3}},         {"gpt", -24, {{2, 24}, 2}},
};

typedef struct curve {
    double losses[STEPS];
    wk_tensor *weights;
} curve;

static wk_tensors loss_of(wk_tensors batch, void *model)
{
    wk_tensor *logits = wk_flatten(wk_forward(model, wk_tensor_at(batch, 0)), 0, -2);
    return WK_TENSORS(wk_cross_entropy(logits, wk_tensor_at(batch, 1), NULL));
}

static wk_tensors draw_batch(const workload *work, wk_dims shape, wk_device device)
{
    wk_tensor *input =
        work->tokens ? wk_randint(0, work->tokens, shape, NULL) : wk_randn(shape, NULL);
    wk_tensor *target = wk_randint(0, work->classes,
                                   WK_DIMS(work->tokens ? wk_numel(input) : shape.items[0]), NULL);
    return WK_TENSORS(wk_to_device(input, device), wk_to_device(target, device));
}

static double take_step(wk_module *model, wk_optimizer *optimizer, wk_training_plan *plan,
                        wk_tensors batch)
{
    if (plan)
        return wk_item(wk_tensor_at(wk_training_plan_step(plan, batch), 0));
    wk_zero_grad(optimizer);
    wk_tensor *loss = wk_tensor_at(loss_of(batch, model), 0);
    wk_backward(loss);
    wk_step(optimizer);
    return wk_item(loss);
}

static curve train(int index, wk_device device, bool is_planned)
{
    const workload *work = find_workload(small[index].name);
    wk_seed(3);
    wk_module *model = work->model(small[index].extra);
    wk_module_to_device(model, device);
    wk_optimizer *optimizer = work->optimizer(wk_parameters(model));
    wk_tensors batch = draw_batch(work, small[index].input, device);
    wk_training_plan *plan =
        is_planned ? wk_training_plan_new(loss_of, model, batch, optimizer, NULL) : NULL;
    curve made;
    wk_device_usage before = {0};
    for (int step = 0; step < STEPS; step++) {
        before = wk_device_usage_of(device);
        wk_scope *scope = wk_scope_open();
        made.losses[step] =
            take_step(model, optimizer, plan, draw_batch(work, small[index].input, device));
        wk_scope_close(scope);
    }
    ASSERT_OK();
    wk_device_usage after = wk_device_usage_of(device);
    ck_assert_int_eq(after.allocations, before.allocations);
    ck_assert_int_eq(after.waits - before.waits, device != WK_CPU);
    made.weights = wk_detach(wk_parameters(model).items[0]);
    return made;
}

static void assert_follows(curve actual, curve expected)
{
    for (int step = 0; step < STEPS; step++)
        ck_assert_double_eq_tol(actual.losses[step], expected.losses[step], step < 2 ? 1e-4 : 3e-3);
}

LOOP_TEST(a_workload_follows_the_cpu_and_repeats_its_bits, WORKLOAD_COUNT)
{
    ck_assert_ptr_null(workloads[WORKLOAD_COUNT].name);
    wk_device device = open_test_device();
    curve expected = train(_i, WK_CPU, false), first = train(_i, device, false);
    assert_follows(first, expected);
    curve second = train(_i, device, false);
    for (int step = 0; step < STEPS; step++)
        ck_assert(second.losses[step] == first.losses[step]);
    ASSERT_CLOSE(second.weights, first.weights, 0);
    assert_follows(train(_i, device, true), expected);
}
