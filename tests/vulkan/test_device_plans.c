/* Inference plans on a device, against the same plans on the CPU. */
#include <pthread.h>

#include "tests/support/failing_driver.h"
#include "tests/vulkan/on_device.h"

static const double tolerance = 2e-4;

static void assert_alike(wk_tensors actual, wk_tensors expected, const char *label)
{
    ck_assert_msg(wk_error() == WK_OK, "%s: %s", label, wk_error_message());
    ck_assert_int_eq(actual.count, expected.count);
    for (int64_t i = 0; i < actual.count; i++)
        assert_close(wk_to_device(actual.items[i], WK_CPU), expected.items[i], tolerance, label,
                     __FILE__, __LINE__);
}

/* One model's plan, made twice. */
typedef struct twins {
    wk_device device;
    wk_plan *there, *on_cpu;
} twins;

static twins plan_function(wk_device device, wk_function function, wk_tensor *weight,
                           wk_tensors examples, const wk_plan_opts *opts)
{
    wk_plan *there = wk_plan_function(function, weight ? wk_to_device(weight, device) : NULL,
                                      moved_to(device, examples), opts);
    twins plans = {device, there, wk_plan_function(function, weight, examples, opts)};
    ASSERT_OK();
    return plans;
}

static twins plan_module(wk_device device, wk_module *module, wk_tensors examples,
                         const wk_plan_opts *opts)
{
    wk_plan *there = wk_plan_module(clone_on(device, module), moved_to(device, examples), opts);
    twins plans = {device, there, wk_plan_module(module, examples, opts)};
    ASSERT_OK();
    return plans;
}

static void run_both(twins plans, wk_tensors inputs)
{
    wk_scope *scope = wk_scope_open();
    wk_tensors actual = wk_plan_forward(plans.there, moved_to(plans.device, inputs));
    assert_alike(actual, wk_plan_forward(plans.on_cpu, inputs), "a run");
    ck_assert_int_eq(wk_device_of(actual.items[0]), plans.device);
    wk_scope_close(scope);
}

static void assert_same_state(twins plans)
{
    wk_named_tensors actual = wk_plan_state(plans.there), expected = wk_plan_state(plans.on_cpu);
    ck_assert_int_gt(expected.count, 0);
    for (int64_t i = 0; i < expected.count; i++)
        assert_alike(WK_TENSORS(actual.items[i].tensor), WK_TENSORS(expected.items[i].tensor),
                     expected.items[i].name);
}

/* After two runs, another queues no kernels but the copies of its inputs and outputs. */
static void assert_is_replayed(twins plans, wk_tensors inputs)
{
    run_both(plans, inputs);
    run_both(plans, inputs);
    wk_scope *scope = wk_scope_open();
    wk_tensors moved = moved_to(plans.device, inputs);
    wk_device_usage before = wk_device_usage_of(plans.device);
    wk_tensors outputs = wk_plan_forward(plans.there, moved);
    wk_device_usage after = wk_device_usage_of(plans.device);
    assert_alike(outputs, wk_plan_forward(plans.on_cpu, inputs), "a replay");
    ck_assert_int_eq(after.kernels - before.kernels, inputs.count + outputs.count);
    ck_assert_int_eq(after.waits, before.waits);
    ck_assert_int_eq(after.allocations, before.allocations);
    wk_scope_close(scope);
}

/* ---- Every op ---- */

static void check_sample(const sample *row, wk_device device)
{
    bound_sample there = bind_sample(row, device), on_cpu = bind_sample(row, WK_CPU);
    wk_plan_opts options = *WK_OPTS(wk_plan_opts, .max_data_size = 48);
    for (int64_t count = there.inputs.count;; count = 1) { /* the others are weights */
        wk_tensors inputs = {there.inputs.items, count}, on_host = {on_cpu.inputs.items, count};
        wk_plan *plan = wk_plan_function(call_bound, &there, inputs, &options);
        wk_plan *reference = wk_plan_function(call_bound, &on_cpu, on_host, &options);
        wk_tensors expected[3];
        wk_seed(1);
        for (int run = 0; run < 3; run++)
            expected[run] = wk_plan_forward(reference, on_host);
        wk_seed(1);
        wk_tensors first = wk_plan_forward(plan, inputs), second = wk_plan_forward(plan, inputs);
        assert_alike(wk_plan_forward(plan, inputs), expected[2], row->name);
        assert_alike(second, expected[1], row->name);
        assert_alike(first, expected[0], row->name);
        if (count <= 1)
            return;
    }
}

