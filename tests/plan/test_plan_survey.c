/* Bounds that are too wide to try every size: a plan must still take each size within them. */
#include "tests/support/test.h"

#define PLAN_OPTS(...) WK_OPTS(wk_plan_opts, .num_threads = 1, __VA_ARGS__)

static void check_like_function(wk_plan *plan, wk_function function, void *user, wk_tensors inputs,
                                double tolerance)
{
    wk_scope *scope = wk_scope_open();
    wk_tensors actual = wk_plan_forward(plan, inputs), expected = function(inputs, user);
    ASSERT_OK();
    for (int64_t i = 0; i < expected.count; i++)
        ASSERT_CLOSE(actual.items[i], expected.items[i], tolerance);
    wk_scope_close(scope);
}

static wk_tensor *number(int64_t value)
{
    return wk_scalar_int(value);
}

static wk_tensor *tail_of(wk_tensor *x, wk_tensor *start)
{
    return wk_slice_dynamic(x, 0, start, number(WK_END), number(1));
}

static wk_tensor *head_of(wk_tensor *x, wk_tensor *length)
{
    return wk_narrow_dynamic(x, 0, number(0), length);
}

/* What is left after whole frames, and the zeros that would fill the last frame of 7 hops. */
static wk_tensors take_rests(wk_tensors inputs, void *frame)
{
    wk_tensor *x = inputs.items[0], *size = wk_size_of(x, 0), *hop = number(*(int *)frame);
    wk_tensor *hops = wk_floor_divide(size, hop);
    wk_tensor *missing = wk_remainder(wk_neg(hops), number(7));
    return WK_TENSORS(wk_neg(tail_of(x, wk_mul(hops, hop))),
                      wk_ones_dynamic(WK_SIZES(missing), NULL));
}

LOOP_TEST(a_remainder_has_room_for_its_largest, 2)
{
    int frame = _i ? 4096 : 160;
    wk_plan *plan = wk_plan_function(take_rests, &frame, WK_TENSORS(wk_ones(WK_DIMS(1), NULL)),
                                     PLAN_OPTS(.inputs = "x[n=1..480050]"));
    for (int hops = 1; hops <= 7; hops++)
        check_like_function(plan, take_rests, &frame,
                            WK_TENSORS(wk_randn(WK_DIMS(hops * frame - 1), NULL)), 0);
}

/* (x, k): both products are largest where k is neither small nor large. */
static wk_tensors multiply_parts(wk_tensors inputs, void *user)
{
    (void)user;
    wk_tensor *x = inputs.items[0], *k = inputs.items[1];
    wk_tensor *head = head_of(x, k), *tail = tail_of(x, k);
    return WK_TENSORS(wk_outer(head, tail), wk_outer(head, tail_of(tail, k)));
}

TEST(a_size_may_be_largest_in_the_middle)
{
    wk_tensor *x = wk_randn(WK_DIMS(301), NULL);
    wk_plan *plan = wk_plan_function(multiply_parts, NULL, WK_TENSORS(x, INTEGERS(WK_NO_DIMS, 1)),
                                     PLAN_OPTS(.max_data_size = 0));
    const int places[] = {75, 76, 150, 151, 301};
    for (int i = 0; i < 5; i++)
        check_like_function(plan, multiply_parts, NULL,
                            WK_TENSORS(x, INTEGERS(WK_NO_DIMS, places[i])), 0);
}

/* (a, b, c, mask), where the mask is as long as the others together. */
static wk_tensors mask_pairs(wk_tensors inputs, void *user)
{
    (void)user;
    wk_tensor *const *in = inputs.items;
    wk_tensor *all = wk_mul(wk_cat(WK_TENSORS(in[0], in[1], in[2]), 0), in[3]);
    return WK_TENSORS(all, wk_outer(in[0], in[1]), wk_outer(in[1], in[2]), wk_outer(in[0], in[2]));
}

static wk_tensors masked_inputs(int64_t a, int64_t b, int64_t c)
{
    return WK_TENSORS(wk_ones(WK_DIMS(a), NULL), wk_ones(WK_DIMS(b), NULL),
                      wk_ones(WK_DIMS(c), NULL), wk_randn(WK_DIMS(a + b + c), NULL));
}

TEST(axes_may_share_a_bound)
{
    wk_plan *plan = wk_plan_function(
        mask_pairs, NULL, masked_inputs(2, 2, 2),
        PLAN_OPTS(.inputs = "a[p=0..200], b[q=0..200], c[r=0..200], mask[total=2..201]"));
    const int64_t sizes[][3] = {{200, 1, 0},   {0, 1, 200},   {100, 101, 0},
                                {0, 100, 101}, {101, 0, 100}, {67, 67, 67}};
    for (int i = 0; i < 6; i++)
        check_like_function(plan, mask_pairs, NULL,
                            masked_inputs(sizes[i][0], sizes[i][1], sizes[i][2]), 0);
}

static wk_tensors cut_window(wk_tensors inputs, void *user)
{
    (void)user;
    wk_tensor *const *in = inputs.items;
    wk_tensor *rows = wk_narrow_dynamic(in[0], 0, in[1], in[2]);
    return WK_TENSORS(wk_sum(wk_exp(wk_narrow_dynamic(rows, 1, in[3], in[4])), WK_NO_DIMS, false));
}

