/* Each convolution algorithm against plain loops in double, at shapes that select it. */
#include <math.h>

#include "libtensor/base/scope.h"
#include "libtensor/dispatch/apply.h"
#include "libtensor/dispatch/on_demand.h"
#include "libtensor/ops/conv.h"
#include "tests/support/test.h"

#define OPTS(...) WK_OPTS(wk_conv_opts, __VA_ARGS__)

typedef struct layer {
    int64_t batch, inputs, outputs, height, width, window, stride, padding, dilation, groups;
} layer;

static const layer layers[] = {
    /* Direct: strided, dilated, grouped, and deep enough for several blocks. */
    {3, 19, 70, 21, 19, 3, 2, 1, 1, 1},
    {2, 17, 5, 13, 14, 3, 2, 3, 2, 1},
    {2, 6, 150, 9, 10, 2, 1, 0, 1, 2},
    {1, 270, 21, 5, 4, 2, 3, 1, 1, 1},
    {1, 40, 130, 3, 3, 3, 1, 1, 1, 1},
    /* Pointwise: in place, in groups, and with a stride. */
    {3, 37, 83, 13, 11, 1, 1, 0, 1, 1},
    {2, 64, 64, 16, 17, 1, 1, 0, 1, 2},
    {2, 16, 32, 9, 8, 1, 2, 0, 1, 1},
    /* Few channels, whose taps are joined. */
    {5, 1, 32, 14, 15, 3, 1, 1, 1, 1},
    {1, 3, 18, 41, 38, 7, 2, 3, 1, 1},
    /* Depthwise. */
    {2, 37, 37, 15, 13, 3, 1, 1, 1, 37},
    {3, 32, 32, 17, 18, 5, 2, 2, 1, 32},
    {3, 20, 20, 19, 23, 3, 2, 2, 2, 20},
    {2, 16, 16, 11, 9, 3, 1, 1, 2, 16},
    {3, 17, 17, 41, 27, 3, 2, 1, 1, 17},
    /* Depthwise with a channel multiplier. */
    {3, 19, 57, 15, 13, 3, 1, 1, 1, 19},
    {2, 5, 10, 12, 11, 3, 2, 1, 1, 5},
    /* Groups that are narrower than a vector. */
    {2, 38, 38, 15, 13, 3, 1, 1, 1, 19},
    {3, 36, 36, 17, 18, 3, 2, 1, 1, 9},
    {2, 40, 40, 19, 23, 3, 1, 2, 2, 5},
    {2, 24, 24, 5, 7, 1, 1, 0, 1, 3},
    /* Winograd: partial tiles, several blocks of tiles, and several chunks and panels. */
    {1, 32, 32, 15, 14, 3, 1, 1, 1, 1},
    {4, 19, 21, 25, 22, 3, 1, 0, 1, 1},
    {3, 83, 141, 6, 10, 3, 1, 2, 1, 1},
    /* Winograd with so few tiles that the weights are transformed in registers. */
    {1, 70, 83, 7, 7, 3, 1, 1, 1, 1},
    {1, 130, 21, 10, 13, 3, 1, 0, 1, 1},
};

static const char *const isas[] = {"avx512", "avx2", "neon", "scalar"};

typedef struct operands {
    wk_tensor *x, *weight, *bias, *y; /* or their gradients */
} operands;

static int64_t output_size(layer l, int64_t size)
{
    return (size + 2 * l.padding - l.dilation * (l.window - 1) - 1) / l.stride + 1;
}

static wk_dims output_shape(layer l)
{
    return WK_DIMS(l.batch, l.outputs, output_size(l, l.height), output_size(l, l.width));
}

/* Values that give results of about 1, with a gradient for `y`. */
static operands random_operands(layer l)
{
    wk_seed(5);
    int64_t depth = l.inputs / l.groups;
    wk_dims shape = output_shape(l);
    operands o = {.x = wk_randn(WK_DIMS(l.batch, l.inputs, l.height, l.width), NULL)};
    o.weight = wk_randn(WK_DIMS(l.outputs, depth, l.window, l.window), NULL);
    o.weight = wk_mul(o.weight, wk_scalar(1 / sqrt((double)(depth * l.window * l.window))));
    o.bias = wk_randn(WK_DIMS(l.outputs), NULL);
    o.y = wk_randn(shape, NULL);
    return o;
}

