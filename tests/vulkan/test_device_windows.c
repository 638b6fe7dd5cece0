/* Pools, pads and a stream's taps at random geometries, on a device and on the CPU. */
#include "libtensor/dispatch/apply.h"
#include "libtensor/ops/taps.h"
#include "tests/vulkan/on_device.h"

static int64_t number_from(int64_t lowest, int64_t highest)
{
    return wk_item_int(wk_randint(lowest, highest + 1, WK_NO_DIMS, NULL));
}

static wk_dims pair_from(int64_t lowest, int64_t highest)
{
    int64_t first = number_from(lowest, highest);
    return WK_DIMS(first, number_from(lowest, highest));
}

static wk_tensor *random_pool(wk_tensor *x)
{
    wk_dims kernel = pair_from(2, 6), stride = pair_from(1, 4), padding = pair_from(0, 1);
    wk_dims dilation = pair_from(1, 2), flags = pair_from(0, 1);
    int64_t divisor = 3 * number_from(0, 1);
    switch (number_from(0, 3)) {
    case 0:
        return wk_max_pool2d(x, kernel,
                             WK_OPTS(wk_max_pool_opts, .stride = stride, .padding = padding,
                                     .dilation = dilation, .ceil_mode = flags.items[0]));
    case 1:
        return wk_avg_pool2d(x, kernel,
                             WK_OPTS(wk_avg_pool_opts, .stride = stride, .padding = padding,
                                     .dilation = dilation, .ceil_mode = flags.items[0],
                                     .count_include_pad = flags.items[1],
                                     .divisor_override = divisor));
    case 2:
        return wk_adaptive_max_pool2d(x, pair_from(1, 20));
    default:
        return wk_adaptive_avg_pool2d(x, pair_from(1, 20));
    }
}

/* Amounts in a tensor may go round several times. */
static wk_tensor *random_pad(wk_tensor *x)
{
    wk_tensor *amounts = wk_randint(-5, 30, WK_DIMS(4), NULL);
    return wk_pad_dynamic(x, amounts, WK_OPTS(wk_pad_opts, .mode = (wk_pad_mode)number_from(0, 3)));
}

static wk_tensors value_and_gradient(wk_tensor *(*call)(wk_tensor *), uint64_t seed,
                                     wk_device device)
{
    wk_seed(seed);
    wk_dims sizes = pair_from(11, 15);
    wk_tensor *values = wk_randn(WK_DIMS(2, sizes.items[0], sizes.items[1], 4), NULL);
    wk_tensor *x = wk_requires_grad_(wk_to_device(values, device), true);
    wk_tensor *y = call(wk_permute(x, WK_DIMS(0, 3, 1, 2)));
    wk_backward(sum_of(wk_mul(y, uneven_weights(y, WK_FLOAT32))));
    return moved_to(WK_CPU, WK_TENSORS(y, wk_grad(x)));
}

LOOP_TEST(any_geometry_gives_what_the_cpu_gives, 2)
{
    wk_device device = open_test_device();
    for (uint64_t seed = 0; seed < 60; seed++) {
        wk_tensors actual = value_and_gradient(_i ? random_pad : random_pool, seed, device);
        wk_tensors expected = value_and_gradient(_i ? random_pad : random_pool, seed, WK_CPU);
        for (int i = 0; i < 2; i++)
            ASSERT_CLOSE(actual.items[i], expected.items[i], 1e-4);
    }
}

TEST(taps_read_and_write_the_ring_as_on_the_cpu)
{
    wk_device device = open_test_device();
    for (int i = 0; i < 40; i++) {
        wk_dims window = pair_from(1, 4), steps = pair_from(1, 5);
        taps_attrs attrs = {1,
                            (window.items[0] - 1) * window.items[1],
                            window.items[0],
                            window.items[1],
                            steps.items[0],
                            .rate = 3};
        int64_t length = attrs.stride * steps.items[1], width = number_from(1, 8);
        wk_tensor *block = wk_randn(WK_DIMS(2, length, width), NULL);
        wk_tensor *ring = wk_randn(WK_DIMS(2, attrs.history + length + i % 3, width), NULL);
        wk_tensors own = WK_TENSORS(block, ring, wk_randint(0, 1LL << 40, WK_DIMS(1), NULL));
        wk_tensors moved = moved_to(device, own);
        ck_assert_ptr_nonnull(moved.items);
        ASSERT_CLOSE(wk_to_device(apply(&taps_op, moved.items, 3, &attrs), WK_CPU),
                     apply(&taps_op, own.items, 3, &attrs), 0);
        ASSERT_CLOSE(wk_to_device(moved.items[TAPS_RING], WK_CPU), ring, 0);
    }
}
