/* Plans keep a model in integers that states each step between a dequantize and a quantize. */
#include <string.h>

#include "tests/support/test.h"

typedef struct grid {
    double scale;
    int zero_point;
    wk_dtype dtype;
} grid;

static wk_tensor *number(double value, wk_dtype dtype)
{
    return wk_full(WK_NO_DIMS, value, WK_OPTS(wk_tensor_opts, .dtype = dtype));
}

static wk_tensor *to_levels(wk_tensor *x, grid on)
{
    return wk_quantize_linear(x, number(on.scale, WK_FLOAT32), number(on.zero_point, on.dtype), 0);
}

static wk_tensor *snapped(wk_tensor *x, grid on)
{
    return wk_fake_quantize(x, number(on.scale, WK_FLOAT32), number(on.zero_point, on.dtype), 0);
}

/* The same at each call. Its scales differ by channel. */
static wk_tensor *weight_of(wk_dims shape, int dim)
{
    int64_t count = 1, channels = shape.items[dim];
    for (int d = 0; d < shape.count; d++)
        count *= shape.items[d];
    wk_tensor *wave = wk_sin(
        wk_square(wk_arange(0, (double)count, 1, WK_OPTS(wk_tensor_opts, .dtype = WK_FLOAT64))));
    wk_tensor *levels = wk_reshape(wk_to(wk_mul(wave, wk_scalar(127)), WK_INT8), shape);
    return wk_dequantize_linear(levels, wk_linspace(0.0011, 0.0023, channels, NULL), NULL, dim);
}

static const grid unsigned_grid = {0.0313, 117, WK_UINT8}, signed_grid = {0.0277, -9, WK_INT8};

static wk_tensor *convolved(wk_tensor *x, int64_t filters, int64_t groups)
{
    return wk_conv2d(x, weight_of(WK_DIMS(filters, wk_size(x, 1) / groups, 3, 3), 0),
                     wk_linspace(-0.5, 0.5, filters, NULL),
                     WK_OPTS(wk_conv_opts, .padding = WK_DIMS(1), .groups = groups));
}

static wk_tensor *residual_block(wk_tensor *x, grid on)
{
    return wk_relu(wk_add(x, snapped(convolved(x, 20, 1), (grid){0.0401, 3, on.dtype})));
}

static wk_tensor *depthwise(wk_tensor *x, grid on)
{
    (void)on;
    return wk_clamp(convolved(x, 20, 20), wk_scalar(-0.3), wk_scalar(0.9));
}

static wk_tensor *pooled_after_layer(wk_tensor *x, grid on)
{
    (void)on;
    return wk_max_pool2d(wk_relu(convolved(x, 6, 2)), WK_DIMS(2), NULL);
}

static wk_tensor *averaged(wk_tensor *x, grid on)
{
    (void)on;
    return wk_avg_pool2d(x, WK_DIMS(3), WK_OPTS(wk_avg_pool_opts, .padding = WK_DIMS(1)));
}

static wk_tensor *joined(wk_tensor *x, grid on)
{
    (void)on;
    return wk_cat(WK_TENSORS(convolved(x, 5, 1), x), 1);
}

static wk_tensor *gated(wk_tensor *x, grid on)
{
    return wk_mul(x, snapped(wk_sigmoid(x), (grid){1.0 / 127, 0, on.dtype}));
}

static wk_tensor *added_to_its_transpose(wk_tensor *x, grid on)
{
    (void)on;
    wk_tensor *square = wk_pad(wk_narrow(x, 2, 1, 6), WK_DIMS(0, 0, 1, 0), NULL);
    return wk_add(square, wk_transpose(square, 2, 3));
}

static wk_tensor *multiplied(wk_tensor *x, grid on)
{
    (void)on;
    wk_tensor *product = wk_matmul(wk_flatten(x, 2, 3), weight_of(WK_DIMS(63, 33), 1));
    return wk_add(product, wk_linspace(-1, 1, 33, NULL));
}

static const struct {
    wk_tensor *(*step)(wk_tensor *x, grid on);
    const char *op;
} cases[] = {
    {residual_block, "integer_conv"},
    {depthwise, "integer_conv"},
    {pooled_after_layer, "pool_levels"},
    {averaged, "pool_levels"},
    {joined, "look_up_levels"},
    {gated, "look_up_levels"},
    {added_to_its_transpose, "add_levels"},
    {multiplied, "integer_linear"},
};

static wk_tensors run_case(wk_tensors inputs, void *index)
{
    int which = *(const int *)index;
    grid on = which % 2 ? signed_grid : unsigned_grid;
    wk_tensor *x = wk_dequantize_linear(inputs.items[0], number(on.scale, WK_FLOAT32),
                                        number(on.zero_point, on.dtype), 0);
    return WK_TENSORS(to_levels(cases[which / 2].step(x, on), (grid){0.0359, 10, on.dtype}));
}

static wk_tensors levels_for(int which)
{
    wk_seed(5);
    return WK_TENSORS(
        to_levels(wk_randn(WK_DIMS(2, 20, 9, 7), NULL), which % 2 ? signed_grid : unsigned_grid));
}