typedef struct arrays {
    double *x, *weight, *bias, *y;
} arrays;

static arrays arrays_of(operands o)
{
    return (arrays){values_of(o.x), values_of(o.weight), values_of(o.bias), values_of(o.y)};
}

/* Adds all the products that output number `at` takes part in. */
static void visit_output(layer l, int64_t at, arrays in, arrays out)
{
    int64_t high = output_size(l, l.height), wide = output_size(l, l.width);
    int64_t depth = l.inputs / l.groups, taps = l.window * l.window;
    int64_t k = at / (high * wide) % l.outputs, image = at / (high * wide) / l.outputs;
    int64_t first_channel = image * l.inputs + k / (l.outputs / l.groups) * depth;
    out.y[at] = in.bias[k];
    out.bias[k] += in.y[at];
    for (int64_t tap = 0; tap < taps; tap++) {
        int64_t row = at / wide % high * l.stride - l.padding + tap / l.window * l.dilation;
        int64_t column = at % wide * l.stride - l.padding + tap % l.window * l.dilation;
        if (row < 0 || row >= l.height || column < 0 || column >= l.width)
            continue;
        for (int64_t c = 0; c < depth; c++) {
            int64_t i = ((first_channel + c) * l.height + row) * l.width + column;
            int64_t j = (k * depth + c) * taps + tap;
            out.y[at] += in.x[i] * in.weight[j];
            out.x[i] += in.y[at] * in.weight[j];
            out.weight[j] += in.y[at] * in.x[i];
        }
    }
}

static double *zeros_for(const wk_tensor *x)
{
    return scope_allocate((size_t)x->numel, sizeof(double));
}

static wk_tensor *shaped_like(const double *values, const wk_tensor *model)
{
    return wk_from_array(values, WK_FLOAT64, shape_of(model), NULL);
}

/* The result in `y`, and the gradients in the other fields. */
static operands by_plain_loops(layer l, operands o)
{
    arrays in = arrays_of(o);
    arrays out = {zeros_for(o.x), zeros_for(o.weight), zeros_for(o.bias), zeros_for(o.y)};
    for (int64_t at = 0; at < o.y->numel; at++)
        visit_output(l, at, in, out);
    return (operands){shaped_like(out.x, o.x), shaped_like(out.weight, o.weight),
                      shaped_like(out.bias, o.bias), shaped_like(out.y, o.y)};
}

static wk_tensor *leaf(wk_tensor *x, wk_dtype dtype)
{
    return wk_requires_grad_(wk_clone(wk_to(x, dtype)), true);
}

static operands by_wick(layer l, operands o, wk_dtype dtype)
{
    wk_tensor *x = leaf(o.x, dtype), *weight = leaf(o.weight, dtype), *bias = leaf(o.bias, dtype);
    wk_tensor *y = wk_conv2d(x, weight, bias,
                             OPTS(.stride = WK_DIMS(l.stride), .padding = WK_DIMS(l.padding),
                                  .dilation = WK_DIMS(l.dilation), .groups = l.groups));
    wk_backward(wk_sum(wk_mul(y, o.y), WK_NO_DIMS, false));
    return (operands){wk_grad(x), wk_grad(weight), wk_grad(bias), y};
}

static void assert_all_close(operands actual, operands expected, double tolerance)
{
    ASSERT_CLOSE(actual.y, expected.y, tolerance);
    ASSERT_CLOSE(actual.x, expected.x, tolerance);

    /* These are sums over all pixels, whose size and error grow with the root of their count. */
    double pixels = (double)actual.y->numel / (double)actual.bias->numel;
    ASSERT_CLOSE(actual.weight, expected.weight, tolerance * sqrt(pixels));
    ASSERT_CLOSE(actual.bias, expected.bias, tolerance * sqrt(pixels));
}

static bool use_isa(const char *name)
{
    bool is_present = wk_set_isa(name) == WK_OK;
    wk_clear_error();
    return is_present;
}

