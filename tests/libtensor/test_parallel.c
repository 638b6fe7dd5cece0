/* The pool of threads, and when it backs off. */
#define _GNU_SOURCE // NOLINT(bugprone-reserved-identifier): to make threads fail to start
#include <fenv.h>
#include <glob.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "libtensor/os/backoff.h"
#include "libtensor/os/clock.h"
#include "libtensor/os/parallel.h"
#include "libtensor/os/thread_pool.h"
#include "tests/support/test.h"

enum {
    CPUS = 4, /* what the pool is told, on any machine */
    MOST_PARTS = 9
};

static void count_part(void *counts, int part)
{
    ((int *)counts)[part]++;
}

static bool does_each_part_once(int rounds)
{
    bool right = true;
    for (int round = 0; round < rounds; round++) {
        int counts[MOST_PARTS] = {0}, parts = 1 + round % MOST_PARTS;
        pool_run(parts, CPUS, count_part, counts);
        for (int i = 0; i < MOST_PARTS; i++)
            right &= counts[i] == (i < parts);
    }
    return right;
}

static void *run_many_jobs(void *right)
{
    *(bool *)right = does_each_part_once(20000);
    return NULL;
}

LOOP_TEST(each_part_is_done_once_however_many_threads_call, 3)
{
    pthread_t threads[3];
    bool right[3];
    for (int i = 0; i <= _i; i++)
        ck_assert_int_eq(pthread_create(&threads[i], NULL, run_many_jobs, &right[i]), 0);
    for (int i = 0; i <= _i; i++) {
        pthread_join(threads[i], NULL);
        ck_assert(right[i]);
    }
}

static void note_range(void *ranges, int64_t begin, int64_t end, int worker)
{
    for (int64_t i = begin; i < end; i++)
        ((int *)ranges)[i] = worker;
}

TEST(a_range_has_its_own_scratch_whichever_thread_runs_it)
{
    this_thread.workers = 4;
    for (int round = 0; round < 1000; round++) {
        int ranges[10] = {0};
        parallel_for(10, 1, note_range, ranges);
        ck_assert(memcmp(ranges, (int[]){0, 0, 0, 1, 1, 1, 2, 2, 3, 3}, sizeof ranges) == 0);
    }
}

typedef struct meeting {
    pthread_t caller;
    pthread_barrier_t both;
    void (*action)(void);
} meeting;

static void meet(void *context, int part)
{
    (void)part;
    meeting *m = context;
    pthread_barrier_wait(&m->both);
    if (!pthread_equal(pthread_self(), m->caller))
        m->action();
}

/* Its two parts wait for each other, so a helper must take one. The pool must not have backed off.
 */
static void run_on_helper(void (*action)(void))
{
    meeting m = {.caller = pthread_self(), .action = action};
    pthread_barrier_init(&m.both, NULL, 2);
    pool_run(2, 2, meet, &m);
    pthread_barrier_destroy(&m.both);
}

static pthread_t helper_thread;
static sigset_t helper_mask;
static int helper_rounding;

static void look_around(void)
{
    helper_thread = pthread_self();
    pthread_sigmask(SIG_BLOCK, NULL, &helper_mask);
    helper_rounding = fegetround();
}

TEST(a_helper_leaves_signals_to_the_host)
{
    run_on_helper(look_around);
    ck_assert(sigismember(&helper_mask, SIGINT) && sigismember(&helper_mask, SIGALRM));
    ck_assert(!sigismember(&helper_mask, SIGSEGV));
    sigset_t own;
    pthread_sigmask(SIG_BLOCK, NULL, &own);
    ck_assert(!sigismember(&own, SIGINT));
}

/* Longer than any pause after one job. */
static void outlast_a_pause(void)
{
    usleep(50000);
}

TEST(a_helper_computes_in_its_callers_floating_point_mode)
{
    run_on_helper(look_around);
    outlast_a_pause();
    fesetround(FE_UPWARD);
    run_on_helper(look_around);
    fesetround(FE_TONEAREST);
    ck_assert_int_eq(helper_rounding, FE_UPWARD);
}

static sem_t stopped;

static void stop_for_good(int signal)
{
    (void)signal;
    sem_post(&stopped);
    pause();
}

