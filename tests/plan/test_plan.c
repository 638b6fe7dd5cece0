#include <pthread.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "tests/support/test.h"

#define ONE_THREAD WK_OPTS(wk_plan_opts, .num_threads = 1)

/* In training mode, with statistics that are not the first ones. */
static wk_module *image_model(void)
{
    wk_module *model = wk_nn_sequential(WK_MODULES(
        wk_nn_conv2d(3, 20, WK_DIMS(3), NULL), wk_nn_batch_norm2d(20, NULL), wk_nn_relu(),
        wk_nn_conv2d(20, 20, WK_DIMS(3), NULL), wk_nn_dropout(0.5),
        wk_nn_adaptive_avg_pool2d(WK_DIMS(2)), wk_nn_flatten(1, -1), wk_nn_linear(80, 6, NULL)));
    wk_forward(model, wk_randn(WK_DIMS(2, 3, 8, 8), NULL));
    return model;
}

static wk_tensor *image(int64_t side)
{
    return wk_randn(WK_DIMS(1, 3, side, side), NULL);
}

static wk_tensor *run_on(wk_plan *plan, wk_tensor *x)
{
    return wk_tensor_at(wk_plan_forward(plan, WK_TENSORS(x)), 0);
}

/* (x, total) gives (the old total, the new total). A negative x is an index out of range. */
static wk_tensors accumulate(wk_tensors inputs, void *user)
{
    (void)user;
    wk_tensor *amount = wk_embedding(inputs.items[0], FLOATS(WK_DIMS(3, 1), 1, 10, 100), NULL);
    return WK_TENSORS(inputs.items[1], wk_add(inputs.items[1], amount));
}

static wk_plan *accumulator(void)
{
    return wk_plan_function(accumulate, NULL,
                            WK_TENSORS(INTEGERS(WK_NO_DIMS, 0), FLOATS(WK_DIMS(1), 0.5)),
                            WK_OPTS(wk_plan_opts, .state_count = 1));
}

static float accumulate_one(wk_plan *plan, int64_t token)
{
    float total = 0;
    wk_plan_run(plan, (const void *[]){&token}, (void *[]){&total});
    return total;
}

TEST(a_plan_is_a_snapshot_in_eval_mode_until_it_is_refreshed)
{
    wk_module *model = image_model();
    wk_tensor *x = image(9);
    wk_plan *plan = wk_plan_module(model, WK_TENSORS(image(9)), NULL),
            *shared = wk_plan_replicate(plan);
    ck_assert(wk_is_training(model));
    wk_eval(model);
    wk_tensor *before = wk_forward(model, x);
    wk_copy_state(model, image_model());
    ASSERT_CLOSE(run_on(plan, x), before, 1e-5);
    wk_plan_refresh(plan, wk_state_dict(model));
    ASSERT_CLOSE(run_on(plan, x), wk_forward(model, x), 1e-5);
    ASSERT_CLOSE(run_on(shared, x), before, 1e-5);
}

TEST(a_failed_refresh_changes_nothing)
{
    wk_module *model = wk_nn_linear(2, 3, NULL);
    wk_tensor *x = wk_randn(WK_DIMS(2), NULL), *expected = wk_forward(model, x);
    wk_plan *plan = wk_plan_module(model, WK_TENSORS(x), NULL);
    wk_plan_refresh(plan, wk_state_dict(wk_nn_linear(2, 4, NULL)));
    ASSERT_ERROR(WK_ERROR_SHAPE, "\"weight\" is float32[4, 2], the plan expects float32[3, 2]");
    wk_plan_refresh(plan,
                    wk_state_dict(wk_nn_linear(2, 3, WK_OPTS(wk_linear_opts, .bias = false))));
    ASSERT_ERROR(WK_ERROR_ARGUMENT, "lack \"bias\"");
    ASSERT_CLOSE(run_on(plan, x), expected, 1e-6);
}

static wk_tensor *keep_chosen(wk_module *self, wk_tensor *x)
{
    return wk_index_select(x, 0,
                           wk_reshape(wk_nonzero(wk_get_buffer(self, "chosen")), WK_DIMS(-1)));
}

