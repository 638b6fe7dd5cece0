/* Clocks in nanoseconds, each from a start of its own. */
#ifndef LIBTENSOR_OS_CLOCK_H
#define LIBTENSOR_OS_CLOCK_H

#include <stdint.h>

enum {
    MICROSECOND = 1000,
    MILLISECOND = 1000 * MICROSECOND
};

/* It never goes back. */
int64_t wall_clock(void);

/* It stands still while this thread is off the CPU. Reading it takes a system call. */
int64_t thread_clock(void);

#endif
