/* A lock that its holder may take again. */
#ifndef LIBTENSOR_OS_MUTEX_H
#define LIBTENSOR_OS_MUTEX_H

#include <pthread.h>
#include <stdbool.h>

typedef struct mutex {
    pthread_mutex_t lock;
    unsigned generation;
} mutex;

void mutex_init(mutex *self);
void mutex_destroy(mutex *self);

/* It is false, and takes nothing, in a process that was forked after mutex_init: the lock, and what
 * it guards, may have been in the hands of a thread that the child lacks. */
bool mutex_lock(mutex *self);
void mutex_unlock(mutex *self);

#endif
