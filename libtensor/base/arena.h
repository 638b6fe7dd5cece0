/* Many small allocations and references that end together, such as the parts of a graph. */
#ifndef LIBTENSOR_BASE_ARENA_H
#define LIBTENSOR_BASE_ARENA_H

#include "libtensor/base/error.h"

typedef struct arena arena;

/* A new arena, as a handle of the current scope. */
arena *arena_new(void);

/* These return NULL, with an error recorded, when memory runs out. */
void *arena_allocate(arena *owner, size_t count, size_t item_size); /* zeroed */
void *arena_copy(arena *owner, const void *items, size_t count, size_t item_size);
char *arena_format(arena *owner, const char *format, ...) WK_PRINTF_LIKE(2, 3);

/* Holds a reference to `handle` for as long as the arena lives, and returns it. */
void *arena_retain(arena *owner, void *handle);

#endif
