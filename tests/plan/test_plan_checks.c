/* A plan fails where the eager call fails, also if the check is no op's own.
 * test_plan_samples.c sweeps the shapes of all ops' inputs; here the numbers come from the data. */
#include "tests/support/test.h"

static wk_tensors add_item(wk_tensors inputs, void *user)
{
    (void)user;
    return WK_TENSORS(wk_add(inputs.items[0], inputs.items[1]));
}

static wk_tensors add_items(wk_tensors inputs, void *user)
{
    (void)user;
    return WK_TENSORS(wk_add(inputs.items[0], wk_add(inputs.items[1], inputs.items[2])));
}

static wk_tensor *scan_sum(wk_tensor *first, wk_tensors sequences)
{
    return wk_tensor_at(wk_scan(sequences.count == 1 ? add_item : add_items, NULL,
                                WK_TENSORS(first), sequences, NULL),
                        0);
}

static wk_tensor *attend_to(wk_tensor *x, wk_tensor *mask)
{
    return wk_scaled_dot_product_attention(
        x, x, x, WK_OPTS(wk_attention_opts, .attn_mask = mask, .dropout_p = 1));
}

enum {
    CALL_COUNT = 22
};

/* (x[2, 4], k): each call works where k is 2. */
static wk_tensor *call_with(int which, wk_tensor *x, wk_tensor *k)
{
    wk_tensor *zero = wk_scalar_int(0), *count = wk_abs(k),
              *image = wk_reshape(x, WK_DIMS(1, 2, 4));
    wk_tensor *column = wk_ones_dynamic(WK_SIZES(count, 1), NULL), *row = wk_narrow(x, 0, 0, 1);
    switch (which) {
    case 0:
        return wk_slice_dynamic(x, 1, zero, wk_scalar_int(4), k);
    case 1:
        return wk_slice_scatter_dynamic(x, wk_narrow(x, 1, 0, 2), 1, zero, wk_scalar_int(4), k);
    case 2:
        return wk_expand_dynamic(x, WK_SIZES(k, 4));
    case 3:
        return wk_tensor_at(wk_split_with_sizes_dynamic(x, WK_SIZES(k, 2), 1), 0);
    case 4:
        return wk_sum_to_size_dynamic(x, WK_SIZES(k, 1));
    case 5:
        return wk_mul(wk_randint_dynamic(zero, k, WK_SIZES(3), NULL), zero);
    case 6:
        return wk_one_hot_dynamic(wk_zeros(WK_DIMS(0), WK_OPTS(wk_tensor_opts, .dtype = WK_INT64)),
                                  k);
    case 7:
        return wk_interpolate_dynamic(image, WK_SIZES(k),
                                      WK_OPTS(wk_interpolate_opts, .mode = WK_INTERPOLATE_AREA));
    case 8:
        return wk_glu(wk_ones_dynamic(WK_SIZES(wk_add(count, wk_scalar_int(2))), NULL), 0);
    case 9:
        return wk_prelu(wk_t(column), FLOATS(WK_DIMS(2), 1, 2));
    case 10:
        return wk_write_into(wk_ones(WK_DIMS(2, 1), NULL), column);
    case 11:
        return wk_normal_entropy(x, column);
    case 12:
        return wk_mse_loss(wk_narrow(x, 1, 0, 1), column, NULL);
    case 13:
        return wk_bmm(wk_unsqueeze(column, 2), wk_unsqueeze(x, 1));
    case 14:
        return wk_pad(wk_t(column), WK_DIMS(1, 0), WK_OPTS(wk_pad_opts, .mode = WK_PAD_REFLECT));
    case 15:
        return scan_sum(wk_select(x, 0, 0), WK_TENSORS(column, x));
    case 16:
        return scan_sum(wk_select(column, 1, 0), WK_TENSORS(wk_t(x)));
    case 17:
        return wk_unfold_dynamic(x, 1, wk_scalar_int(2), k);
    case 18:
        return wk_arange_dynamic(zero, wk_scalar_int(4), k);
    case 19:
        return wk_repeat_interleave(row, k, 0);
    case 20:
        return attend_to(wk_unsqueeze(column, 2), wk_zeros(WK_DIMS(2, 1, 1), NULL));
    default:
        return wk_linspace_dynamic(0, 1, k, NULL);
    }
}

static wk_tensors call(wk_tensors inputs, void *which)
{
    return WK_TENSORS(call_with(*(const int *)which, inputs.items[0], inputs.items[1]));
}

LOOP_TEST(a_plan_checks_numbers_that_come_from_the_data, CALL_COUNT)
{
    wk_tensor *x = wk_randn(WK_DIMS(2, 4), NULL);
    wk_plan *plan = wk_plan_function(call, &_i, WK_TENSORS(x, INTEGERS(WK_NO_DIMS, 2)),
                                     WK_OPTS(wk_plan_opts, .max_data_size = 8));
    ASSERT_OK();
    int failures = 0;
    for (int k = -2; k <= 4; k++) {
        wk_tensors inputs = WK_TENSORS(x, INTEGERS(WK_NO_DIMS, k));
        wk_tensor *expected = wk_tensor_at(call(inputs, &_i), 0);
        bool fails = wk_error() != WK_OK;
        failures += fails;
        wk_clear_error();
        wk_tensor *actual = wk_tensor_at(wk_plan_forward(plan, inputs), 0);
        ck_assert_msg(fails == !actual, "at %d: %s", k, actual ? "no error" : wk_error_message());
        wk_clear_error();
        if (!fails)
            ASSERT_CLOSE(actual, expected, 1e-6);
    }
    ck_assert_int_gt(failures, 0);
}

TEST(a_repeated_check_names_the_values_and_the_module)
{
    wk_module *model = wk_nn_sequential(WK_MODULES(wk_nn_relu(), wk_nn_prelu(3, 0.5)));
    wk_plan *plan = wk_plan_module(model, WK_TENSORS(wk_ones(WK_DIMS(2, 3), NULL)),
                                   WK_OPTS(wk_plan_opts, .inputs = "x[2, channels=1..3]"));
    wk_plan_forward(plan, WK_TENSORS(wk_ones(WK_DIMS(2, 1), NULL)));
    ASSERT_ERROR(WK_ERROR_SHAPE,
                 "(in \"1\"): the input [2, 1] has 1 channels, but the weight is [3]");
}

static wk_tensors double_state(wk_tensors inputs, void *user)
{
    (void)user;
    return WK_TENSORS(wk_cat(WK_TENSORS(inputs.items[0], inputs.items[0]), 0));
}

static wk_tensors scan_doubling(wk_tensors inputs, void *user)
{
    return wk_scan(double_state, user, WK_TENSORS(inputs.items[0]), WK_TENSORS(inputs.items[1]),
                   NULL);
}

TEST(the_state_of_a_scan_must_keep_its_shape_at_every_size)
{
    wk_tensor *items = wk_ones(WK_DIMS(3), NULL);
    wk_plan *plan =
        wk_plan_function(scan_doubling, NULL, WK_TENSORS(wk_ones(WK_DIMS(0), NULL), items),
                         WK_OPTS(wk_plan_opts, .inputs = "first[n=0..2], items[count=1..50]"));
    wk_plan_forward(plan, WK_TENSORS(wk_ones(WK_DIMS(1), NULL), items));
    ASSERT_ERROR(WK_ERROR_SHAPE, "a state of wk_scan is [2], but [1] before the trip");
}
