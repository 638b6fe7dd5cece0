/* The memory that tensors and their views share. */
#ifndef LIBTENSOR_TENSOR_STORAGE_H
#define LIBTENSOR_TENSOR_STORAGE_H

#include <stdatomic.h>
#include <wick/tensor.h>

typedef struct storage {
    /* NULL if it is hollow: it has a size, but its values were never computed. On a device, it is
     * an address that the host can count with, and that crashes a host that reads it, under a
     * software driver too. dispatch/transfer.h reaches such elements. */
    char *data;
    size_t size;
    _Atomic uint64_t version; /* counts the writes in place */
    wk_device device;
    bool host_writable; /* the host has a pointer to it, so `version` may miss a write */
    wk_destructor free_memory;
    void *owner;
} storage;

/* Each returns an object with one reference, which is the caller's. The device is an open one. */
storage *storage_new(size_t size);
storage *storage_new_on(wk_device device, size_t size);
storage *storage_new_hollow(wk_device device, size_t size);

/* Over the host's memory. At its end it calls `free_memory`, if that is not NULL, with `owner`. */
storage *storage_wrap(void *data, size_t size, wk_destructor free_memory, void *owner);

#endif
