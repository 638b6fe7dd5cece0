/* Waiting for a word that another thread changes. */
#ifndef LIBTENSOR_OS_BELL_H
#define LIBTENSOR_OS_BELL_H

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

/* It starts as zeros. */
typedef struct bell {
    atomic_bool has_sleepers;
    bool is_ready;
    pthread_mutex_t lock;
    pthread_cond_t rung;
} bell;

/* Makes the bell ready, unless it is. One thread at a time may call this. */
bool bell_prepare(bell *self);

/* Waits while `word` holds `value`: at first on the CPU, which it offers to other threads, and then
 * asleep. Returns false if it has slept for a second with no ring. */
bool bell_wait(bell *self, const _Atomic uintptr_t *word, uintptr_t value);

/* Call this after changing the word. It makes no system call unless a thread sleeps. */
void bell_ring(bell *self);

#endif
