#include "libtensor/os/mutex.h"

static unsigned generation; /* how many forks lead to this process */

static void count_fork(void)
{
    generation++;
}

static void watch_forks(void)
{
    pthread_atfork(NULL, NULL, count_fork);
}

void mutex_init(mutex *self)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, watch_forks);
    pthread_mutexattr_t attributes;
    pthread_mutexattr_init(&attributes);
    pthread_mutexattr_settype(&attributes, PTHREAD_MUTEX_RECURSIVE);
    pthread_mutex_init(&self->lock, &attributes);
    pthread_mutexattr_destroy(&attributes);
    self->generation = generation;
}

void mutex_destroy(mutex *self)
{
    pthread_mutex_destroy(&self->lock);
}

bool mutex_lock(mutex *self)
{
    return self->generation == generation && pthread_mutex_lock(&self->lock) == 0;
}

void mutex_unlock(mutex *self)
{
    pthread_mutex_unlock(&self->lock);
}
