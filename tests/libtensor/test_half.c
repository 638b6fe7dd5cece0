/* The half types in each instruction set: their conversions, and kernels at sizes that take each of
 * their paths. A result must be float32's on the same numbers, rounded once. */
#include <math.h>
#include <string.h>

#include "samples/samples.h"
#include "tests/support/test.h"

static const char *const sets[] = {"avx512", "avx2", "neon", "scalar"};

/* Test `index` has a set, and the dtype that this returns, or WK_BOOL if the CPU lacks the set. */
static wk_dtype enter_variant(int index)
{
    bool supported = wk_set_isa(sets[index / 2]) == WK_OK;
    wk_clear_error();
    return !supported ? WK_BOOL : index % 2 ? WK_BFLOAT16 : WK_FLOAT16;
}

/* From the definition of the format. The code of infinity gives the next power of two. */
static double magnitude_of(int code, wk_dtype dtype)
{
    int bits = dtype == WK_FLOAT16 ? 10 : 7, bias = dtype == WK_FLOAT16 ? 15 : 127;
    int exponent = code >> bits, fraction = code & ((1 << bits) - 1);
    return ldexp(fraction + (exponent ? 1 << bits : 0), (exponent ? exponent : 1) - bias - bits);
}

static int infinity_of(wk_dtype dtype)
{
    return dtype == WK_FLOAT16 ? 0x7c00 : 0x7f80;
}

LOOP_TEST(every_half_widens_exactly, 8)
{
    wk_dtype dtype = enter_variant(_i);
    if (dtype == WK_BOOL)
        return;
    wk_tensor *halves = wk_zeros(WK_DIMS(65536 + 3), WK_OPTS(wk_tensor_opts, .dtype = dtype));
    uint16_t *codes = wk_data(halves);
    for (int i = 0; i < 65536 + 3; i++)
        codes[i] = (uint16_t)i;
    const float *wide = wk_data(wk_to(halves, WK_FLOAT32));
    int wrong = 0;
    for (int i = 0; i < 65536 + 3; i++) {
        int code = i & 0x7fff, top = infinity_of(dtype);
        double size = code == top ? INFINITY : magnitude_of(code, dtype);
        wrong += code > top ? !isnan(wide[i])
                            : fabsf(wide[i]) != size || !signbit(wide[i]) != !(i & 0x8000);
    }
    ck_assert_int_eq(wrong, 0);
}

LOOP_TEST(narrowing_rounds_to_nearest_and_ties_to_even, 8)
{
    wk_dtype dtype = enter_variant(_i);
    if (dtype == WK_BOOL)
        return;
    int64_t top = infinity_of(dtype), wrong = 0;
    wk_tensor *x = wk_zeros(WK_DIMS(4 * top + 3), NULL);
    float *values = wk_data(x);
    for (int64_t code = 0; code < top; code++) {
        float middle =
            (float)((magnitude_of((int)code, dtype) + magnitude_of((int)code + 1, dtype)) / 2);
        values[4 * code] = -(float)magnitude_of((int)code, dtype);
        values[4 * code + 1] = nextafterf(middle, 0);
        values[4 * code + 2] = middle;
        values[4 * code + 3] = nextafterf(middle, INFINITY);
    }
    memcpy(values + 4 * top, (uint32_t[]){0x7f800000, 0x7f800001, 0xffffffff}, 3 * sizeof(float));
    const uint16_t *codes = wk_data(wk_to(x, dtype));
    for (int64_t code = 0; code < top; code++)
        wrong += codes[4 * code] != (code | 0x8000) || codes[4 * code + 1] != code ||
                 codes[4 * code + 2] != code + code % 2 || codes[4 * code + 3] != code + 1;
    ck_assert_int_eq(wrong, 0);
    ck_assert_int_eq(codes[4 * top], top);
    ck_assert((codes[4 * top + 1] & 0x7fff) > top && (codes[4 * top + 2] & 0x7fff) > top);
}

static wk_tensor *conv(wk_tensor *const *x, wk_tensor *bias)
{
    return wk_conv2d(x[0], x[1], bias,
                     WK_OPTS(wk_conv_opts, .padding = WK_DIMS(wk_size(x[1], 2) / 2),
                             .groups = wk_size(x[0], 1) / wk_size(x[1], 1)));
}

static wk_tensor *every_other(wk_tensor *x)
{
    return wk_slice(wk_slice(x, 0, 0, WK_END, 2), 1, 0, WK_END, 2);
}

