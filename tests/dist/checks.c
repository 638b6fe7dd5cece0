/* wick_dist_checks [large | DEVICE]: checks libwick_mpi on however many ranks mpirun started.
 * Check's runner forks, which MPI does not allow, so this is a plain program. */
#include <math.h>
#include <stdio.h>
#include <string.h>
#include <wick/distributed.h>
#include <wick/wick.h>

static wk_process_group *world;
static int rank, size, failures;

#define EXPECT(condition) expect(condition, #condition, __LINE__)
#define EXPECT_ERROR(text) expect_error(text, __LINE__)

static void expect(bool holds, const char *what, int line)
{
    if (!holds || wk_error() != WK_OK) {
        fprintf(stderr, "rank %d, line %d: %s %s\n", rank, line, what, wk_error_message());
        failures++;
    }
    wk_clear_error();
}

static void expect_error(const char *text, int line)
{
    bool found = strstr(wk_error_message(), text);
    if (found)
        wk_clear_error();
    expect(found, text, line);
}

static bool all_are(wk_tensor *x, double value)
{
    wk_tensor *error = wk_abs(wk_sub(wk_to(x, WK_FLOAT64), wk_scalar(value)));
    return wk_item(wk_max(error)) < 1e-6;
}

static bool same_on_all_ranks(wk_tensor *x)
{
    wk_tensor *all = wk_all_gather(wk_detach(x), world);
    return wk_item(wk_all(wk_eq(all, x), WK_NO_DIMS, false)) == 1;
}

static wk_tensor *strided(double value, wk_dtype dtype)
{
    return wk_t(wk_slice(wk_full(WK_DIMS(50, 6), value, WK_OPTS(wk_tensor_opts, .dtype = dtype)), 1,
                         0, 6, 2));
}

static void check_collectives(void)
{
    for (wk_dtype dtype = WK_UINT8; dtype <= WK_FLOAT64; dtype++) {
        wk_tensor *x = strided(rank + 1, dtype);
        EXPECT(all_are(wk_all_reduce(x, WK_REDUCE_SUM, world), size * (size + 1) / 2.0));
        EXPECT(all_are(wk_all_reduce(x, WK_REDUCE_MIN, world), 1));
        EXPECT(all_are(wk_all_reduce(x, WK_REDUCE_MAX, world), size));
        EXPECT(wk_dtype_of(wk_all_reduce(x, WK_REDUCE_SUM, world)) == dtype);
        EXPECT(all_are(wk_tensor_at(wk_all_gather_list(x, world), size - 1), size));
        EXPECT(all_are(wk_broadcast_(x, size - 1, world), size));
    }
    EXPECT(all_are(wk_all_reduce(strided(200, WK_UINT8), WK_REDUCE_SUM, world), 200 * size % 256));
    EXPECT(all_are(wk_all_reduce(strided(rank == 0, WK_BOOL), WK_REDUCE_SUM, world), 1));
    EXPECT(
        all_are(wk_all_reduce(strided(rank, WK_FLOAT16), WK_REDUCE_MEAN, world), (size - 1) / 2.0));
    EXPECT(isnan(wk_item(wk_all_reduce(wk_scalar(rank == 0 ? NAN : 1), WK_REDUCE_MAX, world))));
    EXPECT(wk_numel(wk_all_gather(wk_zeros(WK_DIMS(0), NULL), world)) == 0);
    EXPECT(all_are(wk_all_reduce(wk_scalar(3), WK_REDUCE_MEAN, NULL), 3) &&
           wk_world_size(NULL) == 1);
}

static void check_gradients(void)
{
    wk_tensor *x = wk_requires_grad_(wk_full(WK_NO_DIMS, rank + 1, NULL), true);
    wk_backward(wk_mul(wk_all_reduce(x, WK_REDUCE_MEAN, world), wk_scalar(rank)));
    EXPECT(all_are(wk_grad(x), (size - 1) / 2.0));
    wk_clear_grad(x);
    wk_backward(wk_sum(wk_square(wk_all_gather(x, world)), WK_NO_DIMS, false));
    EXPECT(all_are(wk_grad(x), 2 * (rank + 1) * size));
}

