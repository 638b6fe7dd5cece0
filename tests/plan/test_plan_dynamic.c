/* Plans whose sizes vary: with axes, with the data, and in branches and loops. */
#include <string.h>

#include "tests/support/test.h"

#define PLAN_OPTS(...) WK_OPTS(wk_plan_opts, .num_threads = 1, __VA_ARGS__)

static void check_like_function(wk_plan *plan, wk_function function, void *user, wk_tensors inputs)
{
    wk_tensors actual = wk_plan_forward(plan, inputs), expected = function(inputs, user);
    ASSERT_OK();
    ck_assert_int_eq(actual.count, expected.count);
    for (int64_t i = 0; i < expected.count; i++)
        ASSERT_CLOSE(actual.items[i], expected.items[i], 1e-4);
}

static wk_tensors call_module(wk_tensors inputs, void *module)
{
    return wk_forward_multi(module, inputs);
}

static wk_module *image_model(void)
{
    wk_module *model = wk_nn_sequential(WK_MODULES(
        wk_nn_conv2d(3, 16, WK_DIMS(3), NULL), wk_nn_batch_norm2d(16, NULL), wk_nn_relu(),
        wk_nn_conv2d(16, 16, WK_DIMS(3), NULL), wk_nn_adaptive_avg_pool2d(WK_DIMS(2)),
        wk_nn_flatten(1, -1), wk_nn_linear(64, 6, NULL), wk_nn_linear(6, 2, NULL)));
    wk_eval(model);
    return model;
}

static wk_tensors images(int64_t batch, int64_t height, int64_t width)
{
    return WK_TENSORS(wk_randn(WK_DIMS(batch, 3, height, width), NULL));
}

#define IMAGE_AXES "image[batch=0..5, 3, height=1..70, width=1..90]"

LOOP_TEST(one_plan_takes_images_of_any_size, 2)
{
    wk_module *model = image_model();
    wk_plan *plan =
        wk_plan_module(model, images(0, 8, 8),
                       WK_OPTS(wk_plan_opts, .num_threads = 1 + 2 * _i, .inputs = IMAGE_AXES));
    check_like_function(plan, call_module, model, images(5, 70, 90));
    for (int64_t i = 0; i < 25; i++)
        check_like_function(plan, call_module, model,
                            images(i % 6, 5 + i * 29 % 66, 5 + i * 47 % 86));
    wk_plan_forward(plan, images(1, 4, 9));
    ASSERT_ERROR(WK_ERROR_SHAPE, "conv (in \"3\")");
    wk_plan_forward(plan, images(6, 9, 9));
    ASSERT_ERROR(WK_ERROR_SHAPE, "\"batch\" is 6 in \"image\", but the plan was made for 0 to 5");
    wk_copy_state(model, image_model());
    wk_plan_refresh(plan, wk_state_dict(model));
    check_like_function(wk_plan_replicate(plan), call_module, model, images(2, 11, 30));
}

typedef struct resizing_job {
    wk_plan *plan;
    const void *input;
    int64_t calls;
} resizing_job;

static void run_at_another_size(void *context)
{
    resizing_job *job = context;
    float logits[5 * 2];
    job->calls++;
    wk_plan_set_size(job->plan, "batch", job->calls % 6);
    wk_plan_set_size(job->plan, "width", 5 + job->calls * 7 % 20);
    wk_plan_run(job->plan, &job->input, (void *[]){logits});
    ck_assert_int_eq(wk_plan_output_shape(job->plan, 0).items[0], job->calls % 6);
}

TEST(a_change_of_size_allocates_nothing)
{
    resizing_job job = {
        wk_plan_module(image_model(), images(1, 8, 8), PLAN_OPTS(.inputs = IMAGE_AXES)),
        .input = wk_data(images(5, 8, 30).items[0])};
    ck_assert_str_eq(wk_plan_inputs(job.plan).items[0].name, "image");
    ck_assert_uint_eq(wk_plan_inputs(job.plan).items[0].bytes, sizeof(float) * 5 * 3 * 70 * 90);
    ck_assert_uint_eq(wk_plan_outputs(job.plan).items[0].bytes, sizeof(float) * 5 * 2);
    wk_set_cache_limit(0);
    wk_empty_cache();
    ck_assert_int_eq(count_steady_allocations(run_at_another_size, &job), 0);
}

