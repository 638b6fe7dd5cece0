#include "libtensor/os/parallel.h"

#include <pthread.h>
#include <stdatomic.h>
#include <wick/runtime.h>

#include "libtensor/tensor/dims.h"

#ifdef _OPENMP
#include <omp.h>
#endif

static _Atomic int thread_limit; /* 0 until it is first needed */
static _Atomic bool single_threaded;

#ifdef _OPENMP
/* OpenMP's threads do not survive a fork, and a child that waits for them hangs. */
static void after_fork_in_child(void)
{
    single_threaded = true;
    thread_limit = 1;
}

static void read_default_limit(void)
{
    pthread_atfork(NULL, NULL, after_fork_in_child);
    thread_limit = (int)min_int64(omp_get_max_threads(), MAX_THREADS);
}
#else
static void read_default_limit(void)
{
    single_threaded = true;
    thread_limit = 1;
}
#endif

int parallel_thread_limit(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    if (atomic_load_explicit(&thread_limit, memory_order_relaxed) == 0)
        pthread_once(&once, read_default_limit);
    return atomic_load_explicit(&thread_limit, memory_order_relaxed);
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
    thread_limit = single_threaded ? 1 : count;
    return WK_OK;
}

int parallel_range_count(int64_t count, int64_t grain)
{
    if (count / 2 < grain)
        return 1;
    return (int)max_int64(min_int64(count / max_int64(grain, 1), parallel_workers()), 1);
}

static int64_t range_start(int64_t count, int ranges, int range)
{
    return count / ranges * range + min_int64(range, count % ranges);
}

void parallel_for(int64_t count, int64_t grain, parallel_task *task, void *context)
{
    int ranges = parallel_range_count(count, grain);
    if (ranges == 1) {
        if (count > 0)
            task(context, 0, count, 0);
        return;
    }
    /* The team keeps one size, since OpenMP ends and restarts threads when that changes. */
    int workers = this_thread.workers;
    this_thread.workers = 1;
    /* A forked child keeps the split that a plan was made for, and does all of it itself. */
#ifdef _OPENMP
#pragma omp parallel for num_threads(single_threaded ? 1 : workers) schedule(static, 1)
#endif
    for (int range = 0; range < ranges; range++)
        task(context, range_start(count, ranges, range), range_start(count, ranges, range + 1),
             range);
    this_thread.workers = workers;
}
