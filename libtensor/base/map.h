/* A hash map from a serial number or an address, never 0, to a pointer. Start it zeroed. */
#ifndef LIBTENSOR_BASE_MAP_H
#define LIBTENSOR_BASE_MAP_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct map_entry {
    uint64_t key;
    void *value;
} map_entry;

typedef struct map {
    map_entry *entries;
    size_t count, capacity; /* the capacity is a power of two */
} map;

/* Where `key` is, or the empty entry where it would go. The map must have entries. */
static inline map_entry *map_find(const map *table, uint64_t key)
{
    size_t index = (size_t)((key * 0x9e3779b97f4a7c15U) >> 32);
    for (;; index++) {
        map_entry *entry = &table->entries[index & (table->capacity - 1)];
        if (entry->key == key || entry->key == 0)
            return entry;
    }
}

/* NULL if the key is absent. */
static inline void *map_get(const map *table, uint64_t key)
{
    return table->entries ? map_find(table, key)->value : NULL;
}

bool map_put(map *table, uint64_t key, void *value);
void map_free(map *table);

/* Mixes bytes into a hash, which is never 0 and so can be a key. */
uint64_t hash_bytes(uint64_t hash, const void *bytes, size_t size);

#endif