TEST(a_refresh_cannot_change_shapes_or_be_ignored)
{
    wk_module *model = wk_module_new("Choice", 0, WK_OPTS(wk_module_opts, .forward = keep_chosen));
    wk_register_buffer(model, "chosen", NULL, FLOATS(WK_DIMS(2), 1, 0), true);
    wk_tensor *x = FLOATS(WK_DIMS(2), 5, 7);
    wk_plan *plan = wk_plan_module(model, WK_TENSORS(x), NULL);
    wk_plan_refresh(plan,
                    (wk_named_tensors){&(wk_named_tensor){"chosen", FLOATS(WK_DIMS(2), 0, 1)}, 1});
    ASSERT_VALUES(run_on(plan, x), 7);
    wk_plan_refresh(plan, (wk_named_tensors){&(wk_named_tensor){"chosen", x}, 1});
    ASSERT_ERROR(WK_ERROR_SHAPE, "nonzero gives [2, 1], where it was traced with [1, 1]");
    wk_plan_refresh(accumulator(), wk_state_dict(model));
    ASSERT_ERROR(WK_ERROR_ARGUMENT, "no named weights");
}

TEST(a_plan_outlives_its_module)
{
    wk_tensor *x = image(9);
    wk_scope *scope = wk_scope_open();
    wk_module *model = image_model();
    wk_eval(model);
    wk_tensor *expected = wk_escape(wk_detach(wk_forward(model, x)));
    wk_plan *plan = wk_escape(wk_plan_replicate(wk_plan_module(model, WK_TENSORS(x), NULL)));
    wk_scope_close(scope);
    ASSERT_CLOSE(run_on(plan, x), expected, 1e-5);
}

TEST(state_is_fed_back_and_reset)
{
    wk_plan *plan = accumulator();
    ck_assert_int_eq(wk_plan_inputs(plan).count, 1);
    ck_assert_int_eq(wk_plan_outputs(plan).items[0].bytes, sizeof(float));
    ck_assert_float_eq(accumulate_one(plan, 2), 0.5F);
    ck_assert_float_eq(accumulate_one(plan, 1), 100.5F);
    ck_assert_float_eq(accumulate_one(wk_plan_replicate(plan), 1), 0.5F);
    accumulate_one(plan, 3);
    ASSERT_ERROR(WK_ERROR_INDEX, "index 3 is out of range");
    ck_assert_float_eq(accumulate_one(plan, 0), 110.5F);
    wk_plan_refresh(plan, (wk_named_tensors){0});
    ck_assert_float_eq(accumulate_one(plan, 0), 111.5F);
    wk_plan_reset(plan);
    ck_assert_float_eq(accumulate_one(plan, 0), 0.5F);
}

static wk_tensors awkward_outputs(wk_tensors inputs, void *user)
{
    (void)user;
    wk_tensor *x = inputs.items[0], *y = wk_neg(x);
    return WK_TENSORS(wk_select(y, 0, 1), y, y, x, wk_t(y), wk_ones(WK_DIMS(2), NULL),
                      wk_narrow(y, 0, 0, 0), wk_exp(y));
}

TEST(outputs_may_be_views_inputs_constants_and_repeats)
{
    wk_plan *plan = wk_plan_function(awkward_outputs, NULL,
                                     WK_TENSORS(wk_t(wk_zeros(WK_DIMS(3, 2), NULL))), NULL);
    wk_tensors inputs = WK_TENSORS(wk_t(wk_randn(WK_DIMS(3, 2), NULL)));
    wk_tensors actual = wk_plan_forward(plan, inputs), expected = awkward_outputs(inputs, NULL);
    ck_assert_int_eq(actual.count, expected.count);
    for (int64_t i = 0; i < expected.count; i++)
        ASSERT_CLOSE(actual.items[i], expected.items[i], 1e-6);
}

static wk_tensors unrolled_loop(wk_tensors inputs, void *layer)
{
    wk_tensor *x = inputs.items[0];
    for (int i = 0; i < 50; i++)
        x = wk_tanh(wk_forward(layer, x));
    return WK_TENSORS(x);
}