LOOP_TEST(each_algorithm_matches_plain_loops, COUNT_OF(layers))
{
    operands o = random_operands(layers[_i]), expected = by_plain_loops(layers[_i], o);
    for (int threads = 1; threads <= 3; threads++) {
        wk_set_num_threads(threads);
        assert_all_close(by_wick(layers[_i], o, WK_FLOAT64), expected, 1e-12);
        for (int i = 0; i < COUNT_OF(isas); i++) {
            if (use_isa(isas[i]))
                assert_all_close(by_wick(layers[_i], o, WK_FLOAT32), expected, 3e-5);
        }
    }
}

LOOP_TEST(a_residual_and_a_clamp_can_be_fused, COUNT_OF(layers))
{
    layer l = layers[_i];
    operands o = random_operands(l), plain = by_plain_loops(l, o);
    double *y = values_of(wk_add(plain.y, o.y)), *x = values_of(wk_add(plain.x, o.x));
    for (int64_t i = 0; i < o.y->numel; i++)
        y[i] = fmin(fmax(y[i], 0), 1.5);
    for (int64_t i = 0; i < o.x->numel; i++)
        x[i] = fmin(fmax(x[i], 0), 1.5);

    conv_attrs attrs = {.stride = WK_DIMS(l.stride, l.stride),
                        .padding = WK_DIMS(l.padding, l.padding),
                        .padding_end = WK_DIMS(l.padding, l.padding),
                        .dilation = WK_DIMS(l.dilation, l.dilation),
                        .groups = l.groups,
                        .clamps = true,
                        .highest = 1.5};
    ASSERT_CLOSE(apply(with_conv_kernels(&conv_op), INPUTS(o.x, o.weight, o.bias, o.y), &attrs),
                 shaped_like(y, o.y), 3e-5);
    attrs.result_sizes = fixed_extents(WK_DIMS(l.height, l.width));
    ASSERT_CLOSE(
        apply(with_conv_kernels(&conv_transpose_op), INPUTS(o.y, o.weight, NULL, o.x), &attrs),
        shaped_like(x, o.x), 3e-5);
}

LOOP_TEST(a_special_value_reaches_only_the_windows_that_hold_it, 2)
{
    layer l = {1, 32, 32, 16, 16, 3, 1, 1, 1, 1};
    operands o = random_operands(l);
    double *x = values_of(o.x), *grad = values_of(o.y);
    x[5 * l.width + 6] = grad[9 * l.width + 9] = _i ? NAN : INFINITY;
    o.x = shaped_like(x, o.x);
    o.y = wk_to(shaped_like(grad, o.y), WK_FLOAT32);
    assert_all_close(by_wick(l, o, WK_FLOAT32), by_plain_loops(l, o), 3e-5);
}

static wk_tensor *ones(wk_dims shape)
{
    return wk_ones(shape, NULL);
}

TEST(results_are_channels_last_and_weight_gradients_contiguous)
{
    operands result = by_wick(layers[0], random_operands(layers[0]), WK_FLOAT32);
    ck_assert(is_channels_last(result.y));
    ck_assert(result.weight->contiguous);
}

