/* Control flow called eagerly. tests/onnx_export/test_export_control.py judges its files. */
#include "tests/support/test.h"

static wk_tensor *total(wk_tensor *x)
{
    return wk_sum(x, WK_NO_DIMS, false);
}

static wk_tensors times_weight(wk_tensors inputs, void *weight)
{
    return WK_TENSORS(wk_mul(inputs.items[0], weight));
}

static wk_tensors unchanged(wk_tensors inputs, void *user)
{
    (void)user;
    return inputs;
}

TEST(a_branch_runs_one_way_and_gives_a_tensor_of_its_own)
{
    wk_tensor *x = FLOATS(WK_DIMS(2), 1, 2),
              *weight = wk_requires_grad_(FLOATS(WK_NO_DIMS, 3), true);
    wk_tensor *y = wk_tensor_at(
        wk_cond(wk_gt(total(x), wk_scalar(0)), times_weight, unchanged, weight, WK_TENSORS(x)), 0);
    ASSERT_VALUES(y, 3, 6);
    wk_backward(total(y));
    ASSERT_VALUES(wk_grad(weight), 3);

    y = wk_tensor_at(
        wk_cond(wk_lt(total(x), wk_scalar(0)), times_weight, unchanged, weight, WK_TENSORS(x)), 0);
    ASSERT_VALUES(wk_mul_(y, wk_scalar(5)), 5, 10);
    ASSERT_VALUES(x, 1, 2);
}

static wk_tensor *is_below_100(wk_tensors state, void *user)
{
    (void)user;
    return wk_lt(total(state.items[0]), wk_scalar(100));
}

/* 2 * w^4 is the first such power above 100, and its slope is 8 * w^3. */
TEST(gradients_flow_through_every_trip)
{
    wk_tensor *weight = wk_requires_grad_(FLOATS(WK_NO_DIMS, 3), true);
    wk_tensor *last = wk_tensor_at(
        wk_while(is_below_100, times_weight, weight, WK_TENSORS(FLOATS(WK_NO_DIMS, 2)), NULL), 0);
    ASSERT_VALUES(last, 162);
    wk_backward(last);
    ASSERT_VALUES(wk_grad(weight), 216);
}

static wk_tensors horner_step(wk_tensors inputs, void *weight)
{
    wk_tensor *next = wk_add(wk_mul(inputs.items[0], weight), inputs.items[1]);
    return WK_TENSORS(next, wk_neg(next));
}

TEST(a_scan_carries_its_state_and_stacks_its_outputs)
{
    wk_tensor *ten = wk_requires_grad_(FLOATS(WK_NO_DIMS, 10), true);
    wk_tensor *digits = wk_requires_grad_(FLOATS(WK_DIMS(1, 3), 1, 2, 3), true),
              *zero = FLOATS(WK_DIMS(1), 0);
    wk_tensors results = wk_scan(horner_step, ten, WK_TENSORS(zero), WK_TENSORS(digits),
                                 WK_OPTS(wk_scan_opts, .dim = -1));
    ASSERT_VALUES(results.items[0], 123);
    ASSERT_SHAPE(results.items[1], WK_DIMS(1, 3));
    ASSERT_VALUES(results.items[1], -1, -12, -123);
    wk_backward(results.items[0]);
    ASSERT_VALUES(wk_grad(digits), 100, 10, 1);
    ASSERT_VALUES(wk_grad(ten), 22);

    results = wk_scan(horner_step, ten, WK_TENSORS(zero), WK_TENSORS(digits),
                      WK_OPTS(wk_scan_opts, .dim = 1, .reverse = true));
    ASSERT_VALUES(results.items[1], -321, -32, -3);
}

TEST(a_scan_of_nothing_keeps_its_state)
{
    wk_tensors results = wk_scan(horner_step, wk_scalar(10), WK_TENSORS(FLOATS(WK_DIMS(2), 4, 5)),
                                 WK_TENSORS(wk_zeros(WK_DIMS(0, 2), NULL)), NULL);
    ASSERT_VALUES(results.items[0], 4, 5);
    ASSERT_SHAPE(results.items[1], WK_DIMS(0, 2));
}

static wk_tensor *counts_on(wk_tensors state, void *most_held)
{
    size_t *most = most_held;
    *most = wk_memory_held() > *most ? wk_memory_held() : *most;
    return wk_lt(state.items[0], wk_scalar_int(20000));
}

static wk_tensors count_up(wk_tensors state, void *user)
{
    (void)user;
    wk_ones(WK_DIMS(1000), NULL);
    return WK_TENSORS(wk_add(state.items[0], wk_scalar_int(1)));
}

TEST(each_trip_has_a_scope)
{
    size_t before = wk_memory_held(), most = 0;
    ASSERT_VALUES(
        wk_tensor_at(
            wk_while(counts_on, count_up, &most, WK_TENSORS(INTEGERS(WK_NO_DIMS, 0)), NULL), 0),
        20000);
    ck_assert_uint_lt(most, before + 1000000);
}