TEST(a_caller_does_not_wait_for_a_helper_that_gets_no_cpu)
{
    run_on_helper(look_around);
    outlast_a_pause();
    sem_init(&stopped, 0, 0);
    signal(SIGTRAP, stop_for_good);
    pthread_kill(helper_thread, SIGTRAP);
    sem_wait(&stopped);
    ck_assert(does_each_part_once(100));
}

static size_t thread_count(void)
{
    glob_t found;
    ck_assert_int_eq(glob("/proc/self/task/*", 0, NULL, &found), 0);
    size_t count = found.gl_pathc;
    globfree(&found);
    return count;
}

static bool got_help;

static void call_again(void)
{
    size_t before = thread_count();
    pool_run(MOST_PARTS, 2, count_part, (int[MOST_PARTS]){0});
    pool_run(MOST_PARTS, 3, count_part, (int[MOST_PARTS]){0});
    got_help = thread_count() > before;
}

TEST(a_second_caller_gets_no_helper_while_the_cpus_are_taken)
{
    run_on_helper(call_again);
    ck_assert(!got_help);
}

TEST(the_caller_does_all_if_no_thread_can_start)
{
    pthread_attr_t huge;
    pthread_attr_init(&huge);
    ck_assert_int_eq(pthread_attr_setstacksize(&huge, SIZE_MAX / 4), 0);
    ck_assert_int_eq(pthread_setattr_default_np(&huge), 0);
    size_t before = thread_count();
    ck_assert(does_each_part_once(100));
    ck_assert_uint_eq(thread_count(), before);
}

static pthread_key_t end_key;
static sem_t ended;
static int64_t idle_work;

static void note_end(void *unused)
{
    (void)unused;
    idle_work += thread_clock();
    sem_post(&ended);
}

static void watch_for_end(void)
{
    idle_work = -thread_clock();
    pthread_setspecific(end_key, &end_key);
}

TEST(an_idle_helper_sleeps_then_ends_and_is_replaced)
{
    sem_init(&ended, 0, 0);
    pthread_key_create(&end_key, note_end);
    run_on_helper(watch_for_end);
    sem_wait(&ended);
    ck_assert_int_lt(idle_work, 100 * MILLISECOND);
    run_on_helper(look_around);
}

__attribute__((weak)) int omp_get_max_threads(void);
__attribute__((weak)) void omp_set_num_threads(int count);

TEST(a_float64_product_starts_no_thread_and_keeps_the_hosts_openmp_setting)
{
    if (omp_set_num_threads)
        omp_set_num_threads(3);
    wk_set_num_threads(1);
    size_t before = thread_count();
    wk_tensor *x = wk_ones(WK_DIMS(256, 256), WK_OPTS(wk_tensor_opts, .dtype = WK_FLOAT64));
    ASSERT_VALUES(wk_max(wk_matmul(x, x)), 256);
    ck_assert_uint_eq(thread_count(), before);
    ck_assert(!omp_get_max_threads || omp_get_max_threads() == 3);
}

/* The time that ten seconds of one thread's work take, as a share of that, in jobs of 100 us. One
 * in `period` of those that are helped stalls for 4 ms. */
static double simulate(backoff *state, int64_t *now, int threads, int period)
{
    const int64_t work = 100 * MICROSECOND, jobs = 100000, start = *now;
    for (int job = 0, helped = 0; job < jobs; job++) {
        if (!backoff_allows_help(state, *now)) {
            *now += work;
            continue;
        }
        int64_t delay = ++helped % period == 0 ? 4 * MILLISECOND : MICROSECOND;
        *now += work / threads + delay;
        backoff_count_job(state, *now, work - work / threads, delay);
    }
    return (double)(*now - start) / (double)(jobs * work);
}

TEST(helpers_are_used_while_they_pay)
{
    backoff state = {0};
    int64_t now = 0;
    ck_assert_double_lt(simulate(&state, &now, 2, 10000), 0.52);
    ck_assert_double_lt(simulate(&state, &now, 2, 1), 1.02);
    ck_assert_double_lt(simulate(&state, &now, 2, 20), 1.02);
    ck_assert_double_lt(simulate(&state, &now, 2, 10000), 0.55);
    ck_assert_double_lt(simulate(&state, &now, 16, 400), 0.2);
}