TEST(buffers_are_reused_and_a_weight_is_packed_once)
{
    const size_t matrix = sizeof(float) * 256 * 256;
    wk_module *layer = wk_nn_linear(256, 256, NULL);
    wk_tensor *x = wk_randn(WK_DIMS(4, 256), NULL);
    wk_empty_cache();
    size_t before = wk_memory_held();
    wk_plan *plan = wk_plan_function(unrolled_loop, layer, WK_TENSORS(x), NULL);
    wk_empty_cache();
    ck_assert_uint_lt(wk_memory_held() - before, 5 * matrix);
    ck_assert_uint_eq(wk_plan_block_size(plan), 2 * sizeof(float) * 4 * 256);
}

/* In the second turn, one weight needs all its bits. */
LOOP_TEST(weights_are_kept_as_bfloat16_only_where_that_loses_nothing, 2)
{
    wk_module *layer = wk_nn_linear(256, 256, WK_OPTS(wk_linear_opts, .bias = false));
    wk_tensor *weight = wk_detach(wk_get_parameter(layer, "weight"));
    wk_copy_(weight, wk_to(weight, WK_BFLOAT16));
    wk_fill_(wk_select(wk_select(weight, 0, 255), 0, 255), _i ? 1.0 / 3 : 0.25);
    wk_tensor *last = wk_select(wk_eye(256, 256, NULL), 0, 255);
    ASSERT_CLOSE(run_on(wk_plan_module(layer, WK_TENSORS(last), NULL), last),
                 wk_select(weight, 1, 255), 0);
}

typedef struct run_job {
    wk_plan *plan;
    const void *input;
    double output[6];
} run_job;

static void run_job_once(void *context)
{
    run_job *job = context;
    wk_plan_reset(job->plan);
    wk_plan_run(job->plan, &job->input, (void *[]){job->output});
}

LOOP_TEST(a_run_allocates_nothing, 3)
{
    wk_dtype dtype = (wk_dtype[]){WK_FLOAT32, WK_FLOAT64, WK_FLOAT16}[_i];
    wk_module *model = image_model();
    wk_module_to(model, dtype);
    wk_tensor *x = wk_to(image(20), dtype);
    run_job job = {wk_plan_module(model, WK_TENSORS(x), ONE_THREAD), .input = wk_data(x)};
    wk_set_cache_limit(0);
    wk_empty_cache();
    ck_assert_int_eq(count_steady_allocations(run_job_once, &job), 0);
}

/* Of the six float32 results, bit for bit. */
static bool same_output(const run_job *a, const run_job *b)
{
    return memcmp((const char *)a->output, (const char *)b->output, 6 * sizeof(float)) == 0;
}

static void *run_job_often(void *context)
{
    for (int i = 0; i < 20; i++)
        run_job_once(context);
    return wk_error() == WK_OK ? context : NULL;
}

TEST(threads_share_a_plan)
{
    wk_plan *plan = wk_plan_module(image_model(), WK_TENSORS(image(30)), ONE_THREAD);
    run_job jobs[3];
    pthread_t threads[3];
    for (int i = 0; i < 3; i++) {
        jobs[i] = (run_job){wk_plan_replicate(plan), .input = wk_data(image(30))};
        ck_assert_int_eq(pthread_create(&threads[i], NULL, run_job_often, &jobs[i]), 0);
    }
    for (int i = 0; i < 3; i++) {
        void *result;
        pthread_join(threads[i], &result);
        run_job alone = {plan, .input = jobs[i].input};
        run_job_once(&alone);
        ck_assert(result && same_output(&alone, &jobs[i]));
    }
}

TEST(a_plan_keeps_its_threads_and_runs_in_a_forked_child)
{
    wk_module *model = image_model();
    wk_eval(model);
    wk_tensor *x = image(64);
    run_job job = {wk_plan_module(model, WK_TENSORS(x), WK_OPTS(wk_plan_opts, .num_threads = 3)),
                   .input = wk_data(x)},
            again = job;
    wk_set_num_threads(1);
    ASSERT_CLOSE(run_on(job.plan, x), wk_forward(model, x), 1e-5);
    run_job_once(&job);
    pid_t child = fork();
    if (child == 0) {
        alarm(20);
        run_job_once(&again);
        _exit(!same_output(&job, &again));
    }
    int status = -1;
    waitpid(child, &status, 0);
    ck_assert_int_eq(status, 0);
}

