/* A caller offers its job to free helpers, and each thread then claims parts, starting with its
 * own. When none is left, the caller withdraws the offers that nobody took, and waits for the rest.
 */
#include "libtensor/os/thread_pool.h"

#include <fenv.h>
#include <signal.h>

#include "libtensor/os/backoff.h"
#include "libtensor/os/bell.h"
#include "libtensor/os/clock.h"
#include "libtensor/os/cpus.h"
#include "libtensor/os/parallel.h"
#include "libtensor/tensor/dims.h"

enum {
    CACHE_LINE = 64,
    START_RETRY_TIME = 500 * MILLISECOND
};

/* It lies on its caller's stack. */
typedef struct job {
    _Alignas(CACHE_LINE) pool_task *task;
    void *context;
    int parts;
    fenv_t float_mode;
    atomic_bool claimed[MAX_THREADS];
} job;

/* A helper's state is one of the first two, or the address of the job that it is offered, to which
 * it adds TAKEN while it works. */
enum {
    NO_THREAD = 0,
    FREE = 2,
    TAKEN = 1
};

typedef struct helper {
    _Alignas(CACHE_LINE) _Atomic uintptr_t state;
    _Atomic int64_t last_work; /* the CPU time that it gave to its last job */
    bell bell;
} helper;

static helper helpers[MAX_THREADS - 1];
static _Atomic int busy_threads; /* callers, and the helpers that they may use */
static _Atomic int64_t next_start_time;
static backoff help_backoff;

static bool change_state(helper *self, uintptr_t from, uintptr_t to)
{
    return atomic_compare_exchange_strong(&self->state, &from, to);
}

static void do_unclaimed_parts(job *work, int first)
{
    for (int i = 0; i < work->parts; i++) {
        int part = (first + i) % work->parts;
        if (!work->claimed[part] && !atomic_exchange(&work->claimed[part], true))
            work->task(work->context, part);
    }
}

/* Returns the CPU time that it took. Only work that is long enough to hide a stall is timed with
 * the slow thread_clock, from a mark that was at most that old. */
static int64_t take_part(job *work, int first)
{
    static _Thread_local int64_t wall_mark, thread_mark;
    int64_t start = wall_clock();
    if (start - wall_mark > SHORTEST_STALL) {
        wall_mark = start;
        thread_mark = thread_clock();
    }
    do_unclaimed_parts(work, first);
    int64_t spent = wall_clock() - start;
    return spent > SHORTEST_STALL ? thread_clock() - thread_mark : spent;
}

/* It ends when it has long been idle, so that it never keeps a process alive. */
static void *run_helper(void *context)
{
    helper *self = context;
    undo_openmp_binding();
    while (bell_wait(&self->bell, &self->state, FREE) || !change_state(self, FREE, NO_THREAD)) {
        uintptr_t offer = self->state;
        if (offer == FREE || !change_state(self, offer, offer + TAKEN))
            continue;
        job *work = (job *)offer; // NOLINT(performance-no-int-to-ptr)
        fesetenv(&work->float_mode);
        int64_t spent = take_part(work, (int)(self - helpers) + 1);
        atomic_store_explicit(&self->last_work, spent, memory_order_relaxed);
        self->state = FREE;
        bell_ring(&self->bell);
    }
    return NULL;
}

/* The host's signals go to its own threads, but its handlers still see a fault in a helper. */
static bool start_thread(helper *self)
{
    static const int faults[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGSYS};
    sigset_t blocked, old;
    sigfillset(&blocked);
    for (size_t i = 0; i < sizeof faults / sizeof *faults; i++)
        sigdelset(&blocked, faults[i]);
    pthread_sigmask(SIG_SETMASK, &blocked, &old);
    pthread_t thread;
    bool started =
        bell_prepare(&self->bell) && pthread_create(&thread, NULL, run_helper, self) == 0;
    pthread_sigmask(SIG_SETMASK, &old, NULL);
    if (started)
        pthread_detach(thread);
    return started;
}

static bool offer_job(helper *self, job *work, int64_t now)
{
    if (change_state(self, FREE, (uintptr_t)work)) {
        bell_ring(&self->bell);
        return true;
    }
    if (now < next_start_time || !change_state(self, NO_THREAD, (uintptr_t)work))
        return false;
    if (start_thread(self))
        return true;
    self->state = NO_THREAD;
    next_start_time = now + START_RETRY_TIME;
    return false;
}

/* Returns the CPU time that the helper gave. */
static int64_t end_offer(helper *self, job *work)
{
    uintptr_t offer = (uintptr_t)work;
    if (self->state == offer && change_state(self, offer, FREE))
        return 0;
    while (self->state == offer + TAKEN)
        bell_wait(&self->bell, &self->state, offer + TAKEN);
    return self->last_work;
}

static void run_with_helpers(job *work, int wanted, int cpus, int64_t start)
{
    for (int part = 0; part < work->parts; part++)
        atomic_init(&work->claimed[part], false);
    fegetenv(&work->float_mode);
    int16_t asked[MAX_THREADS];
    int count = 0;
    for (int i = 0; count < wanted && i < cpus - 1; i++) {
        if (offer_job(&helpers[i], work, start))
            asked[count++] = (int16_t)i;
    }
    int64_t total = take_part(work, 0), longest = total;
    for (int i = 0; i < count; i++) {
        int64_t spent = end_offer(&helpers[asked[i]], work);
        total += spent;
        longest = max_int64(longest, spent);
    }
    int64_t end = wall_clock();
    backoff_count_job(&help_backoff, end, total - longest, max_int64(end - start - longest, 0));
}

/* Counts the caller and up to `wanted` helpers as busy, and returns how many helpers that was. */
static int reserve_cpus(int wanted, int cpus)
{
    int busy = busy_threads, granted;
    do
        granted = (int)max_int64(min_int64(wanted, cpus - busy - 1), 0);
    while (!atomic_compare_exchange_weak(&busy_threads, &busy, busy + 1 + granted));
    return granted;
}

void pool_run(int parts, int cpus, pool_task *task, void *context)
{
    int64_t start = wall_clock();
    int granted = reserve_cpus(backoff_allows_help(&help_backoff, start) ? parts - 1 : 0, cpus);
    if (granted > 0) {
        job work; /* most of it is never used, so it is not cleared */
        work.task = task;
        work.context = context;
        work.parts = parts;
        run_with_helpers(&work, granted, cpus, start);
    } else {
        for (int part = 0; part < parts; part++)
            task(context, part);
    }
    busy_threads -= 1 + granted;
}