TEST(bad_axes_are_named)
{
    wk_module *model = image_model();
    wk_tensors example = images(2, 8, 8);
    wk_plan_module(model, example, PLAN_OPTS(.inputs = "image[batch, 3, _, _]"));
    ASSERT_ERROR(WK_ERROR_ARGUMENT, "the axis \"batch\" has no bound");
    wk_module_set_signature(model, "image[batch, 3, side=1..99, side]", "logits");
    wk_plan_module(model, example, PLAN_OPTS(.bounds = "bach=1..4"));
    ASSERT_ERROR(WK_ERROR_ARGUMENT, "inputs has the axis \"bach\"; they have \"batch\", \"side\"");
    wk_plan_module(model, example, PLAN_OPTS(.bounds = "batch"));
    ASSERT_ERROR(WK_ERROR_ARGUMENT, "needs a name and a range");
    wk_plan_module(model, example, PLAN_OPTS(.bounds = "batch=3..4"));
    ASSERT_ERROR(WK_ERROR_SHAPE, "is 2 in the example");

    wk_plan *plan = wk_plan_module(model, example, PLAN_OPTS(.bounds = "batch=2..8%2"));
    wk_plan_output_shape(plan, 0);
    ASSERT_ERROR(WK_ERROR_ARGUMENT, "has not run yet");
    wk_plan_set_size(plan, "side", 9);
    ASSERT_ERROR(WK_ERROR_ARGUMENT, "no dynamic axis \"side\"; it has \"batch\"");
    wk_plan_set_size(plan, "batch", 3);
    ASSERT_ERROR(WK_ERROR_SHAPE, "made for multiples of 2");
    wk_plan_forward(plan, images(4, 9, 9));
    ASSERT_ERROR(WK_ERROR_SHAPE, "the plan expects float32[4, 3, 8, 8]");
    plan = wk_plan_module(model, example, PLAN_OPTS(.bounds = "side=5..9"));
    wk_plan_forward(plan, images(2, 7, 9));
    ASSERT_ERROR(WK_ERROR_SHAPE, "\"side\" is 7 in \"image\", but 9");
}

/* The slice is contiguous, and needs no copy, only at the largest size. The padding is largest at
 * the smallest. */
static wk_tensors against_the_grain(wk_tensors inputs, void *table)
{
    wk_tensor *x = inputs.items[0], *length = wk_size_of(x, 0);
    wk_tensor *part =
        wk_narrow_dynamic(wk_add(table, wk_sum(x, WK_NO_DIMS, false)), 1, wk_scalar_int(0), length);
    wk_tensor *rest = wk_ones_dynamic(WK_SIZES(wk_sub(wk_scalar_int(3000), length), 7), NULL);
    return WK_TENSORS(wk_cumsum(wk_flatten(part, 0, -1), 0),
                      wk_sum(wk_exp(rest), WK_NO_DIMS, false));
}

TEST(the_largest_sizes_need_not_take_the_most_memory)
{
    wk_tensor *table = wk_rand(WK_DIMS(2, 3000), NULL);
    wk_plan *plan =
        wk_plan_function(against_the_grain, table, WK_TENSORS(wk_zeros(WK_DIMS(3000), NULL)),
                         PLAN_OPTS(.inputs = "x[n=1..3000]"));
    const int64_t lengths[] = {2999, 1, 1234, 3000, 2};
    for (int i = 0; i < 5; i++)
        check_like_function(plan, against_the_grain, table,
                            WK_TENSORS(wk_rand(WK_DIMS(lengths[i]), NULL)));
}

static wk_tensors read_plainly(wk_tensors inputs, void *user)
{
    (void)user;
    int64_t length = wk_size(inputs.items[0], 0);
    wk_tensor *head = wk_narrow(inputs.items[0], 0, 0, (int64_t)((double)length * 0.7));
    return WK_TENSORS(wk_div(head, wk_scalar((double)length)),
                      wk_arange((double)length, (double)length + 3, 1, NULL));
}

TEST(a_model_may_read_a_bounded_size_as_an_integer)
{
    wk_plan *plan = wk_plan_function(read_plainly, NULL, WK_TENSORS(wk_zeros(WK_DIMS(9), NULL)),
                                     PLAN_OPTS(.inputs = "x[n=1..40]"));
    for (int64_t length = 40; length > 0; length -= 3)
        check_like_function(plan, read_plainly, NULL, WK_TENSORS(wk_rand(WK_DIMS(length), NULL)));
}

static wk_tensors select_and_count(wk_tensors inputs, void *user)
{
    (void)user;
    wk_tensor *x = inputs.items[0], *chosen = wk_masked_select(x, wk_gt(x, wk_scalar(0)));
    return WK_TENSORS(wk_exp(chosen), wk_ones_dynamic(WK_SIZES(inputs.items[1], 2), NULL));
}

