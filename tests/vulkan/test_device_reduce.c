/* What the samples cannot say of reductions, scans and sorts on a device. */
#include "libtensor/base/error.h"
#include "libtensor/vulkan/kernels/teams.h"
#include "tests/support/test.h"

static void assert_same_values(wk_tensor *actual, wk_tensor *expected)
{
    ASSERT_CLOSE(wk_to_device(actual, WK_CPU), wk_to_device(expected, WK_CPU), 0);
}

static const int64_t awkward_shapes[][3] = {{1, 1, 1},    {3, 4, 5},    {1, 1023, 1}, {2, 1024, 1},
                                            {1, 1025, 3}, {257, 3, 2},  {1, 8192, 1}, {1, 8196, 1},
                                            {2, 257, 33}, {1, 1029, 8}, {5, 64, 12},  {1, 4097, 2}};

/* With whole values, any order of the sums gives the CPU's bits. */
LOOP_TEST(every_element_counts_once_along_any_dimension, COUNT_OF(awkward_shapes))
{
    wk_device device = open_test_device();
    const int64_t *sizes = awkward_shapes[_i];
    wk_seed((uint64_t)_i);
    wk_tensor *x =
        wk_to(wk_randint(-99, 99, WK_DIMS(sizes[0], sizes[1], sizes[2]), NULL), WK_FLOAT32);
    wk_tensor *moved = wk_to_device(x, device);
    for (int dim = 0; dim < 3; dim++) {
        assert_same_values(wk_sum(moved, WK_DIMS(dim), false), wk_sum(x, WK_DIMS(dim), false));
        wk_dims others = WK_DIMS((dim + 1) % 3, (dim + 2) % 3);
        assert_same_values(wk_sum(moved, others, false), wk_sum(x, others, false));
        assert_same_values(wk_argmax(moved, dim, false), wk_argmax(x, dim, false));
        assert_same_values(wk_cumsum(moved, dim), wk_cumsum(x, dim));
    }
    assert_same_values(wk_argsort(moved, 1, true), wk_argsort(x, 1, true));
}

TEST(a_sum_has_the_same_bits_each_time)
{
    wk_tensor *x = wk_to_device(wk_randn(WK_DIMS(3000, 20), NULL), open_test_device());
    assert_same_values(wk_sum(x, WK_NO_DIMS, false), wk_sum(x, WK_NO_DIMS, false));
    assert_same_values(wk_sum(x, WK_DIMS(0), false), wk_sum(x, WK_DIMS(0), false));
}

/* No thread of one group could make that many trips through its loop. */
TEST(a_very_long_line_is_summed_whole)
{
    wk_tensor *one = wk_to_device(wk_ones(WK_DIMS(1), WK_OPTS(wk_tensor_opts, .dtype = WK_INT8)),
                                  open_test_device());
    ck_assert_int_eq(wk_item_int(wk_sum(wk_expand(one, WK_DIMS(70000001)), WK_NO_DIMS, false)),
                     70000001);
}

TEST(a_sum_survives_an_overflow_on_the_way)
{
    wk_tensor *x = wk_to_device(FLOATS(WK_DIMS(4), 3e38, 3e38, -3e38, -2e38), open_test_device());
    ASSERT_CLOSE(wk_to_device(wk_sum(x, WK_NO_DIMS, false), WK_CPU), FLOATS(WK_NO_DIMS, 1e38),
                 1e-6);
}

TEST(the_gradient_of_a_product_waits_for_nothing)
{
    wk_device device = open_test_device();
    wk_tensor *x = wk_requires_grad_(wk_to_device(FLOATS(WK_DIMS(3), 2, 3, 4), device), true);
    int64_t waits = wk_device_usage_of(device).waits;
    wk_backward(wk_prod(x, WK_NO_DIMS, false));
    ck_assert_int_eq(wk_device_usage_of(device).waits, waits);
    ASSERT_VALUES(wk_to_device(wk_grad(x), WK_CPU), 12, 8, 6);
}

static void check_plan(line_shape shape)
{
    team_plan teams = plan_teams(shape);
    ck_assert_uint_eq(GROUP_SIZE % (teams.width * teams.spacing), 0);
    ck_assert_int_ge((int64_t)teams.parts * teams.part_length, shape.length);
    ck_assert_int_lt((int64_t)(teams.parts - 1) * teams.part_length, shape.length);
    ck_assert_int_ge((int64_t)teams.groups_per_part.size * (GROUP_SIZE / teams.width), shape.count);
    ck_assert_uint_le(teams.part_length / (4 * teams.width), shape.may_split ? 1024 : 4096);
    ck_assert(shape.may_split ? !decline_long_line(teams.parts) : teams.parts == 1);
}

/* Most of these sizes are too large to run in a test. */
TEST(teams_cover_their_lines_in_bounded_loops)
{
    for (int64_t count = 1; count <= INT32_MAX; count = 3 * count + 1) {
        for (int64_t length = 1; length <= INT32_MAX / count; length = 2 * length + 1) {
            for (int way = 0; way < 4; way++) {
                if (way & 1 || !decline_long_line(length))
                    check_plan((line_shape){count, length, way & 2 ? count : 0, 4, way & 1});
            }
        }
    }
}
