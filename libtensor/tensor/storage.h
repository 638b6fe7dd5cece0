/* The memory that tensors and their views share. */
#ifndef LIBTENSOR_TENSOR_STORAGE_H
#define LIBTENSOR_TENSOR_STORAGE_H

#include <stdatomic.h>
#include <wick/base.h>

typedef struct storage {
    char *data; /* NULL if it is hollow: it has a size, but its values were never computed */
    size_t size;
    _Atomic uint64_t version; /* counts the writes in place */
    bool host_writable;       /* the host has a pointer to it, so `version` may miss a write */
    wk_destructor free_host_memory;
    void *host_user;
} storage;

/* Each returns an object with one reference, which is the caller's. */
storage *storage_new(size_t size);
storage *storage_new_hollow(size_t size);
storage *storage_wrap(void *data, size_t size, wk_destructor free_host_memory, void *user);

#endif