static void check_groups(void)
{
    wk_process_group *copy = wk_process_group_from_fortran(MPI_Comm_c2f(MPI_COMM_WORLD));
    EXPECT(wk_rank(copy) == rank && wk_world_size(copy) == size);
    wk_process_group *ends = wk_process_group_subset(world, (int[]){size - 1, 0}, size > 1 ? 2 : 1);
    EXPECT((ends != NULL) == (rank == 0 || rank == size - 1));
    if (ends)
        EXPECT(all_are(wk_broadcast_(wk_scalar(rank), 0, ends), size - 1));
    wk_process_group_subset(world, &size, 1);
    EXPECT_ERROR("not among the");
}

static void check_disagreements(void)
{
    wk_all_reduce(wk_zeros(WK_DIMS(2 + (rank == 1)), NULL), WK_REDUCE_SUM, world);
    EXPECT_ERROR("rank 1 calls wk_all_reduce for the sum of float32[3]");
    wk_all_gather(wk_zeros(WK_DIMS(rank == 1 ? -1 : 1), NULL), world);
    EXPECT_ERROR("has a negative size");
    wk_module *net = wk_nn_linear(2, 2 + rank, NULL);
    wk_distribute(wk_sgd(wk_parameters(net), NULL), net, world, NULL);
    EXPECT_ERROR("the ranks disagree");
}

static wk_step_choice act_on_last_rank(wk_optimizer *optimizer, void *action)
{
    (void)optimizer;
    if (rank == size - 1 && *(int *)action == 'f')
        wk_set_error(WK_ERROR_USER, "the hook failed");
    return rank == size - 1 && *(int *)action == 's' ? WK_STEP_SKIP : WK_STEP_CONTINUE;
}

/* Each rank adds `factor` times (rank + 1) to the gradient of `parameter`. */
static void add_gradient(wk_tensor *parameter, double factor)
{
    wk_backward(wk_sum(wk_mul(parameter, wk_scalar(factor * (rank + 1))), WK_NO_DIMS, false));
}

static void check_steps(void)
{
    wk_module *net = wk_module_new("Three", 0, NULL);
    wk_tensor *all = wk_full(WK_DIMS(3), rank, NULL), *some = wk_clone(all), *none = wk_clone(all);
    wk_register_parameter(net, "all", NULL, all);
    wk_register_parameter(net, "some", NULL, some);
    wk_register_parameter(net, "none", NULL, none);
    wk_optimizer *sgd = wk_sgd(WK_TENSORS(all, none), WK_OPTS(wk_sgd_opts, .lr = 1));
    wk_add_param_group(sgd, "other", WK_TENSORS(some));
    wk_distribute(sgd, net, world, WK_OPTS(wk_distribute_opts, .bucket_bytes = 24));
    int action = 0;
    wk_register_step_pre_hook(sgd, act_on_last_rank, &action, NULL);

    add_gradient(all, 1);
    wk_sum_grad(sgd);
    add_gradient(all, 1);
    if (rank == 0)
        add_gradient(some, size);
    wk_step(sgd);
    EXPECT(all_are(all, -(size + 1)) && all_are(some, -1) && all_are(none, 0) && !wk_grad(none));

    action = 's';
    EXPECT(wk_step(sgd) == WK_OK && all_are(some, -1));
    action = 'f';
    wk_step(sgd);
    EXPECT_ERROR("the hook failed");

    /* The last rank fails before a collective in the backward pass, which it then never calls. */
    action = 0;
    wk_tensor *loss = wk_sum(wk_all_reduce(some, WK_REDUCE_MEAN, world), WK_NO_DIMS, false);
    if (rank == size - 1)
        wk_set_error(WK_ERROR_USER, "bad batch");
    wk_backward(loss);
    wk_step(sgd);
    EXPECT_ERROR("bad batch");
    EXPECT(all_are(some, -1) && wk_barrier(world) == WK_OK);
}