TEST(sizes_may_follow_the_data_up_to_a_bound)
{
    wk_tensors example = WK_TENSORS(wk_zeros(WK_DIMS(500), NULL), INTEGERS(WK_NO_DIMS, 2));
    wk_plan *plan =
        wk_plan_function(select_and_count, NULL, example, PLAN_OPTS(.max_data_size = 100));
    check_like_function(plan, select_and_count, NULL,
                        WK_TENSORS(wk_ones(WK_DIMS(500), NULL), INTEGERS(WK_NO_DIMS, 100)));
    check_like_function(plan, select_and_count, NULL,
                        WK_TENSORS(wk_randn(WK_DIMS(500), NULL), INTEGERS(WK_NO_DIMS, 0)));
    wk_plan_forward(plan, WK_TENSORS(example.items[0], INTEGERS(WK_NO_DIMS, 101)));
    ASSERT_ERROR(WK_ERROR_SHAPE, "raise max_data_size");
    check_like_function(plan, select_and_count, NULL, example);
}

/* ---- Control flow ---- */

static wk_tensors halve_length(wk_tensors inputs, void *user)
{
    (void)user;
    return WK_TENSORS(wk_avg_pool1d(inputs.items[0], WK_DIMS(2), NULL));
}

static wk_tensors repeat_thrice(wk_tensors inputs, void *user)
{
    (void)user;
    return WK_TENSORS(wk_repeat(wk_tanh(inputs.items[0]), WK_DIMS(1, 3)));
}

static wk_tensors branch_twice(wk_tensors inputs, void *user)
{
    wk_tensor *x = inputs.items[0];
    wk_tensors first = wk_cond(wk_gt(wk_size_of(x, 1), wk_scalar_int(50)), halve_length,
                               repeat_thrice, user, inputs);
    wk_tensor *is_positive = wk_gt(wk_sum(x, WK_NO_DIMS, false), wk_scalar(0));
    return WK_TENSORS(
        wk_neg(wk_tensor_at(wk_cond(is_positive, halve_length, repeat_thrice, user, first), 0)));
}

TEST(branches_follow_sizes_and_data)
{
    wk_plan *plan = wk_plan_function(branch_twice, NULL, WK_TENSORS(wk_ones(WK_DIMS(2, 9), NULL)),
                                     PLAN_OPTS(.inputs = "x[2, n=1..4000]"));
    const int64_t lengths[] = {1, 50, 51, 4000, 777};
    for (int i = 0; i < 10; i++)
        check_like_function(
            plan, branch_twice, NULL,
            WK_TENSORS(wk_add(wk_rand(WK_DIMS(2, lengths[i / 2]), NULL), wk_scalar(-(i % 2)))));
}

/* (tokens, a, b): appends to the tokens, and swaps the others, until the last token is large. */
static wk_tensor *is_small(wk_tensors state, void *user)
{
    (void)user;
    return wk_lt(wk_select(state.items[0], 0, -1), wk_scalar(10));
}

static wk_tensors append_token(wk_tensors state, void *layer)
{
    wk_tensor *tokens = state.items[0];
    wk_tensor *next = wk_add(wk_narrow(tokens, 0, -1, 1), wk_scalar(1));
    wk_tensor *mixed = wk_add(wk_forward(layer, state.items[1]),
                              wk_mean(wk_outer(tokens, tokens), WK_NO_DIMS, false));
    return WK_TENSORS(wk_cat(WK_TENSORS(tokens, next), 0), wk_t(state.items[2]), wk_tanh(mixed));
}

typedef struct generator {
    wk_module *layer;
    int64_t max_trips;
} generator;

static wk_tensors generate(wk_tensors inputs, void *user)
{
    const generator *self = user;
    return wk_while(is_small, append_token, self->layer, inputs,
                    WK_OPTS(wk_while_opts, .max_trips = self->max_trips));
}

static wk_tensors prompt(double start)
{
    return WK_TENSORS(FLOATS(WK_DIMS(1), start), wk_randn(WK_DIMS(6, 6), NULL),
                      wk_randn(WK_DIMS(6, 6), NULL));
}

TEST(a_loop_runs_as_long_as_the_data_says)
{
    generator model = {wk_nn_linear(6, 6, NULL), 200};
    wk_plan *plan = wk_plan_function(generate, &model, prompt(8), PLAN_OPTS(.state_count = 0));
    const double starts[] = {10, 9, -190, 0};
    for (int i = 0; i < 4; i++)
        check_like_function(plan, generate, &model, prompt(starts[i]));
    wk_plan_forward(plan, prompt(-191));
    ASSERT_ERROR(WK_ERROR_ARGUMENT, "wk_while ends within max_trips");

    model.max_trips = 1000000;
    wk_plan_function(generate, &model, prompt(8), NULL);
    ASSERT_ERROR(WK_ERROR_TRACE, "from loop, which has no bound");
    plan = wk_plan_function(generate, &model, prompt(8), PLAN_OPTS(.max_data_size = 30));
    check_like_function(plan, generate, &model, prompt(-20));
}

