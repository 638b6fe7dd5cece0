/* What wick_bench measures of the machine and of its own process. */
#ifndef BENCH_MEASURE_H
#define BENCH_MEASURE_H

/* From a clock that never jumps. */
double seconds_now(void);

/* The most memory that this process has had resident, or 0 if the system does not tell. */
double peak_resident_mb(void);

/* The most float32 GFLOP/s that `threads` threads reach together, in the instruction set that
 * wick uses. */
double measure_peak_gflops(int threads, double seconds);

#endif
