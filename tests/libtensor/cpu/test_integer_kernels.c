/* The kernels on bytes and on packed weights, with each instruction set, against arithmetic. */
#include "libtensor/dispatch/apply.h"
#include "libtensor/dispatch/on_demand.h"
#include "libtensor/ops/integer.h"
#include "tests/support/test.h"

static const char *const instruction_sets[] = {"avx512", "avx2", "neon", "scalar"};

static bool use_set(int index)
{
    bool is_there = wk_set_isa(instruction_sets[index]) == WK_OK;
    wk_clear_error();
    return is_there;
}

static int64_t pick(int64_t lowest, int64_t highest)
{
    return wk_item_int(wk_randint(lowest, highest + 1, WK_NO_DIMS, NULL));
}

static wk_tensor *random_levels(wk_dtype dtype, wk_dims shape)
{
    int64_t lowest = dtype == WK_INT8 ? INT8_MIN : 0;
    return wk_to(wk_randint(lowest, lowest + 256, shape, NULL), dtype);
}

static wk_tensor *real(wk_tensor *x)
{
    return wk_to(x, WK_FLOAT64);
}

static wk_dims random_dims(int count, int64_t lowest, int64_t highest)
{
    wk_dims dims = {.count = count};
    for (int i = 0; i < count; i++)
        dims.items[i] = pick(lowest, highest);
    return dims;
}

static void check_random_convolution(int axes)
{
    int64_t kind = pick(0, 2), groups = kind == 0 ? 1 : pick(2, kind == 1 ? 3 : 70);
    int64_t depth = kind == 2 ? 1 : pick(1, 9), filters = groups * (kind == 2 ? 1 : pick(1, 70));
    wk_dims image = random_dims(2 + axes, 5, 7), kernel = random_dims(2 + axes, 1, 3);
    image.items[0] = pick(1, 3);
    image.items[1] = groups * depth;
    kernel.items[0] = filters;
    kernel.items[1] = depth;
    wk_tensor *x = random_levels(pick(0, 1) ? WK_INT8 : WK_UINT8, image);
    if (pick(0, 1)) {
        tensor_order_channels_last(x);
        x->contiguous = false;
    }
    wk_tensor *weight = random_levels(pick(0, 1) ? WK_INT8 : WK_UINT8, kernel);
    wk_tensor *x_zero = random_levels(x->dtype, WK_NO_DIMS);
    wk_tensor *zeros = random_levels(weight->dtype, WK_DIMS(filters));
    wk_fill_(zeros, pick(0, 1) ? 0 : wk_item(wk_max(zeros)));
    wk_copy_(wk_narrow(zeros, 0, 0, pick(0, 1)), x_zero);

    wk_conv_opts opts = *WK_OPTS(wk_conv_opts, .groups = groups);
    opts.stride = random_dims(axes, 1, 2);
    opts.padding = random_dims(axes, 0, pick(0, 2));
    opts.padding_end = random_dims(axes, 0, opts.padding.items[0]);
    opts.dilation = random_dims(axes, 1, 2);
    integer_layer_attrs attrs = {.dtype = WK_INT32};
    read_conv_opts(&conv_op, spatial_sizes(kernel), &opts, &attrs.conv);
    wk_tensor *inputs[INTEGER_INPUT_COUNT] = {x, weight, zeros, x_zero};
    wk_tensor *sums =
        apply(with_integer_kernels(&integer_conv_op), inputs, INTEGER_INPUT_COUNT, &attrs);

    wk_tensor *steps = wk_transpose(wk_sub(wk_transpose(real(weight), 0, -1), real(zeros)), 0, -1);
    wk_tensor *centred = wk_sub(real(x), real(x_zero));
    wk_tensor *expected =
        apply(with_conv_kernels(&conv_op), INPUTS(centred, steps, NULL), &attrs.conv);
    ASSERT_CLOSE(real(sums), wk_round(expected), 0);
}