static wk_tensors sum_all(wk_tensors inputs, void *user)
{
    (void)user;
    return WK_TENSORS(wk_sum(inputs.items[0], WK_NO_DIMS, false));
}

static wk_tensors cut_if_asked(wk_tensors inputs, void *user)
{
    return wk_cond(wk_gt(inputs.items[2], number(0)), cut_window, sum_all, user, inputs);
}

static wk_tensors window_inputs(wk_tensor *x, int top, int height, int left, int width)
{
    return WK_TENSORS(x, INTEGERS(WK_NO_DIMS, top), INTEGERS(WK_NO_DIMS, height),
                      INTEGERS(WK_NO_DIMS, left), INTEGERS(WK_NO_DIMS, width));
}

/* The example's window is neither at a corner nor, the last time, cut at all. */
LOOP_TEST(a_window_from_the_data_may_be_all_of_its_image, 3)
{
    wk_function function = _i ? cut_if_asked : cut_window;
    wk_tensor *x = wk_randn(WK_DIMS(40, 50), NULL);
    wk_plan *plan = wk_plan_function(function, NULL, window_inputs(x, 30, _i == 2 ? 0 : 2, 45, 3),
                                     PLAN_OPTS(.max_data_size = 0));
    check_like_function(plan, function, NULL, window_inputs(x, 0, 40, 0, 50), 1e-5);
    check_like_function(plan, function, NULL, window_inputs(x, 39, 1, 1, 49), 1e-5);
}

/* As rotary embeddings do, it keeps a table and makes that again for a longer input. */
static wk_tensors add_cached_table(wk_tensors inputs, void *slot)
{
    wk_tensor *x = inputs.items[0], **table = slot;
    int64_t length = wk_size(x, 0);
    if (!*table || wk_size(*table, 0) < length)
        wk_set(table, wk_sin(wk_to(wk_arange(0, (double)length, 1, NULL), WK_FLOAT32)));
    return WK_TENSORS(wk_add(x, wk_narrow(*table, 0, 0, length)));
}

LOOP_TEST(a_table_that_is_cached_by_length_must_cover_the_bound, 3)
{
    wk_tensor *table = NULL;
    if (_i > 0)
        add_cached_table(WK_TENSORS(wk_ones(WK_DIMS(_i == 1 ? 8 : 20), NULL)), &table);
    wk_plan *plan =
        wk_plan_function(add_cached_table, &table, WK_TENSORS(wk_ones(WK_DIMS(4), NULL)),
                         PLAN_OPTS(.inputs = "x[n=1..20]"));
    if (_i < 2)
        ASSERT_ERROR(WK_ERROR_TRACE, "for the example and [");
    for (int n = 1; _i == 2 && n <= 20; n++)
        check_like_function(plan, add_cached_table, &table, WK_TENSORS(wk_randn(WK_DIMS(n), NULL)),
                            1e-6);
    wk_release(table);
}

static wk_tensors call_module(wk_tensors inputs, void *module)
{
    return wk_forward_multi(module, inputs);
}

static wk_module *image_model(void)
{
    wk_module *model = wk_nn_sequential(WK_MODULES(
        wk_nn_conv2d(3, 32, WK_DIMS(3), WK_OPTS(wk_conv_opts, .padding = WK_DIMS(1))), wk_nn_relu(),
        wk_nn_conv2d(
            32, 32, WK_DIMS(3),
            WK_OPTS(wk_conv_opts, .padding = WK_DIMS(1), .groups = 32, .stride = WK_DIMS(2))),
        wk_nn_relu(),
        wk_nn_conv2d(32, 32, WK_DIMS(3), WK_OPTS(wk_conv_opts, .padding = WK_DIMS(1))),
        wk_nn_relu(), wk_nn_adaptive_avg_pool2d(WK_DIMS(1)), wk_nn_flatten(1, -1),
        wk_nn_linear(32, 40, NULL)));
    wk_eval(model);
    return model;
}

/* Their kernels choose methods, and so scratch memory, by the sizes. */
LOOP_TEST(narrow_dtypes_take_any_sizes, 6)
{
    const char *axes = "image[batch=1..9, 3, height=1..40, width=1..90]";
    wk_dtype dtype = _i == 0 ? WK_FLOAT16 : _i == 1 ? WK_BFLOAT16 : WK_FLOAT32;
    const wk_tensor_opts *typed = WK_OPTS(wk_tensor_opts, .dtype = dtype);
    wk_module *model = image_model();
    wk_module_to(model, dtype);
    wk_module_set_signature(model, "image[batch, 3, height, width]", NULL);
    if (_i >= 2)
        model = wk_quantize(model, WK_TENSORS(wk_randn(WK_DIMS(8, 3, 9, 9), NULL)),
                            WK_OPTS(wk_quantize_opts, .format = _i - 2));
    wk_plan *plan =
        wk_plan_module(model, WK_TENSORS(wk_randn(WK_DIMS(1, 3, 8, 8), typed)),
                       WK_OPTS(wk_plan_opts, .num_threads = 1 + _i % 2, .inputs = axes));
    for (int64_t i = 0; i < 60; i++)
        check_like_function(
            plan, call_module, model,
            WK_TENSORS(wk_randn(WK_DIMS(1 + i % 9, 3, 1 + i * 29 % 40, 1 + i * 47 % 90), typed)),
            2e-2);
}