TEST(shapes_that_do_not_fit_are_named)
{
    wk_tensor *x = ones(WK_DIMS(2, 4, 5, 5)), *weight = ones(WK_DIMS(6, 4, 3, 3));
    wk_conv2d(x, ones(WK_DIMS(6, 3, 3, 3)), NULL, NULL);
    ASSERT_ERROR(WK_ERROR_SHAPE,
                 "has 4 channels, the weight [6, 3, 3, 3] with groups = 1 expects 3");
    wk_conv2d(x, ones(WK_DIMS(6, 1, 3, 3)), NULL, OPTS(.groups = 4));
    ASSERT_ERROR(WK_ERROR_SHAPE, "does not divide into 4 groups");
    wk_conv2d(x, weight, ones(WK_DIMS(5)), NULL);
    ASSERT_ERROR(WK_ERROR_SHAPE, "the bias");
    wk_conv2d(x, weight, NULL, OPTS(.dilation = WK_DIMS(1, 3)));
    ASSERT_ERROR(WK_ERROR_SHAPE, "spans 7 in dimension 3");
    wk_conv1d(x, weight, NULL, NULL);
    ASSERT_ERROR(WK_ERROR_SHAPE, "the input");
    wk_conv2d(x, ones(WK_DIMS(0, 4, 3, 3)), NULL, NULL);
    ASSERT_ERROR(WK_ERROR_SHAPE, "is empty");
    wk_conv2d(ones(WK_DIMS(2, 4, 0, 5)), weight, NULL, OPTS(.padding = WK_DIMS(2)));
    ASSERT_ERROR(WK_ERROR_SHAPE, "empty spatial dimension");
    wk_conv_transpose2d(x, ones(WK_DIMS(4, 2, 3, 3)), NULL, OPTS(.padding = WK_DIMS(4)));
    ASSERT_ERROR(WK_ERROR_SHAPE, "leave the size -1 in dimension 2");
    wk_tensor *endless = wk_expand(ones(WK_DIMS(1, 1, 1)), WK_DIMS(1, 1, INT64_C(1) << 40));
    wk_conv_transpose1d(endless, ones(WK_DIMS(1, 1, 1)), NULL, OPTS(.stride = WK_DIMS(1 << 30)));
    ASSERT_ERROR(WK_ERROR_SHAPE, "too many");
    wk_conv2d(x, wk_to(weight, WK_FLOAT64), NULL, NULL);
    ASSERT_ERROR(WK_ERROR_DTYPE, "the weight");
    wk_conv2d(wk_to(x, WK_INT64), wk_to(weight, WK_INT64), NULL, NULL);
    ASSERT_ERROR(WK_ERROR_DTYPE, "int64");
}

TEST(bad_options_are_named)
{
    wk_tensor *x = ones(WK_DIMS(2, 4, 5, 5)), *weight = ones(WK_DIMS(4, 4, 3, 3));
    wk_conv2d(x, weight, NULL, OPTS(.stride = WK_DIMS(1, 0)));
    ASSERT_ERROR(WK_ERROR_ARGUMENT, "the stride [1, 0]");
    wk_conv2d(x, weight, NULL, OPTS(.padding = WK_DIMS(1, 1, 1)));
    ASSERT_ERROR(WK_ERROR_ARGUMENT, "the padding has 3 numbers, for 2 spatial dimensions");
    wk_conv2d(x, weight, NULL, OPTS(.padding_end = WK_DIMS(-1)));
    ASSERT_ERROR(WK_ERROR_ARGUMENT, "the end padding [-1]");
    wk_conv2d(x, weight, NULL, OPTS(.groups = 0));
    ASSERT_ERROR(WK_ERROR_ARGUMENT, "groups = 0");
    wk_conv2d(x, weight, NULL, OPTS(.same_padding = true, .stride = WK_DIMS(2)));
    ASSERT_ERROR(WK_ERROR_ARGUMENT, "same_padding does not go with the stride [2, 2]");
    wk_conv2d(x, weight, NULL, OPTS(.same_padding = true, .padding = WK_DIMS(1)));
    ASSERT_ERROR(WK_ERROR_ARGUMENT, "other padding");
    wk_conv2d(x, weight, NULL, OPTS(.output_padding = WK_DIMS(1)));
    ASSERT_ERROR(WK_ERROR_ARGUMENT, "for a transpose alone");
    wk_conv_transpose2d(x, weight, NULL, OPTS(.same_padding = true));
    ASSERT_ERROR(WK_ERROR_ARGUMENT, "does not take same_padding");
    wk_conv_transpose2d(x, weight, NULL, OPTS(.padding_mode = WK_PAD_REFLECT));
    ASSERT_ERROR(WK_ERROR_ARGUMENT, "pads with zeros alone");
    wk_conv2d(x, weight, NULL, OPTS(.padding_mode = (wk_pad_mode)4));
    ASSERT_ERROR(WK_ERROR_ARGUMENT, "4 is not a padding mode");
    wk_conv2d(x, weight, NULL, OPTS(.padding = WK_DIMS(5), .padding_mode = WK_PAD_REFLECT));
    ASSERT_ERROR(WK_ERROR_SHAPE, "too short for reflect padding by 5");
    wk_conv_transpose2d(x, weight, NULL, OPTS(.stride = WK_DIMS(2), .output_padding = WK_DIMS(2)));
    ASSERT_ERROR(WK_ERROR_ARGUMENT, "the output padding [2, 2] is not below the stride [2, 2]");
}