LOOP_TEST(convolutions_are_exact, COUNT_OF(instruction_sets))
{
    wk_seed(1);
    for (int i = 0; use_set(_i) && i < 60; i++)
        check_random_convolution(1 + i % 3);
}

/* Two such products overflow 16 bits, and many of them the 24 bits of a float. */
LOOP_TEST(extreme_products_never_saturate, COUNT_OF(instruction_sets))
{
    const int64_t depth = MOST_INTEGER_TERMS - 1;
    for (int sign = 0; use_set(_i) && sign < 2; sign++) {
        int64_t level = sign ? INT8_MIN : INT8_MAX;
        wk_tensor *inputs[INTEGER_INPUT_COUNT] = {
            wk_to(wk_full(WK_DIMS(7, depth), UINT8_MAX, NULL), WK_UINT8),
            wk_to(wk_full(WK_DIMS(3, depth), (double)level, NULL), WK_INT8)};
        wk_tensor *sums = apply(with_integer_kernels(&integer_linear_op), inputs,
                                INTEGER_INPUT_COUNT, &(integer_layer_attrs){.dtype = WK_INT32});
        ck_assert_int_eq(wk_item_int(wk_min(sums)), depth * UINT8_MAX * level);
        ck_assert_int_eq(wk_item_int(wk_max(sums)), depth * UINT8_MAX * level);
    }
}

LOOP_TEST(large_linear_layers_are_exact_on_threads, COUNT_OF(instruction_sets))
{
    wk_seed(2);
    wk_set_num_threads(3);
    for (int64_t rows = 1; use_set(_i) && rows < 300; rows = rows * 14 + 1) {
        wk_tensor *x = random_levels(WK_UINT8, WK_DIMS(rows, 132));
        wk_tensor *matrix = random_levels(WK_UINT8, WK_DIMS(132, 150));
        wk_tensor *zeros = random_levels(WK_UINT8, WK_DIMS(150));
        wk_tensor *inputs[INTEGER_INPUT_COUNT] = {x, wk_t(matrix), zeros};
        wk_tensor *sums = apply(with_integer_kernels(&integer_linear_op), inputs,
                                INTEGER_INPUT_COUNT, &(integer_layer_attrs){.dtype = WK_INT32});
        ASSERT_CLOSE(real(sums), wk_matmul(real(x), wk_sub(real(matrix), real(zeros))), 0);
    }
}

typedef struct packed_weight {
    wk_tensor *levels, *scales, *values;
    wk_block_linear_opts opts;
} packed_weight;

/* Two levels a byte, the first in the low bits. An odd row gets a spare one. */
static wk_tensor *packed(wk_tensor *levels, int bits)
{
    if (bits == 8)
        return wk_to(levels, WK_UINT8);
    levels = wk_pad(levels, WK_DIMS(0, wk_size(levels, -1) % 2), NULL);
    wk_tensor *odd = wk_mul(wk_slice(levels, -1, 1, WK_END, 2), wk_scalar_int(16));
    return wk_to(wk_add(wk_slice(levels, -1, 0, WK_END, 2), odd), WK_UINT8);
}

static packed_weight random_packed_weight(int64_t filters, int64_t depth)
{
    int bits = pick(0, 2) ? 4 : 8;
    int64_t size = 16 << pick(0, 4), blocks = ceil_div(depth, size), kind = pick(0, 2);
    wk_tensor *levels = wk_randint(0, 1 << bits, WK_DIMS(filters, blocks, size), NULL);
    wk_tensor *zeros = wk_randint(0, 1 << bits, WK_DIMS(filters, blocks), NULL);
    packed_weight weight = {packed(levels, bits),
                            wk_div(wk_randn(WK_DIMS(filters, blocks), NULL), wk_scalar(1 << bits)),
                            .opts = *WK_OPTS(wk_block_linear_opts, .bits = bits)};
    if (kind == 0)
        wk_fill_(zeros, 1 << (bits - 1));
    else if (kind == 1)
        weight.opts.zero_points = packed(zeros, bits);
    else
        weight.opts.zero_points = zeros = wk_add(zeros, wk_scalar(0.25));
    wk_tensor *steps = wk_sub(real(levels), wk_unsqueeze(zeros, 2));
    weight.values =
        wk_narrow(wk_flatten(wk_mul(steps, wk_unsqueeze(weight.scales, 2)), 1, 2), 1, 0, depth);
    return weight;
}

