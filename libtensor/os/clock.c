#include "libtensor/os/clock.h"

#include <time.h>

static int64_t read_clock(clockid_t clock)
{
    struct timespec now = {0};
    clock_gettime(clock, &now);
    return (int64_t)now.tv_sec * 1000 * MILLISECOND + now.tv_nsec;
}

int64_t wall_clock(void)
{
    return read_clock(CLOCK_MONOTONIC);
}

int64_t thread_clock(void)
{
    return read_clock(CLOCK_THREAD_CPUTIME_ID);
}