TEST(every_sample_gives_what_it_gives_on_the_cpu_at_each_run)
{
    for_each_sample(check_sample);
}

/* ---- Modules ---- */

static wk_tensors images(int64_t count)
{
    return WK_TENSORS(wk_randn(WK_DIMS(count, 2, 6, 6), NULL));
}

TEST(a_plan_is_fused_and_replayed_and_recorded_again_at_another_size)
{
    twins plans = plan_module(open_test_device(), small_cnn(), images(2),
                              WK_OPTS(wk_plan_opts, .inputs = "x[batch=1..8, _, _, _]"));
    const char *steps = wk_plan_to_string(plans.there);
    ck_assert_msg(!strstr(steps, "batch_norm") && !strstr(steps, "relu"), "%s", steps);
    ck_assert_ptr_nonnull(strstr(steps, "fused_linear"));
    const int64_t sizes[] = {2, 8, 1, 2};
    for (int i = 0; i < 4; i++)
        assert_is_replayed(plans, images(sizes[i]));
    wk_plan_forward(plans.there, images(9));
    ASSERT_ERROR(WK_ERROR_SHAPE, "1 to 8");
    assert_is_replayed(plans, images(2));
}

/* Other ops must get none of the memory that a replay writes to. */
TEST(replays_leave_other_tensors_alone)
{
    wk_device device = open_test_device();
    wk_tensors x = WK_TENSORS(wk_randn(WK_DIMS(2, 20000), NULL));
    twins plans = plan_module(device, wk_nn_softmax(1), x, NULL);
    run_both(plans, x);
    wk_tensor *others[24];
    for (int i = 0; i < 24; i++)
        others[i] = wk_ones(WK_DIMS(64 << i / 3), WK_OPTS(wk_tensor_opts, .device = device));
    wk_device_empty_cache(device);
    run_both(plans, x);
    for (int i = 0; i < 24; i++)
        ck_assert_double_eq(wk_item(sum_of(others[i])), 64 << i / 3);
}

TEST(the_callers_buffers_are_uploaded_and_downloaded)
{
    twins plans = plan_module(open_test_device(), small_cnn(), images(2),
                              WK_OPTS(wk_plan_opts, .inputs = "x[batch=1..8, _, _, _]"));
    for (int run = 0; run < 4; run++) {
        wk_tensors x = images(3);
        wk_tensor *y = wk_zeros(WK_DIMS(3, 6), NULL);
        wk_plan_set_size(plans.there, "batch", 3);
        wk_plan_run(plans.there, (const void *[]){wk_data(x.items[0])}, (void *[]){wk_data(y)});
        assert_alike(WK_TENSORS(y), wk_plan_forward(plans.on_cpu, x), "the buffer");
        assert_alike(wk_plan_forward(plans.there, x), WK_TENSORS(y), "a tensor on the CPU");
    }
    wk_plan_forward(plans.on_cpu, moved_to(plans.device, images(2)));
    ASSERT_ERROR(WK_ERROR_DEVICE, "and the plan on cpu; move it");
}

TEST(a_plan_is_a_snapshot_until_it_is_refreshed)
{
    wk_device device = open_test_device();
    wk_module *net = small_cnn(), *moved = clone_on(device, net);
    twins plans = {device, wk_plan_module(moved, moved_to(device, images(2)), NULL),
                   wk_plan_module(net, images(2), NULL)};
    wk_set_grad_enabled(false);
    wk_mul_(wk_get_parameter(moved, "0.weight"), wk_scalar(-2));
    assert_is_replayed(plans, images(2));
    wk_plan_refresh(plans.there, wk_state_dict(moved));
    wk_plan_refresh(plans.on_cpu, wk_state_dict(moved));
    assert_is_replayed(plans, images(2));
    wk_tensors x = images(2);
    assert_alike(wk_forward_multi(moved, moved_to(device, x)), wk_plan_forward(plans.on_cpu, x),
                 "the new weights");
}

