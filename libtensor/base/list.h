/* The counted lists that callers give and get. */
#ifndef LIBTENSOR_BASE_LIST_H
#define LIBTENSOR_BASE_LIST_H

#include "libtensor/base/error.h"

/* Checks that `count` items can be read. `what` is their name in the plural. */
bool check_list(const void *items, int64_t count, const char *what);

/* A copy that lasts until the current scope closes. */
void *copy_list(const void *items, size_t count, size_t item_size);

#endif