SAMPLE_CALL(product, wk_mul(x[0], x[1]))
SAMPLE_CALL(scaled, wk_div(wk_scalar(1e5), wk_mul(x[0], wk_scalar(1024))))
SAMPLE_CALL(transposed, wk_contiguous(wk_t(x[0])))
SAMPLE_CALL(linear, wk_linear(x[0], x[1], x[2]))
SAMPLE_CALL(matmul, wk_matmul(x[0], x[1]))
SAMPLE_CALL(linear_by_columns, wk_linear(wk_t(x[0]), wk_t(x[1]), x[2]))
SAMPLE_CALL(matmul_with_gaps, wk_matmul(every_other(x[0]), every_other(x[1])))
SAMPLE_CALL(convolution, conv(x, x[2]))
SAMPLE_CALL(upward,
            wk_conv_transpose2d(x[0], x[1], x[2], WK_OPTS(wk_conv_opts, .stride = WK_DIMS(2))))
SAMPLE_CALL(downward, wk_conv2d(x[0], x[1], x[2],
                                WK_OPTS(wk_conv_opts, .stride = WK_DIMS(2), .padding = WK_DIMS(1))))
SAMPLE_CALL(attention, wk_scaled_dot_product_attention(x[0], x[1], x[2], NULL))
SAMPLE_CALL(masked,
            wk_scaled_dot_product_attention(x[0], x[1], x[2],
                                            WK_OPTS(wk_attention_opts,
                                                    .attn_mask = wk_expand(wk_detach(x[3]),
                                                                           WK_DIMS(2, 40, 37)))))
SAMPLE_CALL(sum_of_rows, wk_sum(x[0], WK_DIMS(1), false))
SAMPLE_CALL(mean_of_columns, wk_mean(x[0], WK_DIMS(0), false))
SAMPLE_CALL(largest, wk_amax(every_other(x[0]), WK_DIMS(0), false))
SAMPLE_CALL(position, wk_type_as(wk_argmax(x[0], 1, false), x[0]))
SAMPLE_CALL(softmax_of_rows, wk_softmax(x[0], 1))
SAMPLE_CALL(softmax_of_columns, wk_softmax(x[0], 0))
SAMPLE_CALL(layer_norm, wk_layer_norm(x[0], wk_shape(x[1]), x[1], x[2], NULL))
SAMPLE_CALL(group_norm, wk_group_norm(x[0], 3, x[1], x[2], NULL))
SAMPLE_CALL(max_pool, wk_max_pool2d(x[0], WK_DIMS(2), NULL))
SAMPLE_CALL(avg_pool, wk_avg_pool2d(x[0], WK_DIMS(3), NULL))
SAMPLE_CALL(rows, wk_index_select(x[0], 0, INTEGERS(WK_DIMS(3), 2, 0, 2)))

static const sample cases[] = {
    SAMPLE(product, "[3,2500] [2500]"),
    SAMPLE(product, "[700,5] [700,1]"),
    SAMPLE(scaled, "[1100]"),
    SAMPLE(transposed, "[83,141]"),
    SAMPLE(linear, "[1,77] [35,77] [35]"),
    SAMPLE(linear, "[39,77] [3,77] [3]"),
    SAMPLE(linear, "[9,530] [531,530] [531]"),
    SAMPLE(linear, "[530,21] [83,21] [83]"),
    SAMPLE(linear_by_columns, "[9,41] [9,1] [1]"),
    SAMPLE(linear_by_columns, "[600,7] [600,37] [37]"),
    SAMPLE(matmul, "[3,13,40] [3,40,48]"),
    SAMPLE(matmul_with_gaps, "[14,38] [38,42]"),
    SAMPLE(convolution, "[2,19,13,14] [21,19,3,3] [21]"),
    SAMPLE(convolution, "[1,70,3,3] [67,70,3,3] [67]"),
    SAMPLE(convolution, "[2,21,11,11] [70,21,1,1] [70]"),
    SAMPLE(convolution, "[2,37,11,13] [37,1,3,3] [37]"),
    SAMPLE(convolution, "[2,5,6,7] [10,1,3,3] [10]"),
    SAMPLE(convolution, "[2,3,9,9] [8,3,5,5] [8]"),
    SAMPLE(convolution, "[1,24,110,75] [24,1,3,3] [24]"),
    SAMPLE(convolution, "[67,20,12,12] [20,20,1,1] [20]"),
    SAMPLE(downward, "[2,8,151,150] [8,8,3,3] [8]"),
    SAMPLE(upward, "[2,6,5,5] [6,19,3,3] [19]"),
    SAMPLE(attention, "[2,1,32] [2,530,32] [2,530,32]"),
    SAMPLE(masked, "[2,40,9] [2,37,9] [2,37,19] [37]"),
    SAMPLE(sum_of_rows, "[5,2100]"),
    SAMPLE(mean_of_columns, "[150,37]"),
    SAMPLE(largest, "[14,70]"),
    SAMPLE(position, "[5,70]"),
    SAMPLE(softmax_of_rows, "[5,70]"),
    SAMPLE(softmax_of_columns, "[5,37]"),
    SAMPLE(layer_norm, "[70,37] [37] [37]"),
    SAMPLE(group_norm, "[2,21,150] [21] [21]"),
    SAMPLE(max_pool, "[2,71,5,6]"),
    SAMPLE(avg_pool, "[2,71,7,6]"),
    SAMPLE(rows, "[3,300]"),
};

