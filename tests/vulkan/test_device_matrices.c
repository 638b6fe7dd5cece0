/* Cooperative matrices. WICK_TEST_MATRICES says that the build and the device must have them. */
#include <stdlib.h>

#include "libtensor/vulkan/kernels/product_launch.h"
#include "tests/support/test.h"

/* The sums on the way are far too large for float16. */
TEST(halves_are_summed_in_float32)
{
    wk_device device = open_test_device();
    ck_assert(!getenv("WICK_TEST_MATRICES") || wk_devices().items[device - 1].has_matrices);
    const wk_tensor_opts *half = WK_OPTS(wk_tensor_opts, .dtype = WK_FLOAT16);
    wk_tensor *a = wk_full(WK_DIMS(160, 128), 1000, half);
    wk_tensor *b = wk_full(WK_DIMS(128, 192), 1000, half);
    wk_fill_(wk_slice(b, 0, 63, 126, 1), -1000);
    wk_fill_(wk_slice(b, 0, 126, 128, 1), 0.5);
    ASSERT_CLOSE(wk_to_device(wk_matmul(wk_to_device(a, device), wk_to_device(b, device)), WK_CPU),
                 wk_full(WK_DIMS(160, 192), 1000, half), 0);
}

TEST(the_shader_takes_the_matrices_that_gpus_have)
{
    bool is_built = can_multiply_with((block_shape){8, 8, 8}, 8);
    ck_assert(is_built || !getenv("WICK_TEST_MATRICES"));
    for (int subgroup = 32; subgroup <= 64; subgroup *= 2) {
        ck_assert(can_multiply_with((block_shape){16, 16, 16}, subgroup) == is_built);
        ck_assert(can_multiply_with((block_shape){16, 8, 16}, subgroup) == is_built);
        ck_assert(can_multiply_with((block_shape){8, 16, 16}, subgroup) == is_built);
        ck_assert(!can_multiply_with((block_shape){64, 64, 16}, subgroup));
    }
    ck_assert(!can_multiply_with((block_shape){16, 16, 16}, 8));
}

TEST(the_environment_can_turn_them_off)
{
    setenv("WICK_MATRICES", "0", true);
    wk_device device = open_test_device();
    ck_assert(!wk_devices().items[device - 1].has_matrices);
}
