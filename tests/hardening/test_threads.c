/* What threads may do at once. `scripts/test --threads` runs this under ThreadSanitizer. Each
 * thread must get the bits that it would alone, and leave no memory behind. */
#include <pthread.h>
#include <stdio.h>

#include "tests/support/test.h"

enum {
    THREADS = 3,
    ROUNDS = 3,
    WIDTH = 16
};

typedef wk_tensor *(*work)(void *shared, int number);

typedef struct worker {
    pthread_t thread;
    pthread_barrier_t *start;
    work job;
    void *shared;
    int number;
    wk_tensor *result; /* kept, for another thread to release */
    char error[200];
} worker;

/* It exits with a scope open, a profile running and an error pending. */
static void *run_worker(void *context)
{
    worker *self = context;
    pthread_barrier_wait(self->start);
    wk_scope_open();
    wk_profile_start();
    wk_seed((uint64_t)self->number);
    self->result = wk_keep(self->job(self->shared, self->number));
    snprintf(self->error, sizeof self->error, "%s", wk_error_message());
    wk_neg(NULL);
    return NULL;
}

static void run_together(worker *workers, work job, void *shared)
{
    pthread_barrier_t start;
    pthread_barrier_init(&start, NULL, THREADS);
    for (int i = 0; i < THREADS; i++) {
        workers[i] = (worker){.start = &start, .job = job, .shared = shared, .number = i};
        ck_assert_int_eq(pthread_create(&workers[i].thread, NULL, run_worker, &workers[i]), 0);
    }
    for (int i = 0; i < THREADS; i++)
        pthread_join(workers[i].thread, NULL);
    pthread_barrier_destroy(&start);
}

/* The threads go first, so that they also race to whatever is set up on first use. */
static void assert_same_together_as_alone(work job, void *shared)
{
    ASSERT_OK();
    worker workers[THREADS];
    run_together(workers, job, shared);
    for (int i = 0; i < THREADS; i++) {
        ck_assert_str_eq(workers[i].error, "");
        wk_seed((uint64_t)i);
        ASSERT_CLOSE(workers[i].result, job(shared, i), 0);
        wk_release(workers[i].result);
    }
}

/* It is large enough for its kernels to split their work, where they have threads. */
static wk_module *new_model(void)
{
    wk_module *encoder = wk_nn_transformer_encoder_layer(
        WIDTH, 2, WK_OPTS(wk_transformer_layer_opts, .dim_feedforward = 32, .batch_first = true));
    return wk_nn_sequential(WK_MODULES(
        wk_nn_conv2d(8, 16, WK_DIMS(3, 3), NULL), wk_nn_batch_norm2d(16, NULL), wk_nn_relu(),
        wk_nn_max_pool2d(WK_DIMS(4, 4), NULL), wk_nn_flatten(2, 3), encoder,
        wk_nn_lstm(WIDTH, WIDTH, WK_OPTS(wk_recurrent_opts, .batch_first = true)),
        wk_nn_flatten(1, 2), wk_nn_linear(16 * WIDTH, 3, NULL)));
}

static wk_tensor *new_batch(void)
{
    return wk_randn(WK_DIMS(4, 8, 18, 18), NULL);
}

static wk_tensor *loss_of(wk_module *model)
{
    return wk_cross_entropy(wk_forward(model, new_batch()), wk_randint(0, 3, WK_DIMS(4), NULL),
                            NULL);
}

static wk_module *trained(wk_module *model)
{
    wk_optimizer *optimizer = wk_adam(wk_parameters(model), NULL);
    for (int round = 0; round < ROUNDS; round++) {
        wk_scope *scope = wk_scope_open();
        wk_backward(loss_of(model));
        wk_step(optimizer);
        wk_zero_grad(optimizer);
        wk_scope_close(scope);
    }
    wk_eval(model);
    return model;
}

static wk_module *through_onnx(wk_module *model)
{
    size_t size = 0;
    void *bytes = wk_export_onnx_to_memory(model, WK_TENSORS(new_batch()), &size, NULL);
    return wk_import_onnx_from_memory(bytes, size, NULL);
}

/* All save to one path, where the last one wins and none sees a part of a file. */
static wk_tensor *live_a_whole_life(void *path, int number)
{
    (void)number;
    wk_module *model = trained(new_model());
    wk_save_safetensors(wk_state_dict(model), path, NULL);
    wk_load_state_dict(wk_module_clone(model), wk_load_safetensors(path, NULL), NULL);
    wk_tensors batch = WK_TENSORS(new_batch());
    return wk_tensor_at(wk_plan_forward(wk_plan_module(through_onnx(model), batch, NULL), batch),
                        0);
}