static void check_differing_optimizers(void)
{
    wk_module *net = wk_nn_linear(1, 1, NULL);
    wk_tensor *bias = wk_zero_(wk_detach(wk_get_parameter(net, "bias")));
    wk_optimizer *sgd = wk_sgd(wk_parameters(net), WK_OPTS(wk_sgd_opts, .lr = 1));
    wk_named_tensors unused = wk_optimizer_state_dict(sgd);
    wk_schedule *halving = wk_exponential_lr(sgd, 0.5);
    wk_distribute(sgd, net, world, NULL);
    add_gradient(wk_get_parameter(net, "bias"), 2.0 / (size + 1));

    if (rank == 1)
        wk_schedule_step(halving);
    wk_step(sgd);
    EXPECT_ERROR("param_groups.default.lr, which is between 0.5 and 1");
    wk_set_option(sgd, NULL, "lr", 1);
    wk_set_option(sgd, NULL, "weight_decay", rank == 0);
    wk_step(sgd);
    EXPECT_ERROR("weight_decay, which is between 0 and 1");
    EXPECT(all_are(bias, 0));

    wk_set_option(sgd, NULL, "weight_decay", 0);
    EXPECT(wk_step(sgd) == WK_OK && all_are(bias, -1));
    if (rank == 0)
        wk_optimizer_load_state_dict(sgd, unused);
    wk_step(sgd);
    EXPECT_ERROR("load the same optimizer state");
}

/* Adam and AdamW have the same options, but decay in different ways. */
static void check_drift(void)
{
    wk_module *net = wk_nn_linear(1, 1, NULL);
    wk_tensor *bias = wk_get_parameter(net, "bias");
    wk_fill_(wk_detach(bias), 1);
    wk_optimizer *optimizer =
        rank == 0
            ? wk_adam(wk_parameters(net), WK_OPTS(wk_adam_opts, .lr = 0.1, .weight_decay = 0.1))
            : wk_adamw(wk_parameters(net), WK_OPTS(wk_adamw_opts, .lr = 0.1, .weight_decay = 0.1));
    wk_distribute(optimizer, net, world, NULL);
    add_gradient(bias, 1);
    wk_add_(wk_detach(bias), wk_scalar(rank * 1e-6));
    EXPECT(wk_step(optimizer) == WK_OK);
    wk_step(optimizer);
    EXPECT_ERROR("drifted apart, by 0.01 in the optimizer's parameter 1");
    wk_broadcast_(bias, 0, world);
    EXPECT(wk_step(optimizer) == WK_OK);
}

static void check_random_numbers(void)
{
    EXPECT(same_on_all_ranks(wk_rand(WK_DIMS(4), NULL)) == (size == 1));
    wk_seed(3);
    EXPECT(same_on_all_ranks(wk_rand(WK_DIMS(4), NULL)));
}

/* Releasing a group waits for nobody, so the order may differ. */
static void check_releases_in_any_order(void)
{
    for (int round = 0; round < 20; round++) {
        wk_process_group *groups[2];
        for (int i = 0; i < 2; i++)
            groups[i] = wk_process_group_new(MPI_COMM_WORLD);
        wk_drop(groups[rank % 2]);
        EXPECT(wk_barrier(world) == WK_OK);
        wk_drop(groups[1 - rank % 2]);
    }
}

/* One rank overflows, and all skip the step and lower their scale. */
static void check_loss_scaling(void)
{
    wk_module *net = wk_nn_linear(1, 1, NULL);
    wk_tensor *bias = wk_get_parameter(net, "bias");
    wk_optimizer *sgd = wk_sgd(wk_parameters(net), WK_OPTS(wk_sgd_opts, .lr = 1));
    wk_grad_scaler *scaler = wk_grad_scaler_new(NULL);
    wk_distribute(sgd, net, world, NULL);
    wk_attach_grad_scaler(sgd, scaler);
    double start = wk_item(bias);
    for (int step = 0; step < 2; step++) {
        wk_zero_grad(sgd);
        double slope = step == 0 && rank == size - 1 ? INFINITY : rank + 1.0;
        wk_backward(wk_scale_loss(scaler, wk_mul(bias, wk_scalar(slope))));
        wk_step(sgd);
        EXPECT(wk_loss_scale(scaler) == 32768 && all_are(bias, start - step * (size + 1) / 2.0));
    }
}

