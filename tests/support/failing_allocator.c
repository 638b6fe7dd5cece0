#include <stdio.h>
#include <stdlib.h>

#include "libtensor/base/memory.h"
#include "libtensor/os/thread.h"
#include "tests/support/test.h"

/* With this many handles or scopes, the request for a larger array is told apart by its size. */
enum {
    CROWD = 2048,
    SMALLEST_GROWTH = 2 * CROWD * sizeof(void *)
};

typedef struct trial {
    void (*job)(void *context);
    void *context;
    size_t held;
} trial;

static int calls, failing_call = -1;
static bool stays_failing, has_failed;
static size_t *lowered_capacity, real_capacity;

static void restore_capacity(void)
{
    if (lowered_capacity)
        *lowered_capacity = real_capacity;
    lowered_capacity = NULL;
}

static bool refuses_growth(size_t size)
{
    const thread_state *thread = &this_thread;
    if (!lowered_capacity || size < SMALLEST_GROWTH ||
        (thread->handle_count < thread->handle_capacity &&
         thread->scope_count < thread->scope_capacity))
        return false;
    if (!stays_failing)
        restore_capacity();
    return true;
}

static void *allocate(size_t size, void *user)
{
    (void)user;
    bool fails = calls++ == failing_call || refuses_growth(size) || (stays_failing && has_failed);
    has_failed |= fails;
    return fails ? NULL : malloc(size);
}

static void release(void *memory, size_t size, void *user)
{
    (void)size;
    (void)user;
    free(memory);
}

static const wk_allocator counting_allocator = {allocate, release, NULL};

/* Returns whether an allocation failed, and checks what came of that. */
static bool run_job(const trial *run, const char *what, int number)
{
    wk_scope *scope = wk_scope_open();
    calls = 0;
    run->job(run->context);
    bool did_fail = has_failed;
    failing_call = -1;
    has_failed = false;
    restore_capacity();
    wk_scope_close(scope);
    if (wk_error() != (did_fail ? WK_ERROR_MEMORY : WK_OK))
        ck_abort_msg("%s %d gave %d: %s", what, number, wk_error(), wk_error_message());
    wk_clear_error();
    if (did_fail && wk_memory_held() > run->held)
        ck_abort_msg("%s %d failed, and %zu bytes leaked", what, number,
                     wk_memory_held() - run->held);
    return did_fail;
}

static int fail_each_call(const trial *run)
{
    for (int count = 0;; count++) {
        failing_call = count;
        if (!run_job(run, "allocation", count))
            return count;
    }
}

/* A new handle or scope allocates only if the thread's array of them is full. So this pretends that
 * the array has room for one more, then for two, and so on. */
static int fail_each_growth(const trial *run, size_t used, size_t *capacity, const char *what)
{
    real_capacity = *capacity;
    for (int count = 0; used + (size_t)count < real_capacity; count++) {
        lowered_capacity = capacity;
        *capacity = used + (size_t)count;
        if (!run_job(run, what, count))
            return count;
    }
    ck_abort_msg("the job needs too many %ss at once", what);
}

static wk_scope *open_crowded_scope(void)
{
    thread_state *thread = &this_thread;
    memory_reserve(&thread->handles, &thread->handle_capacity,
                   thread->handle_count + (size_t)16 * CROWD, sizeof *thread->handles);
    memory_reserve(&thread->scopes, &thread->scope_capacity,
                   thread->scope_count + (size_t)2 * CROWD, sizeof *thread->scopes);
    wk_scope *outermost = wk_scope_open();
    void *handle = wk_handle_new(1, NULL);
    for (int i = 0; i < CROWD; i++) {
        wk_share(handle);
        wk_scope_open();
    }
    return outermost;
}

int fail_each_allocation(void (*job)(void *context), void *context)
{
    wk_set_cache_limit(0);
    wk_set_allocator(&counting_allocator);
    wk_scope *crowded = open_crowded_scope();
    trial run = {job, context, 0};
    run_job(&run, "run", 0); /* what it makes on first use may stay */
    run.held = wk_memory_held();
    uint64_t descriptors = open_descriptors();
    thread_state *thread = &this_thread;
    int count = fail_each_call(&run);
    count += fail_each_growth(&run, thread->handle_count, &thread->handle_capacity, "handle");
    count += fail_each_growth(&run, thread->scope_count + 1, &thread->scope_capacity, "scope");
    ck_assert_msg(open_descriptors() == descriptors, "a file was left open");
    wk_scope_close(crowded);
    wk_set_allocator(NULL);
    wk_set_cache_limit(SIZE_MAX);
    if (getenv("COUNT_FAILURES"))
        printf("%d failed allocations\n", count);
    return count;
}

int exhaust_memory_at_each_allocation(void (*job)(void *context), void *context)
{
    stays_failing = true;
    int count = fail_each_allocation(job, context);
    stays_failing = false;
    return count;
}

int count_steady_allocations(void (*job)(void *context), void *context)
{
    wk_set_allocator(&counting_allocator);
    for (int run = 0; run < 3; run++)
        run_job(&(trial){job, context, 0}, "run", run);
    wk_set_allocator(NULL);
    return calls;
}