static wk_tensor *count_up(wk_module *self, wk_tensor *x)
{
    (void)self;
    return wk_zeros_dynamic(WK_SIZES(wk_to(wk_max(x), WK_INT64)), NULL);
}

static wk_tensors negate(wk_op_context *context, wk_tensors inputs, void *user)
{
    (void)context;
    (void)user;
    return WK_TENSORS(wk_neg(inputs.items[0]));
}

static wk_tensors call_custom_op(wk_tensors inputs, void *op)
{
    return wk_custom_op_call(op, inputs);
}

static void write_negation(wk_onnx_builder *builder, void *user)
{
    (void)user;
    wk_onnx_value *x = wk_onnx_input(builder, 0);
    wk_onnx_set_output(builder, 0,
                       wk_onnx_node_output(wk_onnx_add_node(builder, "Neg", &x, 1, NULL), 0));
}

static wk_tensors call_plan(wk_tensors inputs, void *plan)
{
    return wk_plan_forward(plan, inputs);
}

TEST(what_cannot_be_planned_is_named)
{
    wk_tensor *x = FLOATS(WK_DIMS(2), 1, 0);
    wk_module *inner = wk_module_new("Counting", 0, WK_OPTS(wk_module_opts, .forward = count_up));
    wk_plan_module(wk_nn_sequential(WK_MODULES(wk_nn_relu(), inner)), WK_TENSORS(x), NULL);
    ASSERT_ERROR(WK_ERROR_TRACE, "(in \"1\"), which has no bound; set max_data_size");

    wk_custom_op *op = wk_custom_op_new("negate", negate, negate, NULL, NULL);
    wk_plan *plan = wk_plan_function(call_custom_op, op, WK_TENSORS(x), NULL);
    ASSERT_VALUES(run_on(plan, FLOATS(WK_DIMS(2), 3, 4)), -3, -4);
    wk_plan_function(call_plan, plan, WK_TENSORS(x), NULL);
    ASSERT_ERROR(WK_ERROR_TRACE, "a plan cannot be traced");
    wk_register_symbolic(op, 7, write_negation, NULL, NULL);
    wk_plan_function(call_custom_op, op, WK_TENSORS(x), NULL);
    ASSERT_ERROR(WK_ERROR_TRACE, "the custom op negate has no kernel");
}

TEST(bad_arguments_are_named)
{
    wk_module *model = wk_nn_sequential(WK_MODULES(wk_nn_embedding(4, 2, NULL)));
    wk_tensors example = WK_TENSORS(INTEGERS(WK_DIMS(1), 3));
    wk_plan_module(model, example, WK_OPTS(wk_plan_opts, .state_count = 2));
    ASSERT_ERROR(WK_ERROR_ARGUMENT, "state_count = 2");
    wk_plan_module(model, example, WK_OPTS(wk_plan_opts, .state_count = 1));
    ASSERT_ERROR(WK_ERROR_SHAPE, "\"output\" is float32[1, 2], so it cannot feed \"input\"");
    wk_plan_module(model, example, WK_OPTS(wk_plan_opts, .num_threads = -1));
    ASSERT_ERROR(WK_ERROR_ARGUMENT, "-1 threads");

    wk_plan *plan = wk_plan_module(model, example, NULL);
    run_on(plan, INTEGERS(WK_DIMS(1), 4));
    ASSERT_ERROR(WK_ERROR_INDEX, "embedding (in \"0\"): index 4");
    run_on(plan, INTEGERS(WK_DIMS(2), 0, 0));
    ASSERT_ERROR(WK_ERROR_SHAPE, "\"input\" is int64[2], the plan expects int64[1]");
    wk_plan_forward(plan, (wk_tensors){0});
    ASSERT_ERROR(WK_ERROR_ARGUMENT, "takes 1 inputs, not 0");
    int64_t memory[3] = {0};
    wk_plan_run(plan, (const void *[]){memory}, NULL);
    ASSERT_ERROR(WK_ERROR_ARGUMENT, "output 0 is NULL");
    wk_plan_run(plan, (const void *[]){memory}, (void *[]){(char *)memory + 9});
    ASSERT_ERROR(WK_ERROR_ARGUMENT, "output 0 is not aligned");
    wk_plan_run(plan, (const void *[]){memory}, (void *[]){(char *)memory + 4});
    ASSERT_ERROR(WK_ERROR_ARGUMENT, "output 0 overlaps");
}

