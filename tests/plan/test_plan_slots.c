/* A large plan for several threads places its values in another way than one for a single thread.
 */
#include "tests/support/test.h"

/* Values of many sizes and lifetimes, of which some are written over. */
static wk_tensors hourglass(wk_tensors inputs, void *unused)
{
    (void)unused;
    wk_tensor *levels[5] = {wk_tanh(inputs.items[0])};
    for (int i = 1; i < 5; i++)
        levels[i] = wk_cumsum(wk_slice(levels[i - 1], 0, 0, INT64_MAX, 2), 1);
    wk_tensor *x = levels[4];
    for (int i = 3; i >= 0; i--)
        x = wk_add(wk_softmax(wk_cat(WK_TENSORS(x, wk_neg(x)), 0), 1), levels[i]);
    return WK_TENSORS(wk_flip(x, WK_DIMS(0)));
}

TEST(values_that_share_a_slot_never_meet)
{
    wk_tensors x = WK_TENSORS(wk_randn(WK_DIMS(256, 257), NULL));
    wk_plan *alone = wk_plan_function(hourglass, NULL, x, WK_OPTS(wk_plan_opts, .num_threads = 1));
    wk_plan *shared = wk_plan_function(hourglass, NULL, x, WK_OPTS(wk_plan_opts, .num_threads = 2));
    for (int run = 0; run < 2; run++)
        ASSERT_CLOSE(wk_tensor_at(wk_plan_forward(shared, x), 0), hourglass(x, NULL).items[0],
                     1e-6);
    ck_assert_uint_le(wk_plan_block_size(shared), 2 * wk_plan_block_size(alone));
}