static wk_tensors widened(wk_tensors inputs, void *user)
{
    (void)user;
    return WK_TENSORS(wk_to(inputs.items[0], WK_FLOAT64));
}

static wk_tensors deepened(wk_tensors inputs, void *user)
{
    (void)user;
    return WK_TENSORS(wk_unsqueeze(inputs.items[0], 0));
}

static wk_tensors doubled_in_length(wk_tensors inputs, void *user)
{
    (void)user;
    return WK_TENSORS(wk_cat(WK_TENSORS(inputs.items[0], inputs.items[0]), 0));
}

TEST(mistakes_name_their_construct)
{
    wk_tensors one = WK_TENSORS(FLOATS(WK_DIMS(1), 1)), two = WK_TENSORS(FLOATS(WK_DIMS(2), 1, 2));
    wk_cond(one.items[0], unchanged, unchanged, NULL, one);
    ASSERT_ERROR(WK_ERROR_DTYPE, "the condition of wk_cond is float32");
    wk_cond(wk_gt(two.items[0], wk_scalar(1)), unchanged, unchanged, NULL, one);
    ASSERT_ERROR(WK_ERROR_SHAPE, "the condition of wk_cond has the shape [2]");
    wk_while(is_below_100, widened, NULL, one, NULL);
    ASSERT_ERROR(WK_ERROR_DTYPE, "state 0 of wk_while is float64[1], but float32[1] before");
    wk_while(is_below_100, deepened, NULL, one, NULL);
    ASSERT_ERROR(WK_ERROR_SHAPE, "state 0 of wk_while is float32[1, 1], but float32[1] before");
    wk_while(is_below_100, unchanged, NULL, one, WK_OPTS(wk_while_opts, .max_trips = 50));
    ASSERT_ERROR(WK_ERROR_ARGUMENT, "wk_while: the loop has not ended after 50 trips");
    wk_scan(doubled_in_length, NULL, one, two, NULL);
    ASSERT_ERROR(WK_ERROR_SHAPE, "state 0 of wk_scan is [2], but [1] before");
    wk_scan(unchanged, NULL, one, WK_TENSORS(one.items[0], two.items[0]), NULL);
    ASSERT_ERROR(WK_ERROR_SHAPE, "the sequences of wk_scan have 1 and 2 items");
}

TEST(sizes_mix_integers_and_tensors)
{
    wk_tensor *x = wk_zeros(WK_DIMS(2, 6), NULL);
    size_t heads = 3;
    ASSERT_VALUES(WK_SIZES(wk_size_of(x, 0), heads, -1, wk_add(wk_numel_of(x), wk_size_of(x, -1))),
                  2, 3, -1, 18);
    ASSERT_SHAPE(wk_reshape_dynamic(x, WK_SIZES(wk_size_of(x, 0), heads, -1)), WK_DIMS(2, 3, 2));
}

static wk_tensors nested_step(wk_tensors inputs, void *weight)
{
    wk_tensors sum = WK_TENSORS(wk_add(inputs.items[0], wk_abs(inputs.items[1])));
    if (!sum.items)
        return sum;
    wk_tensors chosen = wk_cond(is_below_100(sum, NULL), times_weight, unchanged, weight, sum);
    wk_tensor *grown = wk_tensor_at(wk_while(is_below_100, times_weight, weight, chosen, NULL), 0);
    return WK_TENSORS(wk_tanh(grown), grown);
}

static wk_tensors nested_gradient(wk_tensors inputs, void *user)
{
    (void)user;
    wk_tensor *x = wk_requires_grad_(inputs.items[0], true);
    wk_tensor *weight = wk_full(WK_DIMS(1), 30, WK_OPTS(wk_tensor_opts, .requires_grad = true));
    wk_tensors results =
        wk_scan(nested_step, weight, WK_TENSORS(wk_ones(WK_DIMS(1), NULL)), WK_TENSORS(x), NULL);
    return wk_autograd_grad(WK_TENSORS(total(wk_tensor_at(results, 1))), WK_TENSORS(x, weight),
                            NULL);
}

static wk_tensors reads_its_size(wk_tensors inputs, void *user)
{
    (void)user;
    wk_tensor *x = inputs.items[0];
    int64_t n = wk_size(x, 0);
    wk_tensor *first = wk_narrow(wk_reshape(x, WK_DIMS(n, -1)), 0, 0, n * n / 5);
    return WK_TENSORS(wk_mul(first, wk_scalar(1.0 / (double)n)), wk_full_like(x, (double)n, NULL));
}

static void export_model(void *function)
{
    wk_export_onnx_function(*(wk_function *)function, NULL,
                            WK_TENSORS(wk_ones(WK_DIMS(2, 1), NULL)), temporary_path("model.onnx"),
                            WK_OPTS(wk_export_opts, .inputs = "x[n=1..4, 1]"));
}

LOOP_TEST(an_export_survives_each_failed_allocation, 2)
{
    wk_function model = _i ? nested_gradient : reads_its_size;
    ck_assert_int_gt(fail_each_allocation(export_model, &model), 100);
}
