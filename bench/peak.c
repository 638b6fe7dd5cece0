/* The machine's limit: multiply-adds on registers alone, in enough chains to hide their latency. */
#include <math.h>
#include <pthread.h>
#include <string.h>
#include <wick/wick.h>

#include "bench/measure.h"

enum {
    CHAINS = 12,
    ROUNDS = 1 << 20,
    MOST_THREADS = 1024
};

/* Defines a function that does a fixed amount of work, and stores how many operations that was. */
#define DEFINE_LOAD(name, bytes)                                                             \
    static void *name(void *operations)                                                      \
    {                                                                                        \
        typedef float lanes __attribute__((vector_size(bytes)));                             \
        volatile float opaque = 0.5F;                                                        \
        lanes factor = (lanes){0} + opaque, sums[CHAINS];                                    \
        _Pragma("GCC unroll 12") for (int c = 0; c < CHAINS; c++) sums[c] = factor + opaque; \
        for (int round = 0; round < ROUNDS; round++) {                                       \
            _Pragma("GCC unroll 12") for (int c = 0; c < CHAINS; c++) sums[c] =              \
                sums[c] * factor + factor;                                                   \
        }                                                                                    \
        _Pragma("GCC unroll 12") for (int c = 0; c < CHAINS; c++)                            \
        {                                                                                    \
            volatile lanes kept = sums[c];                                                   \
            (void)kept;                                                                      \
        }                                                                                    \
        *(double *)operations = 2.0 * ROUNDS * CHAINS * (bytes) / sizeof(float);             \
        return NULL;                                                                         \
    }

// clang-format off
DEFINE_LOAD(load_128, 16)
#ifdef __x86_64__
__attribute__((target("avx2,fma"))) DEFINE_LOAD(load_256, 32)
__attribute__((target("avx512f"))) DEFINE_LOAD(load_512, 64)
#endif

typedef void *load_function(void *operations);
// clang-format on

static load_function *load_for(const char *isa)
{
#ifdef __x86_64__
    if (isa && strcmp(isa, "avx512") == 0)
        return load_512;
    if (isa && strcmp(isa, "avx2") == 0)
        return load_256;
#endif
    (void)isa;
    return load_128;
}

static double run_once(load_function *load, int count)
{
    pthread_t threads[MOST_THREADS];
    double operations[MOST_THREADS], total = 0, start = seconds_now();
    int started = 0;
    while (started < count && started < MOST_THREADS &&
           pthread_create(&threads[started], NULL, load, &operations[started]) == 0)
        started++;
    for (int i = 0; i < started; i++) {
        pthread_join(threads[i], NULL);
        total += operations[i];
    }
    return total / (seconds_now() - start) / 1e9;
}

double measure_peak_gflops(int threads, double seconds)
{
    load_function *load = load_for(wk_isa());
    double end = seconds_now() + seconds, best = run_once(load, threads);
    while (seconds_now() < end)
        best = fmax(best, run_once(load, threads));
    return best;
}