LOOP_TEST(packed_weights_forward_and_backward, COUNT_OF(instruction_sets))
{
    wk_seed(3);
    wk_set_num_threads(2);
    for (int i = 0; use_set(_i) && i < 30; i++) {
        int64_t rows = i % 2 ? pick(1, 3) : pick(4, 70), filters = pick(1, 140),
                depth = pick(1, 300);
        packed_weight weight = random_packed_weight(filters, depth);
        wk_tensor *x =
            wk_randn(WK_DIMS(rows, depth), WK_OPTS(wk_tensor_opts, .requires_grad = true));
        wk_tensor *slopes = wk_randn(WK_DIMS(rows, filters), NULL);
        wk_tensor *y = wk_block_linear(x, weight.levels, weight.scales, &weight.opts);
        wk_backward(wk_sum(wk_mul(y, slopes), WK_NO_DIMS, false));
        ASSERT_CLOSE(real(y), wk_linear(real(x), weight.values, NULL), 1e-4);
        ASSERT_CLOSE(real(wk_grad(x)), wk_matmul(real(slopes), weight.values), 1e-4);
    }
}

/* Whole numbers, with 127 in each block, lose nothing when they are rounded. */
LOOP_TEST(rounded_inputs_meet_packed_weights, COUNT_OF(instruction_sets))
{
    wk_seed(4);
    wk_set_num_threads(2);
    for (int i = 0; use_set(_i) && i < 40; i++) {
        int64_t rows = i % 2 ? 2 : pick(6, 70), filters = pick(1, 110), depth = pick(1, 700);
        packed_weight weight = random_packed_weight(filters, depth);
        weight.opts.rounds_input = true;
        wk_tensor *x = wk_to(wk_randint(-127, 128, WK_DIMS(rows, depth), NULL), WK_FLOAT32);
        wk_fill_(wk_slice(x, 1, 0, WK_END, 16), -127);
        wk_mul_(x, wk_unsqueeze(wk_div(wk_arange(0, (double)rows, 1, NULL), wk_scalar(4096)), 1));
        ASSERT_CLOSE(real(wk_block_linear(x, weight.levels, weight.scales, &weight.opts)),
                     wk_linear(real(x), weight.values, NULL), 1e-4);
        wk_fill_(wk_select(wk_select(x, 0, 1), 0, 0), NAN);
        wk_tensor *bad = wk_isnan(wk_block_linear(x, weight.levels, weight.scales, &weight.opts));
        ck_assert_int_eq(wk_item_int(wk_sum(bad, WK_NO_DIMS, false)), filters);
    }
}

TEST(packed_weights_that_do_not_fit_are_refused)
{
    wk_tensor *levels = random_levels(WK_UINT8, WK_DIMS(3, 2, 8)),
              *scales = wk_ones(WK_DIMS(3, 2), NULL);
    wk_tensor *x = wk_ones(WK_DIMS(32), NULL);
    ck_assert(!wk_block_linear(wk_ones(WK_DIMS(33), NULL), levels, scales, NULL));
    ASSERT_ERROR(WK_ERROR_SHAPE, "do not suit the input, of 33 features");
    ck_assert(!wk_block_linear(x, levels, wk_t(scales), NULL));
    ASSERT_ERROR(WK_ERROR_SHAPE, "the scales");
    ck_assert(!wk_block_linear(x, levels, scales, WK_OPTS(wk_block_linear_opts, .bits = 3)));
    ASSERT_ERROR(WK_ERROR_ARGUMENT, "2, 4 or 8");
}