static void *run_replicas(void *context)
{
    const twins *shared = context;
    wk_scope *scope = wk_scope_open();
    twins own = {shared->device, wk_plan_replicate(shared->there),
                 wk_plan_replicate(shared->on_cpu)};
    for (int run = 0; run < 12; run++)
        run_both(own, images(1 + run / 4));
    wk_scope_close(scope);
    return NULL;
}

TEST(replicas_run_on_several_threads)
{
    twins plans = plan_module(open_test_device(), small_cnn(), images(2),
                              WK_OPTS(wk_plan_opts, .inputs = "x[batch=1..8, _, _, _]"));
    pthread_t threads[3];
    for (int i = 0; i < 3; i++)
        ck_assert_int_eq(pthread_create(&threads[i], NULL, run_replicas, &plans), 0);
    for (int i = 0; i < 3; i++)
        pthread_join(threads[i], NULL);
}

TEST(a_profile_counts_each_step_of_each_run)
{
    twins plans = plan_module(open_test_device(), wk_nn_tanh(), images(1), NULL);
    run_both(plans, images(1));
    wk_tensors x = moved_to(plans.device, images(1));
    wk_profile *profile = wk_profile_start();
    wk_plan_forward(plans.there, x);
    wk_plan_forward(plans.there, x);
    wk_profile_stop(profile);
    ck_assert_str_eq(wk_profile_ops(profile).items[0].op, "tanh");
    ck_assert_int_eq(wk_profile_ops(profile).items[0].calls, 2);
}

LOOP_TEST(a_quantized_model_runs_without_integer_layers, 2)
{
    wk_module *net =
        wk_quantize(small_cnn(), images(8),
                    WK_OPTS(wk_quantize_opts, .format = _i ? WK_QUANTIZE_INT4 : WK_QUANTIZE_INT8));
    wk_device device = open_test_device();
    wk_tensors x = images(2);
    wk_plan *plan = wk_plan_module(clone_on(device, net), moved_to(device, x), NULL);
    ASSERT_OK();
    ck_assert_ptr_null(strstr(wk_plan_to_string(plan), "integer"));
    ASSERT_CLOSE(wk_to_device(wk_tensor_at(wk_plan_forward(plan, x), 0), WK_CPU),
                 wk_forward(net, x.items[0]), 0.02);
}

/* ---- Values that decide ---- */

static wk_tensors positive_elements(wk_tensors inputs, void *weight)
{
    wk_tensor *x = wk_mul(inputs.items[0], weight);
    return WK_TENSORS(wk_exp(wk_masked_select(x, wk_gt(x, wk_scalar(0)))));
}

static wk_tensors follow_plain_size(wk_tensors inputs, void *weight)
{
    int64_t rows = wk_size(inputs.items[0], 0);
    wk_tensor *first = wk_narrow(inputs.items[0], 0, 0, rows * rows % 3 % rows + 1);
    return WK_TENSORS(wk_leaky_relu(wk_mul(first, weight), 1.0 / (double)rows));
}

TEST(values_decide_branches_trips_and_sizes)
{
    wk_device device = open_test_device();
    const wk_function functions[] = {branch_and_loop, positive_elements, scan_rows,
                                     follow_plain_size};
    for (int i = 0; i < 4; i++) {
        twins plans = plan_function(device, functions[i], FLOATS(WK_DIMS(3), 0.5, 1.5, 2),
                                    WK_TENSORS(wk_rand(WK_DIMS(4, 3), NULL)),
                                    WK_OPTS(wk_plan_opts, .inputs = "x[rows=2..6, _]"));
        wk_seed(2);
        for (int run = 0; run < 9; run++)
            run_both(plans, WK_TENSORS(wk_randn(WK_DIMS(4 + run / 3, 3), NULL)));
        if (i >= 2)
            assert_is_replayed(plans, WK_TENSORS(wk_randn(WK_DIMS(3, 3), NULL)));
    }
}

