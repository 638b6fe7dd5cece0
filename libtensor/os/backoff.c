#include "libtensor/os/backoff.h"

#include "libtensor/tensor/dims.h"

enum {
    MOST_DEBT = 20 * MILLISECOND,      /* even an idle machine has a stall now and then */
    TRIAL_ALLOWANCE = 1 * MILLISECOND, /* after a pause, for waking the helpers */
    SHORTEST_PAUSE = 16 * MILLISECOND,
    LONGEST_PAUSE = 512 * MILLISECOND
};

static void store(_Atomic int64_t *place, int64_t value)
{
    atomic_store_explicit(place, value, memory_order_relaxed);
}

bool backoff_allows_help(const backoff *self, int64_t now)
{
    return now >= self->resume_time;
}

/* Each trial that fails doubles the pause, until the helpers have paid off their debt. */
void backoff_count_job(backoff *self, int64_t now, int64_t saved, int64_t delay)
{
    /* Where threads stall in jobs, the caller also does between them, which nothing measures. */
    int64_t cost = delay > SHORTEST_STALL ? 2 * delay : delay;
    int64_t debt = max_int64(self->debt + cost - saved, 0);
    if (debt > MOST_DEBT) {
        int64_t pause = min_int64(max_int64(2 * self->pause, SHORTEST_PAUSE), LONGEST_PAUSE);
        store(&self->pause, pause);
        store(&self->resume_time, now + pause);
        debt = MOST_DEBT - TRIAL_ALLOWANCE;
    } else if (debt == 0) {
        store(&self->pause, 0);
    }
    store(&self->debt, debt);
}
