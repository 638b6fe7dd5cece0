/* Settings of the whole process: threads, the instruction set and memory. */
#ifndef WICK_RUNTIME_H
#define WICK_RUNTIME_H

#include <wick/error.h>

WK_BEGIN_API

/* Sets how many threads an op may use, from 1 to 1024. The default is OMP_NUM_THREADS, or else one
 * for each CPU that the affinity and the container's quota allow. With 1, no thread is started. */
wk_status wk_set_num_threads(int count);

/* How many threads an op may use: always 1 in a forked child or a build without WICK_THREADS. */
int wk_num_threads(void);

/* Chooses the float32 kernels: "avx512", "avx2", "neon" or "scalar". One that this CPU lacks is an
 * error. The default is the environment's WICK_ISA, or else the best that the CPU has. */
wk_status wk_set_isa(const char *name);

/* The name of the instruction set in use, or NULL with an error if WICK_ISA cannot be used. */
const char *wk_isa(void);

/* Where wick's memory comes from. `allocate` aligns as malloc does, and may return NULL. */
typedef struct wk_allocator {
    void *(*allocate)(size_t size, void *user);
    void (*release)(void *memory, size_t size, void *user);
    void *user;
} wk_allocator;

/* Uses `allocator` from now on, or malloc if it is NULL, and empties this thread's cache. Memory
 * goes back to the allocator that it came from, so the struct must outlive all of it. */
wk_status wk_set_allocator(const wk_allocator *allocator);

/* Limits the freed memory that each thread keeps for reuse. The default is 2 GiB; 0 keeps none.
 * Below that, a thread holds at most about twice what it has lately had in use. */
void wk_set_cache_limit(size_t bytes);

/* Gives this thread's cached memory back to the allocator. */
void wk_empty_cache(void);

/* The bytes that all threads now hold from the allocator, caches included. Released handles that
 * have left the caches, which wick keeps from malloc to notice their use, do not count. */
size_t wk_memory_held(void);

/* The most that wk_memory_held has been since the start or since wk_reset_memory_peak. */
size_t wk_memory_peak(void);

/* Sets the peak to what is held now. */
void wk_reset_memory_peak(void);

WK_END_API

#endif