static wk_tensors start_from_zero(wk_tensors inputs, void *model)
{
    return generate(WK_TENSORS(FLOATS(WK_DIMS(1), 0), inputs.items[1], inputs.items[2]), model);
}

static wk_tensor *is_far(wk_tensors state, void *user)
{
    (void)user;
    return wk_gt(wk_abs(state.items[0]), wk_scalar(0.01));
}

static wk_tensors scale_by_input(wk_tensors state, void *factor)
{
    return WK_TENSORS(wk_mul(state.items[0], factor), wk_add(state.items[1], wk_scalar_int(1)));
}

static wk_tensors count_to_zero(wk_tensors inputs, void *user)
{
    (void)user;
    return wk_while(is_far, scale_by_input, inputs.items[0],
                    WK_TENSORS(FLOATS(WK_NO_DIMS, 1), INTEGERS(WK_NO_DIMS, 0)), NULL);
}

TEST(a_loop_is_unrolled_until_the_inputs_have_a_say)
{
    generator model = {wk_nn_linear(6, 6, NULL), 1000000};
    wk_plan *plan = wk_plan_function(start_from_zero, &model, prompt(0), NULL);
    ck_assert_ptr_null(strstr(wk_plan_to_string(plan), "loop"));
    check_like_function(plan, start_from_zero, &model, prompt(0));
    plan = wk_plan_function(count_to_zero, NULL, WK_TENSORS(FLOATS(WK_NO_DIMS, 0.5)), NULL);
    ASSERT_VALUES(wk_tensor_at(wk_plan_forward(plan, WK_TENSORS(FLOATS(WK_NO_DIMS, 0.9))), 1), 44);
    ASSERT_VALUES(wk_tensor_at(wk_plan_forward(plan, WK_TENSORS(FLOATS(WK_NO_DIMS, 0))), 1), 1);
}

static wk_tensors smooth(wk_tensors inputs, void *scale)
{
    wk_tensor *average = wk_lerp(inputs.items[0], wk_mul(inputs.items[1], scale), wk_scalar(0.3));
    return WK_TENSORS(average, wk_sin(average), inputs.items[0]);
}

static wk_tensors smooth_rows(wk_tensors inputs, void *scale)
{
    wk_tensors row = wk_scan(smooth, scale, WK_TENSORS(wk_mean(inputs.items[0], WK_NO_DIMS, false)),
                             WK_TENSORS(inputs.items[1]), WK_OPTS(wk_scan_opts, .reverse = true));
    return WK_TENSORS(wk_add(inputs.items[0], wk_tensor_at(row, 0)),
                      wk_add(wk_tensor_at(row, 1), wk_tensor_at(row, 2)));
}

static wk_tensors smooth_image(wk_tensors inputs, void *user)
{
    (void)user;
    wk_tensor *scale = wk_cos(wk_sum(inputs.items[0], WK_NO_DIMS, false));
    return wk_scan(smooth_rows, scale, WK_TENSORS(wk_ones(WK_DIMS(3), NULL)), inputs,
                   WK_OPTS(wk_scan_opts, .dim = 1));
}

TEST(scans_nest_over_dynamic_lengths)
{
    wk_plan *plan = wk_plan_function(smooth_image, NULL, WK_TENSORS(wk_ones(WK_DIMS(2, 3), NULL)),
                                     PLAN_OPTS(.inputs = "x[rows=0..300, columns=0..200]"));
    const int64_t sizes[][2] = {{300, 2}, {3, 200}, {0, 4}, {4, 0}, {1, 1}, {17, 23}};
    for (int i = 0; i < 6; i++)
        check_like_function(plan, smooth_image, NULL,
                            WK_TENSORS(wk_randn(WK_DIMS(sizes[i][0], sizes[i][1]), NULL)));
}

static void use_a_dynamic_plan(void *user)
{
    (void)user;
    wk_tensors x = WK_TENSORS(wk_ones(WK_DIMS(2, 3), NULL));
    wk_plan_forward(wk_plan_function(smooth_image, NULL, x, PLAN_OPTS(.inputs = "x[2, n=2..3]")),
                    x);
    wk_plan_forward(wk_plan_function(branch_twice, NULL, x, PLAN_OPTS(.state_count = 0)), x);
}

TEST(running_out_of_memory_in_a_survey_is_an_error)
{
    ck_assert_int_gt(fail_each_allocation(use_a_dynamic_plan, NULL), 100);
}
