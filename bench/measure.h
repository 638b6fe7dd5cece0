/* What the benchmarks measure of the machine and of their own process. */
#ifndef BENCH_MEASURE_H
#define BENCH_MEASURE_H

/* From a clock that never jumps. */
double seconds_now(void);

enum {
    FEWEST_CALLS = 3
};

/* The median time of a call, after three to warm up. It calls for `seconds`, and at least `fewest`
 * times. */
double median_seconds(void (*call)(void *user), void *user, double seconds, double fewest);

/* The same for the mean, which also counts the rare calls that stall. */
double mean_seconds(void (*call)(void *user), void *user, double seconds, double fewest);

/* The most memory that this process has had resident, or 0 if the system does not tell. */
double peak_resident_mb(void);

/* The most float32 GFLOP/s that `threads` threads reach together, in the instruction set that
 * wick uses. */
double measure_peak_gflops(int threads, double seconds);

#endif
