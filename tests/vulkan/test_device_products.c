/* What the samples cannot say of products and convolutions on a device. */
#include <math.h>

#include "libtensor/dispatch/apply.h"
#include "libtensor/dispatch/on_demand.h"
#include "libtensor/ops/conv.h"
#include "libtensor/ops/matmul.h"
#include "tests/support/test.h"

/* Small whole numbers, whose sums are exact in any order. */
static wk_tensor *whole_numbers(wk_dims shape)
{
    return wk_round(wk_randn(shape, NULL));
}

static int64_t pick(int64_t lowest, int64_t highest)
{
    return lowest + (int64_t)(wk_item(wk_rand(WK_NO_DIMS, NULL)) * (double)(highest - lowest + 1));
}

/* `x` is NULL or on the CPU. */
static wk_tensor *placed(wk_tensor *x, wk_device device)
{
    return x ? wk_to_device(x, device) : NULL;
}

static void assert_op_is_exact(const op_def *op, wk_tensor *const x[4], const void *attrs,
                               wk_device device)
{
    wk_tensor *moved[4];
    for (int i = 0; i < 4; i++)
        moved[i] = placed(x[i], device);
    ASSERT_CLOSE(wk_to_device(apply(op, moved, 4, attrs), WK_CPU), apply(op, x, 4, attrs), 0);
}

/* The rows, the depth and the columns: direct, few rows, few columns, a tile, and splits. */
static const int64_t linear_sizes[][3] = {
    {5, 3, 7}, {3, 41, 37}, {37, 41, 3}, {45, 41, 37}, {13, 3001, 12}};

TEST(a_fused_linear_layer_adds_and_clamps)
{
    wk_device device = open_test_device();
    wk_seed(1);
    for (int i = 0; i < COUNT_OF(linear_sizes); i++) {
        int64_t rows = linear_sizes[i][0], depth = linear_sizes[i][1], columns = linear_sizes[i][2];
        wk_tensor *x[] = {whole_numbers(WK_DIMS(rows, depth)),
                          whole_numbers(WK_DIMS(columns, depth)), whole_numbers(WK_DIMS(columns)),
                          whole_numbers(WK_DIMS(rows, columns))};
        wk_fill_(wk_select(x[3], 0, 1), NAN);
        assert_op_is_exact(&fused_linear_op, x, &(fused_linear_attrs){true, -2, .highest = 6},
                           device);
    }
}

static wk_dims random_dims(int count, int64_t lowest, int64_t highest)
{
    wk_dims dims = {.count = count};
    for (int i = 0; i < count; i++)
        dims.items[i] = pick(lowest, highest);
    return dims;
}

static wk_dims with_leading(int64_t first, int64_t second, wk_dims rest)
{
    return dims_with(dims_with(rest, 0, second), 0, first);
}

/* Odd numbers of channels keep to a few pipelines. The input is long enough for every draw. */
static void check_random_convolution(const op_def *op, wk_device device)
{
    int axes = (int)pick(1, 3);
    int64_t groups = pick(1, 3), inputs = 2 * pick(0, 2) + 1, outputs = 2 * pick(0, 2) + 1;
    bool transposed = op == &conv_transpose_op;
    conv_attrs attrs = {.stride = random_dims(axes, 1, 4),
                        .padding = random_dims(axes, 0, 3),
                        .padding_end = random_dims(axes, 0, 2),
                        .dilation = random_dims(axes, 1, 3),
                        .groups = groups,
                        .output_padding = random_dims(axes, 0, 0),
                        .clamps = pick(0, 1),
                        .lowest = -5,
                        .highest = 7};
    wk_dims window = random_dims(axes, 1, 3);
    wk_tensor *x[4] = {
        whole_numbers(with_leading(pick(1, 2), groups * inputs, random_dims(axes, 7, 8))),
        whole_numbers(transposed ? with_leading(groups * inputs, outputs, window)
                                 : with_leading(groups * outputs, inputs, window)),
        pick(0, 1) ? whole_numbers(WK_DIMS(groups * outputs)) : NULL};
    x[CONV_RESIDUAL] = whole_numbers(wk_shape(apply(op, x, 3, &attrs)));
    assert_op_is_exact(op, x, &attrs, device);
    if (transposed)
        return;
    attrs.clamps = false;
    attrs.result_sizes = spatial_extents(extents_of(x[CONV_WEIGHT]));
    wk_tensor *grad = x[CONV_RESIDUAL];
    wk_tensor *sums =
        apply(&conv_weight_grad_op, INPUTS(placed(x[0], device), placed(grad, device)), &attrs);
    ASSERT_CLOSE(wk_to_device(sums, WK_CPU),
                 apply(&conv_weight_grad_op, INPUTS(x[0], grad), &attrs), 1e-5);
}

TEST(random_convolutions_match_the_cpu)
{
    wk_device device = open_test_device();
    wk_seed(2);
    for (int i = 0; i < 60; i++) {
        wk_scope *scope = wk_scope_open();
        check_random_convolution(with_conv_kernels(i % 2 ? &conv_op : &conv_transpose_op), device);
        wk_scope_close(scope);
    }
}

/* What lies past a ragged edge must count as zero, and not be multiplied by it. */
TEST(an_infinity_reaches_only_its_own_row_and_column)
{
    wk_device device = open_test_device();
    for (int i = 0; i < COUNT_OF(linear_sizes); i++) {
        int64_t rows = linear_sizes[i][0], depth = linear_sizes[i][1], columns = linear_sizes[i][2];
        wk_tensor *a = wk_ones(WK_DIMS(rows, depth), NULL);
        wk_tensor *b = wk_ones(WK_DIMS(depth, columns), NULL);
        wk_fill_(wk_select(a, 0, rows - 1), INFINITY);
        wk_fill_(wk_select(b, 1, 0), -INFINITY);
        ASSERT_CLOSE(wk_to_device(wk_matmul(placed(a, device), placed(b, device)), WK_CPU),
                     wk_matmul(a, b), 0);
    }
}

TEST(a_split_product_gives_the_same_bits_twice)
{
    wk_device device = open_test_device();
    wk_tensor *a = placed(wk_randn(WK_DIMS(13, 9001), NULL), device);
    wk_tensor *b = placed(wk_randn(WK_DIMS(9001, 11), NULL), device);
    ASSERT_CLOSE(wk_to_device(wk_matmul(a, b), WK_CPU), wk_to_device(wk_matmul(a, b), WK_CPU), 0);
}
