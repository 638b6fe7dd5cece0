#include "libtensor/os/lock.h"

#include <pthread.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

void lock_library(void)
{
    pthread_mutex_lock(&lock);
}

void unlock_library(void)
{
    pthread_mutex_unlock(&lock);
}

__attribute__((constructor)) static void hold_across_forks(void)
{
    pthread_atfork(lock_library, unlock_library, unlock_library);
}
