#include "libtensor/os/parallel.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <wick/runtime.h>

#include "libtensor/os/cpus.h"
#include "libtensor/os/thread_pool.h"
#include "libtensor/tensor/dims.h"

#ifdef WICK_THREADS
#define HAS_THREADS true
#else
#define HAS_THREADS false
#endif

static _Atomic int thread_limit; /* 0 until it is first needed */
static _Atomic int cpu_count;    /* 0 where no helper may run */

/* The helpers do not survive a fork, and the child of a process with threads may start none. */
static void after_fork_in_child(void)
{
    cpu_count = 0;
    thread_limit = 1;
}

static void count_cpus(void)
{
    cpu_count = (int)min_int64(usable_cpu_count(), MAX_THREADS);
}

static void read_default_limit(void)
{
    if (!HAS_THREADS || pthread_atfork(NULL, NULL, after_fork_in_child) != 0) {
        thread_limit = 1;
        return;
    }
    count_cpus();
    const char *setting = getenv("OMP_NUM_THREADS");
    long wanted = setting ? strtol(setting, NULL, 10) : 0;
    thread_limit = wanted > 0 ? (int)min_int64(wanted, MAX_THREADS) : cpu_count;
}

int parallel_thread_limit(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    if (atomic_load_explicit(&thread_limit, memory_order_relaxed) == 0)
        pthread_once(&once, read_default_limit);
    return atomic_load_explicit(&thread_limit, memory_order_relaxed);
}

static bool may_have_helpers(void)
{
    parallel_thread_limit(); /* its first call counts the CPUs */
    return HAS_THREADS && cpu_count > 1;
}

int wk_num_threads(void)
{
    return parallel_thread_limit();
}

wk_status wk_set_num_threads(int count)
{
    API_CALL;
    if (count < 1 || count > MAX_THREADS) {
        record_error(WK_ERROR_ARGUMENT, "%d threads are outside the limits of 1 and %d", count,
                     MAX_THREADS);
        return wk_error();
    }
    parallel_thread_limit();
    if (!HAS_THREADS || cpu_count == 0)
        return WK_OK;
    if (count > cpu_count) /* the process may have been given more since */
        count_cpus();
    thread_limit = count;
    return WK_OK;
}

int parallel_range_count(int64_t count, int64_t grain)
{
    if (count / 2 < grain)
        return 1;
    return (int)max_int64(min_int64(count / max_int64(grain, 1), parallel_workers()), 1);
}

typedef struct split {
    int64_t count;
    int ranges;
    parallel_task *task;
    void *context;
} split;

static int64_t range_start(const split *s, int range)
{
    return s->count / s->ranges * range + min_int64(range, s->count % s->ranges);
}

static void run_range(void *context, int range)
{
    const split *s = context;
    s->task(s->context, range_start(s, range), range_start(s, range + 1), range);
}

void parallel_for(int64_t count, int64_t grain, parallel_task *task, void *context)
{
    split whole = {count, parallel_range_count(count, grain), task, context};
    if (whole.ranges == 1) {
        if (count > 0)
            task(context, 0, count, 0);
        return;
    }
    int workers = this_thread.workers;
    this_thread.workers = 1;
    if (may_have_helpers()) {
        pool_run(whole.ranges, cpu_count, run_range, &whole);
    } else {
        for (int range = 0; range < whole.ranges; range++)
            run_range(&whole, range);
    }
    this_thread.workers = workers;
}
