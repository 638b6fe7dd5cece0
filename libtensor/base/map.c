#include "libtensor/base/map.h"

#include <string.h>

#include "libtensor/base/memory.h"

static bool grow(map *table)
{
    map larger = {.count = table->count, .capacity = table->capacity ? 2 * table->capacity : 64};
    larger.entries = memory_zeroed(larger.capacity, sizeof(map_entry));
    if (!larger.entries)
        return false;
    for (size_t i = 0; i < table->capacity; i++) {
        if (table->entries[i].key)
            *map_find(&larger, table->entries[i].key) = table->entries[i];
    }
    memory_free(table->entries);
    *table = larger;
    return true;
}

bool map_put(map *table, uint64_t key, void *value)
{
    if (2 * (table->count + 1) > table->capacity && !grow(table))
        return false;
    map_entry *entry = map_find(table, key);
    table->count += entry->key == 0;
    *entry = (map_entry){key, value};
    return true;
}

void map_free(map *table)
{
    memory_free(table->entries);
    *table = (map){0};
}

static uint64_t mix(uint64_t hash, uint64_t word)
{
    hash = (hash ^ word) * 0x9e3779b97f4a7c15U;
    return hash ^ hash >> 29;
}

uint64_t hash_bytes(uint64_t hash, const void *bytes, size_t size)
{
    const unsigned char *next = bytes;
    hash = mix(hash, size);
    if (size >= 256) { /* in lanes, whose products do not wait for each other */
        uint64_t lanes[4] = {0}, words[4];
        for (; size >= sizeof words; size -= sizeof words, next += sizeof words) {
            memcpy(words, next, sizeof words);
#pragma GCC unroll 4
            for (int i = 0; i < 4; i++)
                lanes[i] = mix(lanes[i] + 1, words[i]);
        }
        for (int i = 0; i < 4; i++)
            hash = mix(hash, lanes[i]);
    }
    for (uint64_t word; size >= sizeof word; size -= sizeof word, next += sizeof word) {
        memcpy(&word, next, sizeof word);
        hash = mix(hash, word);
    }
    while (size-- > 0)
        hash = mix(hash, *next++);
    return hash ? hash : 1;
}