static wk_tensors shuffle_on_cpu(wk_tensors inputs, void *weight)
{
    wk_tensor *x = wk_mul(inputs.items[0], weight);
    wk_tensor *order = wk_randperm(3, WK_OPTS(wk_tensor_opts, .device = wk_device_of(x)));
    return WK_TENSORS(wk_tanh(wk_index_select(x, 1, order)));
}

TEST(a_step_that_falls_back_does_so_at_each_run)
{
    wk_device device = open_test_device();
    wk_device_allow_fallback(device, true);
    wk_tensors x = WK_TENSORS(wk_rand(WK_DIMS(2, 3), NULL));
    twins plans = plan_function(device, shuffle_on_cpu, FLOATS(WK_DIMS(3), 1, 2, 3), x, NULL);
    for (int run = 0; run < 5; run++) {
        int64_t fallbacks = wk_device_usage_of(device).fallbacks;
        wk_seed((uint64_t)run);
        wk_tensors actual = wk_plan_forward(plans.there, x);
        ck_assert_int_gt(wk_device_usage_of(device).fallbacks, fallbacks);
        wk_seed((uint64_t)run);
        assert_alike(actual, wk_plan_forward(plans.on_cpu, x), "a run");
    }
    wk_device_allow_fallback(device, false);
    wk_plan_forward(plans.there, x);
    ASSERT_ERROR(WK_ERROR_UNSUPPORTED, "allow the fallback");
}

/* ---- State ---- */

/* (token, place, total, cache[, history]): a state in two halves, one that is written in place, and
 * one that grows. The last step can fail too, once all of them have been written. */
static wk_tensors remember(wk_tensors inputs, void *table)
{
    wk_tensor *token = inputs.items[0], *place = inputs.items[1];
    wk_tensor *row = wk_index_select(table, 0, wk_remainder(token, wk_scalar_int(4)));
    wk_tensor *total = wk_add(wk_mul(inputs.items[2], wk_scalar(0.5)), row);
    wk_tensor *cache = wk_index_copy_(inputs.items[3], 0, place, total);
    wk_tensor *history = inputs.count > 4 ? wk_cat(WK_TENSORS(inputs.items[4], row), 0) : cache;
    wk_tensor *y = wk_add(wk_index_select(table, 0, token), sum_of(history));
    return inputs.count > 4 ? WK_TENSORS(y, total, cache, history) : WK_TENSORS(y, total, cache);
}

static wk_tensors token_at(int64_t token, int64_t place)
{
    return WK_TENSORS(INTEGERS(WK_DIMS(1), token), INTEGERS(WK_DIMS(1), place));
}

static twins plan_memory(bool grows)
{
    wk_tensors first = token_at(0, 0);
    wk_tensors examples = WK_TENSORS(first.items[0], first.items[1], wk_ones(WK_DIMS(1, 3), NULL),
                                     wk_ones(WK_DIMS(5, 3), NULL), wk_ones(WK_DIMS(1, 3), NULL));
    examples.count -= !grows;
    return plan_function(
        open_test_device(), remember, wk_randn(WK_DIMS(4, 3), NULL), examples,
        WK_OPTS(wk_plan_opts, .state_count = 2 + grows,
                .inputs = grows ? "token, place, total, cache, history[past=1..12, _]" : NULL));
}

LOOP_TEST(state_moves_on_and_can_be_set_and_reset, 2)
{
    twins plans = plan_memory(_i);
    for (int run = 0; run < 4; run++)
        run_both(plans, token_at(run, run));
    wk_named_tensors saved = wk_plan_state(plans.on_cpu);
    wk_plan_reset(plans.there);
    wk_plan_reset(plans.on_cpu);
    run_both(plans, token_at(1, 2));
    assert_same_state(plans);
    wk_plan_set_state(plans.there, saved);
    wk_plan_set_state(plans.on_cpu, saved);
    wk_plan_refresh(plans.there, (wk_named_tensors){0});
    run_both(plans, token_at(3, 1));
    if (_i == 0)
        assert_is_replayed(plans, token_at(2, 4));
    assert_same_state(plans);
}