static void use_a_plan(void *model)
{
    wk_tensor *x = image(6);
    wk_plan *plan = wk_plan_replicate(wk_plan_module(model, WK_TENSORS(x), NULL));
    wk_plan_refresh(plan, wk_state_dict(model));
    wk_plan_forward(plan, WK_TENSORS(x));
    wk_plan_to_string(plan);
}

TEST(running_out_of_memory_is_an_error)
{
    ck_assert_int_gt(fail_each_allocation(use_a_plan, image_model()), 100);
}

static void *try_each_use(void *plan)
{
    wk_plan_run(plan, NULL, NULL);
    ASSERT_ERROR(WK_ERROR_ARGUMENT, "another thread is using the plan");
    wk_plan_reset(plan);
    ASSERT_ERROR(WK_ERROR_ARGUMENT, "another thread is using the plan");
    wk_plan_refresh(plan, (wk_named_tensors){0});
    ASSERT_ERROR(WK_ERROR_ARGUMENT, "another thread is using the plan");
    return accumulate_one(wk_plan_replicate(plan), 1) == 0.5F ? plan : NULL;
}

static void let_another_thread_in(wk_status status, const char *message, void *plan)
{
    (void)status, (void)message;
    wk_set_error_handler(NULL, NULL);
    pthread_t thread;
    void *result;
    pthread_create(&thread, NULL, try_each_use, plan);
    pthread_join(thread, &result);
    ck_assert_ptr_nonnull(result);
}

/* The handler of an error in a kernel is called in the middle of the run. */
TEST(a_second_thread_in_a_plan_is_an_error)
{
    wk_plan *plan = accumulator();
    wk_set_error_handler(let_another_thread_in, plan);
    accumulate_one(plan, 3);
    ASSERT_ERROR(WK_ERROR_INDEX, "index 3 is out of range");
    ck_assert_float_eq(accumulate_one(plan, 1), 0.5F);
}

static wk_tensor *scale_by_host_value(wk_module *self, wk_tensor *x)
{
    wk_tensor *gain = wk_scalar(wk_item(wk_neg(wk_get_buffer(self, "gain"))));
    return wk_add(wk_mul(x, gain), wk_get_parameter(self, "bias"));
}

TEST(a_refresh_is_refused_once_a_value_that_was_read_has_changed)
{
    wk_module *net =
        wk_module_new("Net", 0, WK_OPTS(wk_module_opts, .forward = scale_by_host_value));
    wk_tensor *x = FLOATS(WK_DIMS(1), 1);
    wk_register_buffer(net, "gain", NULL, FLOATS(WK_DIMS(1), 2), true);
    wk_register_parameter(net, "bias", NULL, FLOATS(WK_DIMS(1), 0));
    wk_plan *plan = wk_plan_module(net, WK_TENSORS(x), NULL);
    wk_fill_(wk_detach(wk_get_parameter(net, "bias")), 10);
    wk_plan_refresh(plan, wk_state_dict(net));
    ASSERT_VALUES(run_on(plan, x), 8);
    wk_fill_(wk_get_buffer(net, "gain"), 5);
    wk_plan_refresh(plan, wk_state_dict(net));
    ASSERT_ERROR(WK_ERROR_TRACE, "\"gain\" has changed");
}

static double seconds_to_plan(int layer_count)
{
    wk_module **layers = wk_handle_new((size_t)layer_count * sizeof(wk_module *), NULL);
    for (int i = 0; i < layer_count; i++)
        layers[i] = wk_nn_linear(1, 1, NULL);
    wk_module *net = wk_nn_sequential((wk_modules){layers, layer_count});
    clock_t start = clock();
    wk_plan *plan = wk_plan_module(net, WK_TENSORS(FLOATS(WK_DIMS(1, 1), 1)), ONE_THREAD);
    wk_plan_refresh(plan, wk_state_dict(net));
    return (double)(clock() - start) / CLOCKS_PER_SEC;
}

/* A quadratic step would take 256 times as long. */
TEST(planning_is_linear_in_the_number_of_parameters)
{
    double few = seconds_to_plan(1000);
    ck_assert_double_lt(seconds_to_plan(16000), 64 * few);
}
