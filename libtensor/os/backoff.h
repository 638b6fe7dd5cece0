/* Whether the pool's helpers pay. Where other programs want the CPUs, a thread can lose its own for
 * milliseconds in the middle of a part, and then the caller is faster alone. */
#ifndef LIBTENSOR_OS_BACKOFF_H
#define LIBTENSOR_OS_BACKOFF_H

#include <stdatomic.h>
#include <stdbool.h>

#include "libtensor/os/clock.h"

/* Waking a thread takes less than this, and a scheduler's turn more. */
enum {
    SHORTEST_STALL = 250 * MICROSECOND
};

/* It starts as zeros. Times are in nanoseconds. Callers share it, and may lose each other's
 * updates.
 */
typedef struct backoff {
    _Atomic int64_t debt; /* what helpers have cost lately, beyond what they saved */
    _Atomic int64_t pause, resume_time;
} backoff;

bool backoff_allows_help(const backoff *self, int64_t now);

/* Counts a job that has just ended. `saved` is the work that was done beside that of its busiest
 * thread, and `delay` is how much longer the job took than that thread worked. */
void backoff_count_job(backoff *self, int64_t now, int64_t saved, int64_t delay);

#endif
