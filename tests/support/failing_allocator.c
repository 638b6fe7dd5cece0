#include <stdlib.h>

#include "tests/support/test.h"

static int calls, failing_call = -1;

static void *allocate(size_t size, void *user)
{
    (void)user;
    return calls++ == failing_call ? NULL : malloc(size);
}

static void release(void *memory, size_t size, void *user)
{
    (void)size;
    (void)user;
    free(memory);
}

static const wk_allocator counting_allocator = {allocate, release, NULL};

static void run_in_scope(void (*job)(void *context), void *context, int failing)
{
    wk_scope *scope = wk_scope_open();
    calls = 0;
    failing_call = failing;
    job(context);
    failing_call = -1;
    wk_scope_close(scope);
}

int fail_each_allocation(void (*job)(void *context), void *context)
{
    wk_set_cache_limit(0);
    wk_set_allocator(&counting_allocator);
    run_in_scope(job, context, -1); /* grows the scopes' own arrays, which then stay */
    ASSERT_OK();
    size_t held = wk_memory_held();
    int count = 0;
    for (;; count++) {
        run_in_scope(job, context, count);
        if (calls <= count)
            break;
        if (wk_error() != WK_ERROR_MEMORY)
            ck_abort_msg("allocation %d failed, and gave %d: %s", count, wk_error(),
                         wk_error_message());
        wk_clear_error();
        if (wk_memory_held() > held)
            ck_abort_msg("allocation %d failed, and %zu bytes leaked", count,
                         wk_memory_held() - held);
    }
    ASSERT_OK();
    wk_set_allocator(NULL);
    wk_set_cache_limit(SIZE_MAX);
    return count;
}

int count_steady_allocations(void (*job)(void *context), void *context)
{
    wk_set_allocator(&counting_allocator);
    for (int run = 0; run < 3; run++)
        run_in_scope(job, context, -1);
    ASSERT_OK();
    wk_set_allocator(NULL);
    return calls;
}
