#include "libtensor/os/thread.h"

#include <pthread.h>
#include <stdatomic.h>
#include <wick/profile.h>

#include "libtensor/base/scope.h"

thread_state *find_thread_state(void)
{
    static _Thread_local thread_state state;
    return &state;
}

static pthread_key_t exit_key;
static bool has_exit_key;

static void clean_up(void *unused)
{
    (void)unused;
    wk_profile_stop(this_thread.profile);
    scope_close_all();
    cache_end();
    this_thread.cleans_up_at_exit = false;
}

static void create_exit_key(void)
{
    has_exit_key = pthread_key_create(&exit_key, clean_up) == 0;
}

void thread_clean_up_at_exit(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    if (this_thread.cleans_up_at_exit)
        return;
    pthread_once(&once, create_exit_key);
    this_thread.cleans_up_at_exit = has_exit_key && pthread_setspecific(exit_key, &exit_key) == 0;
}

uint64_t next_serial(void)
{
    /* Threads take serials in blocks, so that they do not contend for one counter. */
    enum {
        BLOCK = 1 << 20
    };
    static _Atomic uint64_t next_block = BLOCK;
    uint64_t *next = &this_thread.next_serial;
    if (*next % BLOCK == 0)
        *next = atomic_fetch_add(&next_block, BLOCK);
    return (*next)++;
}

uint64_t serial_above_all(void)
{
    this_thread.next_serial = 0;
    return next_serial();
}