/* A value that lies halfway between two levels may take either. */
LOOP_TEST(a_plan_stays_in_levels, 2 * (int)(sizeof cases / sizeof *cases))
{
    wk_tensors inputs = levels_for(_i);
    wk_plan *plan = wk_plan_function(run_case, &_i, inputs, NULL);
    const char *listing = wk_plan_to_string(plan);
    ASSERT_OK();
    ck_assert_msg(strstr(listing, cases[_i / 2].op) && !strstr(listing, "quantize"), "%s", listing);
    wk_tensor *planned = wk_to(wk_tensor_at(wk_plan_forward(plan, inputs), 0), WK_FLOAT32);
    wk_tensor *errors = wk_abs(wk_sub(planned, wk_tensor_at(run_case(inputs, &_i), 0)));
    ck_assert_double_le(wk_item(wk_max(errors)), 2);
    ck_assert_double_le(wk_item(wk_mean(errors, WK_NO_DIMS, false)), 0.002);
    ck_assert_double_gt(wk_item(wk_std(planned, WK_NO_DIMS, 1, false)), 3);

    const char *sets[] = {"avx2", "scalar"};
    for (int i = 0; i < 2; i++) {
        if (wk_set_isa(sets[i]) != WK_OK)
            wk_clear_error();
        wk_tensors other = wk_plan_forward(wk_plan_function(run_case, &_i, inputs, NULL), inputs);
        ASSERT_CLOSE(wk_to(wk_tensor_at(other, 0), WK_FLOAT32), planned, 0);
    }
}

static wk_tensors convolve_extremes(wk_tensors inputs, void *weight)
{
    wk_tensor *one = number(1, WK_FLOAT32);
    wk_tensor *x = wk_dequantize_linear(inputs.items[0], one, NULL, 0);
    return WK_TENSORS(wk_conv2d(x, wk_dequantize_linear(weight, one, NULL, 0), NULL, NULL));
}

/* AVX2 has a method whose sums are 48 times too large. 456 channels are the most that it takes. */
LOOP_TEST(the_largest_sums_are_exact, 2)
{
    int64_t channels = 456 + _i;
    if (wk_set_isa("avx2") != WK_OK)
        wk_clear_error();
    wk_set_num_threads(2);
    wk_tensors x = WK_TENSORS(wk_to(wk_full(WK_DIMS(1, channels, 19, 21), 255, NULL), WK_UINT8));
    wk_tensor *weight = wk_to(wk_full(WK_DIMS(17, channels, 3, 3), -128, NULL), WK_INT8);
    wk_tensor *y =
        wk_tensor_at(wk_plan_forward(wk_plan_function(convolve_extremes, weight, x, NULL), x), 0);
    ASSERT_CLOSE(y, wk_full(WK_DIMS(1, 17, 17, 19), -128.0 * 255 * 9 * (double)channels, NULL), 0);
}

static void plan_case(void *index)
{
    wk_plan_function(run_case, index, levels_for(*(const int *)index), NULL);
}

LOOP_TEST(each_allocation_of_the_passes_can_fail, (int)(sizeof cases / sizeof *cases))
{
    int which = 2 * _i;
    ck_assert_int_gt(fail_each_allocation(plan_case, &which), 0);
}

static wk_tensors pool_twice(wk_tensors inputs, void *user)
{
    (void)user;
    wk_tensor *largest = wk_max_pool2d(snapped(inputs.items[0], unsigned_grid), WK_DIMS(2), NULL);
    return WK_TENSORS(largest, snapped(wk_avg_pool2d(largest, WK_DIMS(3), NULL), unsigned_grid));
}

TEST(pools_stay_in_levels_where_the_image_has_any_size)
{
    wk_plan *plan =
        wk_plan_function(pool_twice, NULL, WK_TENSORS(wk_zeros(WK_DIMS(1, 5, 8, 8), NULL)),
                         WK_OPTS(wk_plan_opts, .inputs = "x[1, 5, h=6..20, w=6..20]"));
    ck_assert_ptr_null(strstr(wk_plan_to_string(plan), "_pool"));
    wk_tensors x = WK_TENSORS(wk_randn(WK_DIMS(1, 5, 13, 19), NULL));
    wk_tensors actual = wk_plan_forward(plan, x), expected = pool_twice(x, NULL);
    ASSERT_CLOSE(wk_tensor_at(actual, 0), wk_tensor_at(expected, 0), 0);
    ASSERT_CLOSE(wk_tensor_at(actual, 1), wk_tensor_at(expected, 1), 1e-6);
}

static wk_tensors add_clamped_weight(wk_tensors inputs, void *user)
{
    (void)user;
    return WK_TENSORS(wk_add(inputs.items[0], wk_relu(weight_of(WK_DIMS(2, 3), 0))));
}

TEST(a_clamp_of_a_dequantized_weight_is_folded)
{
    wk_tensors x = WK_TENSORS(wk_randn(WK_DIMS(2, 3), NULL));
    wk_plan *plan = wk_plan_function(add_clamped_weight, NULL, x, NULL);
    ASSERT_CLOSE(wk_tensor_at(wk_plan_forward(plan, x), 0),
                 wk_tensor_at(add_clamped_weight(x, NULL), 0), 0);
}