LOOP_TEST(threads_train_models_of_their_own, 2)
{
    wk_set_num_threads(1 + _i);
    assert_same_together_as_alone(live_a_whole_life, (void *)temporary_path("weights"));
}

static wk_tensor *infer(void *model, int number)
{
    wk_set_grad_enabled(number % 2);
    wk_forward(model, wk_ones(WK_DIMS(1), NULL)); /* the error looks up the module's path */
    wk_clear_error();
    wk_tensor *y = wk_forward(model, new_batch());
    wk_set_grad_enabled(true);
    return y;
}

static wk_tensor *find_gradients(void *model, int number)
{
    wk_tensors grads = wk_autograd_grad(
        WK_TENSORS(loss_of(model)), wk_parameters(model),
        WK_OPTS(wk_backward_opts, .create_graph = number == 0, .allow_unused = true));
    return wk_tensor_at(grads, 0);
}

static wk_tensor *train_a_clone(void *model, int number)
{
    (void)number;
    return loss_of(trained(wk_module_clone(model)));
}

LOOP_TEST(threads_share_a_model, 6)
{
    const work jobs[] = {infer, find_gradients, train_a_clone};
    wk_set_num_threads(1 + _i % 2);
    wk_module *model = trained(new_model());
    assert_same_together_as_alone(jobs[_i / 2], _i % 2 ? through_onnx(model) : model);
}

static wk_tensor *train_a_head(void *body, int number)
{
    (void)number;
    wk_module *head = wk_nn_linear(3, 3, NULL);
    wk_backward(loss_of(wk_nn_sequential(WK_MODULES(body, head))));
    wk_step(wk_sgd(wk_parameters(head), NULL));
    return wk_get_parameter(head, "weight");
}

TEST(threads_train_their_own_heads_on_one_frozen_body)
{
    wk_module *body = trained(new_model());
    wk_freeze(body);
    assert_same_together_as_alone(train_a_head, body);
}

static wk_tensor *run_a_replica(void *plan, int number)
{
    (void)number;
    wk_plan *replica = wk_plan_replicate(plan);
    wk_tensor *y = NULL;
    for (int round = 0; round < ROUNDS; round++)
        y = wk_tensor_at(wk_plan_forward(replica, WK_TENSORS(new_batch())), 0);
    return y;
}

LOOP_TEST(threads_replicate_a_plan, 2)
{
    assert_same_together_as_alone(run_a_replica,
                                  wk_plan_module(new_model(), WK_TENSORS(new_batch()),
                                                 WK_OPTS(wk_plan_opts, .num_threads = 1 + _i)));
}

enum {
    HANDLES = 6
};

static wk_tensor *release_handles(void *handles, int number)
{
    for (int i = 0; i < HANDLES; i++)
        wk_release(((void **)handles)[(i + 2 * number) % HANDLES]);
    return NULL;
}

/* Each thread has a reference to each handle, so any of them may be the one to destroy it. */
TEST(handles_die_on_any_thread)
{
    wk_scope *scope = wk_scope_open();
    wk_module *model = new_model();
    wk_tensor *loss = loss_of(model);
    void *handles[HANDLES] = {model,
                              wk_child_at(model, 0),
                              wk_t(wk_get_parameter(model, "8.weight")),
                              wk_adam(wk_parameters(model), NULL),
                              wk_plan_module(model, WK_TENSORS(new_batch()), NULL),
                              loss};
    ASSERT_OK();
    for (int i = 0; i < HANDLES * THREADS; i++)
        wk_keep(handles[i % HANDLES]);
    wk_scope_close(scope);
    wk_empty_cache();
    size_t held = wk_memory_held();
    run_together((worker[THREADS]){0}, release_handles, handles);
    ck_assert_uint_lt(wk_memory_held(), held / 10);
}

static void ignore_error(wk_status status, const char *message, void *user)
{
    (void)status, (void)message, (void)user;
}

static wk_tensor *change_settings(void *unused, int number)
{
    (void)unused;
    wk_tensor *sum = wk_zeros(WK_DIMS(256, 256), NULL);
    for (int round = 0; round < 10; round++) {
        wk_set_num_threads(1 + (round + number) % 2);
        wk_set_isa(round % 2 ? "scalar" : wk_isa());
        wk_set_cache_limit(round % 2 ? SIZE_MAX : 0);
        wk_set_allocator(NULL);
        wk_set_error_handler(round % 2 ? ignore_error : NULL, NULL);
        wk_reset_memory_peak();
        wk_neg(NULL);
        wk_clear_error();
        sum = wk_add(sum, wk_scalar(number));
    }
    return sum;
}

TEST(the_settings_of_the_process_can_change_meanwhile)
{
    assert_same_together_as_alone(change_settings, NULL);
}
