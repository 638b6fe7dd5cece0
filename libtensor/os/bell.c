#include "libtensor/os/bell.h"

#include <sched.h>
#include <time.h>

#include "libtensor/os/clock.h"

enum {
    SPIN_TIME = 1 * MILLISECOND, /* longer than the gaps between the kernels of a step */
    YIELD_INTERVAL = 50 * MICROSECOND,
    SPINS_PER_CLOCK_READ = 32
};

bool bell_prepare(bell *self)
{
    if (self->is_ready)
        return true;
    if (pthread_mutex_init(&self->lock, NULL) != 0)
        return false;
    self->is_ready = pthread_cond_init(&self->rung, NULL) == 0;
    if (!self->is_ready)
        pthread_mutex_destroy(&self->lock);
    return self->is_ready;
}

static void relax_cpu(void)
{
#if defined(__x86_64__) || defined(__i386__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("yield");
#endif
}

static bool changes_soon(const _Atomic uintptr_t *word, uintptr_t value)
{
    for (int i = 0; i < SPINS_PER_CLOCK_READ; i++) {
        if (*word != value)
            return true;
        relax_cpu();
    }
    return false;
}

/* The thread that is awaited may be in line for this very CPU. */
static bool changes_while_spinning(const _Atomic uintptr_t *word, uintptr_t value)
{
    int64_t start = wall_clock(), last_yield = start;
    for (int64_t now = start; now - start < SPIN_TIME; now = wall_clock()) {
        if (now - last_yield > YIELD_INTERVAL) {
            sched_yield();
            last_yield = now;
        }
        if (changes_soon(word, value))
            return true;
    }
    return false;
}

/* It cannot be cancelled, since the waiter's stack may be in use by other threads. */
static bool sleep_until_rung(bell *self, const _Atomic uintptr_t *word, uintptr_t value)
{
    struct timespec deadline;
    clock_gettime(CLOCK_REALTIME, &deadline);
    deadline.tv_sec++;
    int cancel_state;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    pthread_mutex_lock(&self->lock);
    self->has_sleepers = true;
    bool rung = *word != value || pthread_cond_timedwait(&self->rung, &self->lock, &deadline) == 0;
    pthread_mutex_unlock(&self->lock);
    pthread_setcancelstate(cancel_state, &cancel_state);
    return rung;
}

bool bell_wait(bell *self, const _Atomic uintptr_t *word, uintptr_t value)
{
    while (!changes_soon(word, value) && !changes_while_spinning(word, value)) {
        if (!sleep_until_rung(self, word, value))
            return false;
    }
    return true;
}

void bell_ring(bell *self)
{
    if (!self->has_sleepers || !atomic_exchange(&self->has_sleepers, false))
        return;
    /* A sleeper holds the lock from its look at the word until it waits. */
    pthread_mutex_lock(&self->lock);
    pthread_mutex_unlock(&self->lock);
    pthread_cond_broadcast(&self->rung);
}