static wk_tensors write_at_place(wk_tensors inputs, void *unused)
{
    (void)unused;
    wk_tensor *cache = inputs.items[2];
    wk_copy_(wk_narrow_dynamic(cache, 0, inputs.items[0], wk_scalar_int(1)), inputs.items[1]);
    return WK_TENSORS(sum_of(cache), cache);
}

/* The place is read for the undoing too, and what is left of earlier uploads must not pass for it.
 */
TEST(a_write_to_the_state_takes_its_place_from_a_value)
{
    wk_tensors examples =
        WK_TENSORS(INTEGERS(WK_NO_DIMS, 0), FLOATS(WK_DIMS(1), 1), wk_zeros(WK_DIMS(5), NULL));
    twins plans = plan_function(open_test_device(), write_at_place, NULL, examples,
                                WK_OPTS(wk_plan_opts, .state_count = 1, .max_data_size = 5));
    for (int upload = 0; upload < 5; upload++)
        wk_to_device(wk_full(WK_DIMS(1 << 20), 1, NULL), plans.device);
    for (int run = 0; run < 5; run++)
        run_both(plans, WK_TENSORS(INTEGERS(WK_NO_DIMS, run), FLOATS(WK_DIMS(1), run + 1)));
    assert_same_state(plans);
}

static void run_on_buffers(wk_plan *plan, int64_t token, int64_t place)
{
    float y[3];
    wk_plan_run(plan, (const void *[]){&token, &place}, (void *[]){y});
}

LOOP_TEST(a_run_that_fails_leaves_the_state_as_it_was, 2)
{
    twins plans = plan_memory(_i);
    for (int run = 0; run < 4; run++) {
        run_both(plans, token_at(run, run));
        int64_t token = run % 2 ? 1 : 7, place = run % 2 ? 7 : 1;
        run_on_buffers(plans.there, token, place);
        ASSERT_ERROR(WK_ERROR_INDEX, "7");
        assert_same_state(plans);

        /* Until the error is heard of, good runs change nothing either. */
        wk_tensors bad = moved_to(plans.device, token_at(token, place));
        wk_tensors good = moved_to(plans.device, token_at(2, 3));
        wk_plan_forward(plans.there, bad);
        wk_plan_forward(plans.there, good);
        wk_device_wait(plans.device);
        ASSERT_ERROR(WK_ERROR_INDEX, "7");
        if (run < 2)
            assert_same_state(plans);
    }
    run_both(plans, token_at(0, 0));
    assert_same_state(plans);
}

TEST(a_cache_grows_without_waiting_until_it_is_full)
{
    twins plans = plan_memory(true);
    wk_tensors token = token_at(1, 1), moved = moved_to(plans.device, token);
    int64_t waits = wk_device_usage_of(plans.device).waits;
    for (int run = 0; run < 11; run++) {
        wk_plan_forward(plans.there, moved);
        wk_plan_forward(plans.on_cpu, token);
    }
    ck_assert_int_eq(wk_device_usage_of(plans.device).waits, waits);
    wk_plan_forward(plans.there, token_at(2, 2));
    ASSERT_ERROR(WK_ERROR_SHAPE, "is full");
    assert_same_state(plans);
}

TEST(a_stream_gives_what_it_gives_on_the_cpu)
{
    wk_module *first =
        wk_nn_conv1d(2, 3, WK_DIMS(3), WK_OPTS(wk_conv_opts, .dilation = WK_DIMS(2)));
    wk_module *net = wk_nn_sequential(WK_MODULES(wk_nn_zero_pad1d(WK_DIMS(4, 0)), first,
                                                 wk_nn_tanh(), wk_nn_zero_pad1d(WK_DIMS(1, 0)),
                                                 wk_nn_conv1d(3, 1, WK_DIMS(2), NULL)));
    twins plans =
        plan_module(open_test_device(), net, WK_TENSORS(wk_randn(WK_DIMS(1, 2, 4), NULL)),
                    WK_OPTS(wk_plan_opts, .inputs = "x[_, _, time=1..8]", .stream_axis = "time"));
    for (int run = 0; run < 12; run++)
        run_both(plans, WK_TENSORS(wk_randn(WK_DIMS(1, 2, 1 + run / 4 * 3), NULL)));
    assert_is_replayed(plans, WK_TENSORS(wk_randn(WK_DIMS(1, 2, 5), NULL)));
}