static wk_tensors converted(wk_tensors list, wk_dtype dtype)
{
    wk_tensors result = wk_tensor_list(list.items, list.count);
    for (int64_t i = 0; i < list.count; i++)
        ((wk_tensor **)result.items)[i] =
            wk_requires_grad_(wk_detach(wk_to(list.items[i], dtype)), true);
    return result;
}

typedef struct trial {
    const sample *row;
    wk_tensors inputs;
} trial;

/* The first input varies, and the others are weights. */
static wk_tensors call_trial(wk_tensors variables, void *user)
{
    const trial *t = user;
    wk_tensors inputs = wk_tensor_list(t->inputs.items, t->inputs.count);
    *(wk_tensor **)inputs.items = variables.items[0];
    return WK_TENSORS(t->row->call(inputs.items));
}

static void check_case(const sample *row, wk_dtype dtype)
{
    double rounding = (dtype == WK_FLOAT16 ? 0x1p-11 : 0x1p-8) + 1e-4;
    wk_tensors halves = converted(sample_inputs(row, dtype, 1, 1), dtype);
    if (row->call == scaled)
        halves = converted(WK_TENSORS(wk_add(wk_abs(halves.items[0]), wk_scalar(1))), dtype);
    wk_tensors floats = converted(halves, WK_FLOAT32);
    wk_tensor *actual = row->call(halves.items), *expected = row->call(floats.items);
    ck_assert_int_eq(wk_dtype_of(actual), dtype);
    assert_close(actual, expected, rounding, row->name, __FILE__, __LINE__);

    wk_tensors first = {halves.items, 1};
    wk_plan *plan = wk_plan_function(call_trial, &(trial){row, halves}, first, NULL);
    assert_close(wk_tensor_at(wk_plan_forward(plan, first), 0), expected, rounding, row->name,
                 __FILE__, __LINE__);
    if (!wk_requires_grad(actual))
        return;

    /* A gradient may be made of several ops, each of which rounds. */
    wk_tensor *grad = wk_randn_like(actual, NULL);
    wk_autograd_backward(WK_TENSORS(actual, expected),
                         WK_OPTS(wk_backward_opts, .grad_outputs = WK_TENSORS(grad, grad)));
    for (int64_t i = 0; i < halves.count; i++) {
        if (wk_grad(floats.items[i]))
            assert_close(wk_grad(halves.items[i]), wk_grad(floats.items[i]), 4 * rounding,
                         row->name, __FILE__, __LINE__);
    }
}

LOOP_TEST(kernels_give_the_float32_result_rounded, 8)
{
    wk_dtype dtype = enter_variant(_i);
    for (size_t i = 0; dtype != WK_BOOL && i < sizeof cases / sizeof *cases; i++) {
        wk_scope *scope = wk_scope_open();
        check_case(&cases[i], dtype);
        wk_scope_close(scope);
    }
}

LOOP_TEST(a_plan_keeps_its_weights_in_half, 6) /* the plain kernels widen them */
{
    wk_dtype dtype = enter_variant(_i);
    if (dtype == WK_BOOL)
        return;
    wk_set_cache_limit(0);
    wk_module *net =
        wk_nn_sequential(WK_MODULES(wk_nn_conv1d(256, 512, WK_DIMS(3), NULL), wk_nn_flatten(1, -1),
                                    wk_nn_linear(512, 768, NULL)));
    wk_module_to(net, dtype);
    wk_tensor *x = wk_randn(WK_DIMS(1, 256, 3), WK_OPTS(wk_tensor_opts, .dtype = dtype));
    wk_empty_cache();
    size_t before = wk_memory_held(), weights = (size_t)2 * 512 * 768;
    wk_plan_module(net, WK_TENSORS(x), WK_OPTS(wk_plan_opts, .num_threads = 1));
    ck_assert_uint_lt(wk_memory_held() - before, 3 * weights);
}

static wk_tensors amplify(wk_tensors x, void *user)
{
    (void)user;
    wk_tensor *weight = wk_type_as(FLOATS(WK_DIMS(1, 1), 1024), x.items[0]);
    wk_tensor *mean = FLOATS(WK_DIMS(1), 0), *variance = FLOATS(WK_DIMS(1), 0x1p-16);
    return WK_TENSORS(wk_batch_norm(wk_linear(x.items[0], weight, NULL), mean, variance, NULL, NULL,
                                    WK_OPTS(wk_batch_norm_opts, .eps = 0)));
}

TEST(a_batch_norm_is_not_folded_into_weights_that_would_overflow)
{
    wk_tensors x = WK_TENSORS(wk_to(FLOATS(WK_DIMS(1, 1), 0x1p-10), WK_FLOAT16));
    ASSERT_VALUES(wk_tensor_at(wk_plan_forward(wk_plan_function(amplify, NULL, x, NULL), x), 0),
                  256);
}
