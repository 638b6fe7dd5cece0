/* The helper threads, which all callers share. */
#ifndef LIBTENSOR_OS_THREAD_POOL_H
#define LIBTENSOR_OS_THREAD_POOL_H

typedef void pool_task(void *context, int part);

/* Calls `task` once for each of up to MAX_THREADS parts, and returns when all are done. This thread
 * does those that no helper has begun, which may be all. Helpers join only while they and their
 * callers are no more than `cpus`. */
void pool_run(int parts, int cpus, pool_task *task, void *context);

#endif
