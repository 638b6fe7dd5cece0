#include <stdlib.h>

#include "tests/support/test.h"

enum {
    BUDGET = 3 << 20,
    MEGABYTE_OF_FLOATS = 1 << 18
};

static void *allocate_within_budget(size_t size, void *user)
{
    (void)user;
    return wk_memory_held() + size <= BUDGET ? malloc(size) : NULL;
}

static void release(void *memory, size_t size, void *user)
{
    (void)size, (void)user;
    free(memory);
}

TEST(the_cache_gives_way_before_memory_runs_out)
{
    static const wk_allocator limited = {allocate_within_budget, release, NULL};
    wk_set_allocator(&limited);
    wk_drop(wk_empty(WK_DIMS(MEGABYTE_OF_FLOATS), NULL));
    ck_assert_uint_gt(wk_memory_held(), 1 << 20);
    ck_assert_ptr_nonnull(wk_empty(WK_DIMS(2, MEGABYTE_OF_FLOATS), NULL));
    wk_empty(WK_DIMS(MEGABYTE_OF_FLOATS), NULL);
    ASSERT_ERROR(WK_ERROR_MEMORY, "out of memory");
}

TEST(an_allocator_needs_both_functions)
{
    wk_set_allocator(&(wk_allocator){.release = release});
    ASSERT_ERROR(WK_ERROR_ARGUMENT, "needs both");
}
