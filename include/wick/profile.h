/* Seeing the time: what each op costs, in ordinary calls, backward passes, optimizers and plans. */
#ifndef WICK_PROFILE_H
#define WICK_PROFILE_H

#include <wick/error.h>

WK_BEGIN_API

typedef struct wk_profile wk_profile;

/* Starts to count the ops that this thread computes. Views compute nothing, and are left out. A
 * thread has one running profile at a time, and a plan allocates and reads the clock under it. An
 * op on a device is waited for. The result is a handle, and the profile runs until wk_profile_stop
 * or the end of the thread. */
wk_profile *wk_profile_start(void);

/* Stops a profile, on the thread that started it. It also works while an error is pending, and does
 * nothing if the profile is not running on this thread. */
void wk_profile_stop(wk_profile *profile);

typedef struct wk_profile_row {
    const char *op;
    int64_t calls;
    double seconds; /* on the clock, however many threads helped */

    /* Twice the multiply-adds that define a product, convolution, attention or recurrence, whatever
     * algorithm computed it. It is 0 for other ops. */
    double flops;

    size_t peak_bytes; /* the most that one call took for its results and its scratch memory */

    int64_t fallbacks; /* the calls on a device's tensors that the CPU computed in its place */
} wk_profile_row;

typedef struct wk_profile_rows {
    const wk_profile_row *items;
    int64_t count;
} wk_profile_rows;

/* A row for each op so far, with the slowest first, as a list of the current scope. */
wk_profile_rows wk_profile_ops(const wk_profile *profile);

/* The same as a table, with each op's share of the time and its GFLOP/s, as text of the scope. */
const char *wk_profile_to_string(const wk_profile *profile);

WK_END_API

#endif
