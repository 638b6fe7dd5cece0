#ifndef LIBTENSOR_BASE_SCOPE_H
#define LIBTENSOR_BASE_SCOPE_H

#include <wick/scope.h>

#include "libtensor/base/error.h"

/* Hands the caller's reference to the current scope. On failure it releases it and gives NULL. */
void *scope_adopt(void *object);

/* Zeroed memory that lasts until the current scope closes. */
void *scope_allocate(size_t count, size_t item_size);

/* Formatted text that lasts as long. On failure it is NULL. */
char *scope_format(const char *format, ...) WK_PRINTF_LIKE(1, 2);

/* Closes every scope of the thread, the root scope too. */
void scope_close_all(void);

#endif
