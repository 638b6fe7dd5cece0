#include <pthread.h>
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

static void *release_batch(void *batch)
{
    size_t before = wk_memory_held();
    wk_release(batch);
    ck_assert_uint_le(wk_memory_held(), before - (1 << 20));
    return NULL;
}

static void grow_by_joining(int pieces)
{
    wk_tensor *all = NULL, *piece = wk_empty(WK_DIMS(MEGABYTE_OF_FLOATS / 8), NULL);
    wk_set(&all, piece);
    for (int i = 1; i < pieces; i++) {
        wk_scope *scope = wk_scope_open();
        wk_set(&all, wk_cat(WK_TENSORS(all, piece), 0));
        wk_scope_close(scope);
    }
    wk_release(all);
}

TEST(a_thread_keeps_none_of_anothers_memory)
{
    for (int i = 0; i < 100; i++) {
        wk_tensor *batch = wk_keep(wk_empty(WK_DIMS(MEGABYTE_OF_FLOATS), NULL));
        wk_drop(batch);
        pthread_t thread;
        pthread_create(&thread, NULL, release_batch, batch);
        pthread_join(thread, NULL);
    }
    /* Nor does what it gave away count as in use. */
    grow_by_joining(32);
    ck_assert_uint_lt(wk_memory_peak(), 25 << 20);
}

/* The last join has two tensors of 12 MiB alive, each in a block of 14. */
TEST(a_growing_tensor_holds_twice_what_is_in_use)
{
    grow_by_joining(96);
    ck_assert_uint_le(wk_memory_peak(), (2 * 28 + 5) << 20);
}

TEST(an_old_peak_is_forgotten)
{
    wk_drop(wk_empty(WK_DIMS(16, MEGABYTE_OF_FLOATS), NULL));
    for (int i = 0; i < 2000000 && wk_memory_held() > 1 << 20; i++)
        wk_drop(wk_scalar(i));
    ck_assert_uint_lt(wk_memory_held(), 1 << 20);
}

static void use_many_sizes(void *unused)
{
    (void)unused;
    wk_tensor *x = wk_empty(WK_DIMS(16, MEGABYTE_OF_FLOATS), NULL);
    for (int64_t size = wk_numel(x) / 2; size > 0; size /= 2) {
        wk_tensor *smaller = wk_empty(WK_DIMS(size), NULL);
        wk_drop(x);
        x = smaller;
    }
    for (int i = 0; i < 5000; i++)
        wk_scalar(i);
}

TEST(a_steady_step_of_many_sizes_needs_no_allocator)
{
    ck_assert_int_eq(count_steady_allocations(use_many_sizes, NULL), 0);
}
