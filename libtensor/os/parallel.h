/* All of wick's threading. */
#ifndef LIBTENSOR_OS_PARALLEL_H
#define LIBTENSOR_OS_PARALLEL_H

#include "libtensor/os/thread.h"

enum {
    MAX_THREADS = 1024
};

/* About as many cheap elements as make it worth waking a thread. */
enum {
    ELEMENTWISE_GRAIN = 32768
};

/* Does the items from `begin` up to `end`. `worker` is below parallel_workers(), and picks this
 * thread's part of the scratch memory. A task allocates nothing, and records no error. */
typedef void parallel_task(void *context, int64_t begin, int64_t end, int worker);

/* Splits `count` items into even ranges of at least `grain`, at most one for each worker. The split
 * depends on nothing else, so results are repeatable. Inside a task it runs on the same thread. */
void parallel_for(int64_t count, int64_t grain, parallel_task *task, void *context);

/* How many ranges parallel_for would make: the workers that it uses are those below this. */
int parallel_range_count(int64_t count, int64_t grain);

/* The most workers that the running kernel may use. It is the same in `prepare` and in `run`. */
static inline int parallel_workers(void)
{
    return this_thread.workers > 1 ? this_thread.workers : 1;
}

/* The process's setting, from which this_thread.workers is taken when a kernel starts. */
int parallel_thread_limit(void);

#endif
