/* Finding things by name in constant time, through a map whose values start with their names. */
#ifndef NN_NAMES_H
#define NN_NAMES_H

#include "libtensor/base/map.h"

/* `item` is a struct whose first field is a name that the index lacks. It is not copied. */
bool names_add(map *index, const void *item);

/* The item whose name is the first `length` bytes of `name`, or NULL. */
void *names_find_start(const map *index, const char *name, size_t length);

/* The same for the whole of `name`. */
void *names_find(const map *index, const char *name);

#endif