static void check_identical_bits(void)
{
    wk_seed((uint64_t)rank);
    wk_module *net =
        wk_nn_sequential(WK_MODULES(wk_nn_linear(7, 33, NULL), wk_nn_batch_norm1d(33, NULL)));
    wk_optimizer *adam = wk_adam(wk_parameters(net), NULL);
    wk_distribute(adam, net, world, NULL);
    for (int step = 0; step < 10; step++) {
        wk_zero_grad(adam);
        wk_backward(
            wk_mean(wk_exp(wk_forward(net, wk_randn(WK_DIMS(8, 7), NULL))), WK_NO_DIMS, false));
        wk_step(adam);
        wk_named_tensors state = wk_state_dict(net);
        for (int64_t i = 0; i < state.count; i++)
            EXPECT(same_on_all_ranks(state.items[i].tensor));
    }
}

static wk_tensors classify(wk_tensors batch, void *net)
{
    return WK_TENSORS(wk_cross_entropy(wk_forward(net, batch.items[0]), batch.items[1], NULL));
}

static wk_tensors reduce_inside(wk_tensors batch, void *net)
{
    return WK_TENSORS(wk_all_reduce(classify(batch, net).items[0], WK_REDUCE_MEAN, world));
}

static wk_tensors own_batch(int64_t first_label)
{
    wk_tensor *x = wk_randn(WK_DIMS(8, 7), NULL);
    return WK_TENSORS(x, wk_randint(first_label, first_label + 5, WK_DIMS(8), NULL));
}

static void check_training_plan(void)
{
    wk_seed((uint64_t)rank);
    wk_module *nets[2];
    wk_optimizer *sgd[2];
    nets[0] = wk_nn_sequential(WK_MODULES(wk_nn_linear(7, 5, NULL), wk_nn_batch_norm1d(5, NULL)));
    nets[1] = wk_module_clone(nets[0]);
    for (int i = 0; i < 2; i++) {
        sgd[i] = wk_sgd(wk_parameters(nets[i]), WK_OPTS(wk_sgd_opts, .lr = 0.05, .momentum = 0.9));
        wk_distribute(sgd[i], nets[i], world, NULL);
    }
    wk_training_plan *plan = wk_training_plan_new(classify, nets[1], own_batch(0), sgd[1], NULL);
    for (int step = 0; step < 4; step++) {
        wk_tensors batch = own_batch(0);
        wk_zero_grad(sgd[0]);
        wk_backward(classify(batch, nets[0]).items[0]);
        wk_step(sgd[0]);
        wk_training_plan_step(plan, batch);
    }
    wk_named_tensors plain = wk_state_dict(nets[0]), planned = wk_state_dict(nets[1]);
    for (int64_t i = 0; i < plain.count; i++)
        EXPECT(same_on_all_ranks(planned.items[i].tensor) &&
               all_are(wk_sub(planned.items[i].tensor, plain.items[i].tensor), 0));
    wk_training_plan_step(plan, own_batch(rank == size - 1 ? 5 : 0));
    EXPECT_ERROR("cross_entropy");
    EXPECT(all_are(wk_sub(planned.items[0].tensor, plain.items[0].tensor), 0));
    wk_training_plan_new(reduce_inside, nets[1], own_batch(0), sgd[1], NULL);
    EXPECT_ERROR("on the host");
}

