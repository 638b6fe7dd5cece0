#include "nn/names.h"

#include <string.h>

static const char *name_of(const void *item)
{
    return *(const char *const *)item;
}

/* The key that holds the name, or the free one for it. Keys are odd, and so never 0. */
static uint64_t key_for(const map *index, const char *name, size_t length)
{
    uint64_t key = 0xcbf29ce484222325U;
    for (size_t i = 0; i < length; i++)
        key = (key ^ (unsigned char)name[i]) * 0x100000001b3U;
    for (key = key << 1 | 1;; key += 2) {
        const void *item = map_get(index, key);
        if (!item || (strncmp(name_of(item), name, length) == 0 && !name_of(item)[length]))
            return key;
    }
}

bool names_add(map *index, const void *item)
{
    return map_put(index, key_for(index, name_of(item), strlen(name_of(item))), (void *)item);
}

void *names_find_start(const map *index, const char *name, size_t length)
{
    return map_get(index, key_for(index, name, length));
}

void *names_find(const map *index, const char *name)
{
    return names_find_start(index, name, strlen(name));
}