/* ---- Memory ---- */

static void plan_and_run(void *context)
{
    wk_device device = *(const wk_device *)context;
    wk_scope *scope = wk_scope_open();
    wk_tensors x = WK_TENSORS(wk_ones(WK_DIMS(2, 3), WK_OPTS(wk_tensor_opts, .device = device)));
    wk_plan *plan = wk_plan_function(doubled, NULL, x, NULL);
    wk_plan_forward(plan, x);
    wk_plan_forward(plan, x);
    wk_scope_close(scope);
    wk_device_empty_cache(device);
}

TEST(a_full_host_or_device_is_an_error_that_leaks_nothing)
{
    wk_device device = open_test_device();
    plan_and_run(&device);
    ck_assert_int_gt(fail_each_allocation(plan_and_run, &device), 0);
    wk_tensors x = moved_to(device, images(1));
    wk_device_limit_memory(device, 1 << 20);
    wk_plan_module(wk_nn_tanh(), x, WK_OPTS(wk_plan_opts, .inputs = "x[n=1..100000, _, _, _]"));
    ASSERT_ERROR(WK_ERROR_MEMORY, "is full");
}

TEST(a_run_that_the_driver_cannot_record_leaves_the_state_as_it_was)
{
    twins plans = plan_memory(false);
    wk_tensors token = token_at(1, 2), moved = moved_to(plans.device, token);
    int failures = 0;
    for (int call = 1; call <= 16; call++) {
        wk_plan_refresh(plans.there, (wk_named_tensors){0}); /* which drops its recordings */
        wk_device_empty_cache(plans.device);
        driver_flaws.calls_until_failure = call;
        wk_plan_forward(plans.there, moved);
        driver_flaws.calls_until_failure = 0;
        bool has_failed = wk_error() != WK_OK;
        failures += has_failed;
        if (has_failed)
            ASSERT_ERROR(WK_ERROR_MEMORY, "full");
        else
            wk_plan_forward(plans.on_cpu, token);
        assert_same_state(plans);
    }
    ck_assert_int_gt(failures, 2);
    assert_is_replayed(plans, token);
}

static wk_tensors accumulate(wk_tensors inputs, void *table)
{
    wk_tensor *total = wk_add(inputs.items[2], wk_narrow(table, 0, 0, 1));
    wk_tensor *cache = wk_index_add_(inputs.items[3], 0, inputs.items[1], total);
    return WK_TENSORS(wk_index_select(cache, 0, inputs.items[0]), total, cache);
}

TEST(state_is_kept_where_its_steps_fall_back)
{
    driver_flaws.lacks_float64 = true;
    wk_device device = open_test_device();
    wk_device_allow_fallback(device, true);
    wk_tensor_opts wide = *WK_OPTS(wk_tensor_opts, .dtype = WK_FLOAT64);
    wk_tensors first = token_at(0, 0);
    wk_tensors examples = WK_TENSORS(first.items[0], first.items[1], wk_ones(WK_DIMS(1, 3), &wide),
                                     wk_ones(WK_DIMS(5, 3), &wide));
    twins plans = plan_function(device, accumulate, wk_randn(WK_DIMS(4, 3), &wide), examples,
                                WK_OPTS(wk_plan_opts, .state_count = 2));
    for (int run = 0; run < 3; run++) {
        run_both(plans, token_at(run, run));
        wk_plan_forward(plans.there, token_at(7, 1));
        wk_device_wait(device);
        ASSERT_ERROR(WK_ERROR_INDEX, "7");
        assert_same_state(plans);
    }
}