static void check_dead_group(void)
{
    wk_process_group *group = wk_process_group_new(MPI_COMM_WORLD);
    wk_drop(group);
    wk_barrier(group);
    EXPECT_ERROR("is a wk_process_group that was released");
    wk_all_reduce(wk_scalar(1), WK_REDUCE_SUM, (void *)wk_scalar(1));
    EXPECT_ERROR("is a wk_tensor; pass a wk_process_group");
}

/* The ranks start from different weights, and see different data. */
static wk_tensor *weights_after_steps_on(wk_device device)
{
    wk_seed(rank);
    wk_module *first = wk_nn_linear(5, 4, NULL), *last = wk_nn_linear(4, 2, NULL);
    wk_module *net = wk_nn_sequential(WK_MODULES(first, wk_nn_batch_norm1d(4, NULL), last));
    wk_module_to_device(net, device);
    wk_optimizer *sgd = wk_sgd(wk_parameters(net), WK_OPTS(wk_sgd_opts, .lr = 0.1));
    wk_distribute(sgd, net, world, WK_OPTS(wk_distribute_opts, .bucket_bytes = 100));
    for (int step = 0; step < 3; step++) {
        wk_tensor *x = wk_to_device(wk_randn(WK_DIMS(6, 5), NULL), device);
        wk_zero_grad(sgd);
        wk_backward(wk_mse_loss(wk_forward(net, x), wk_narrow(x, 1, 0, 2), NULL));
        wk_step(sgd);
    }
    return wk_detach(wk_get_parameter(first, "weight"));
}

static void check_on_device(wk_device device)
{
    wk_tensor *x = wk_to_device(strided(rank + 1, WK_FLOAT32), device);
    wk_tensor *sum = wk_all_reduce(wk_requires_grad_(x, true), WK_REDUCE_SUM, world);
    wk_backward(wk_sum(wk_add(sum, wk_all_gather(x, world)), WK_NO_DIMS, false));
    EXPECT(wk_device_of(sum) == device && all_are(sum, size * (size + 1) / 2.0));
    EXPECT(all_are(wk_grad(x), size * size + size));
    EXPECT(all_are(wk_all_reduce(wk_detach(x), WK_REDUCE_MAX, world), size));
    EXPECT(all_are(wk_broadcast_(wk_detach(x), size - 1, world), size));

    wk_tensor *there = weights_after_steps_on(device), *here = weights_after_steps_on(WK_CPU);
    EXPECT(same_on_all_ranks(there));
    EXPECT(wk_item(wk_max(wk_abs(wk_sub(wk_to_device(there, WK_CPU), here)))) < 1e-5);
}

static void check_beyond_int_counts(void)
{
    wk_tensor *x =
        wk_full(WK_DIMS((1LL << 31) + 5), rank + 1, WK_OPTS(wk_tensor_opts, .dtype = WK_UINT8));
    EXPECT(all_are(wk_select(wk_all_reduce(x, WK_REDUCE_MAX, world), 0, -1), size));
    EXPECT(all_are(wk_select(wk_broadcast_(x, 0, world), 0, -1), 1));
}

int main(int argc, char **argv)
{
    wk_set_error_handler(NULL, NULL);
    wk_scope *program = wk_scope_open();
    wk_process_group_new(MPI_COMM_WORLD);
    EXPECT_ERROR("MPI has not started");
    wk_mpi_init(&argc, &argv);
    world = wk_process_group_new(MPI_COMM_WORLD);
    rank = wk_rank(world);
    size = wk_world_size(world);
    check_random_numbers();
    check_collectives();
    check_gradients();
    check_groups();
    check_releases_in_any_order();
    if (size > 1) {
        check_disagreements();
        check_differing_optimizers();
        check_drift();
    }
    check_dead_group();
    check_steps();
    check_loss_scaling();
    check_identical_bits();
    check_training_plan();
    if (argc > 1 && strcmp(argv[1], "large") == 0)
        check_beyond_int_counts();
    else if (argc > 1)
        check_on_device(wk_device_open(argv[1]));
    wk_scope_close(program);
    wk_mpi_finalize();
    return failures > 0 || wk_error() != WK_OK;
}
