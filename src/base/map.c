#include "base/map.h"

#include <stdint.h>
#include <stdlib.h>
#include <string.h>

struct qm_map_entry {
    const char *key;
    void *value;
};

/* FNV-1a, folded so that the low bits depend on the high ones. */
static size_t hash(const char *key)
{
    uint64_t state = 0xcbf29ce484222325U;
    for (; *key; key++)
        state = (state ^ (unsigned char)*key) * 0x100000001b3U;
    return (size_t)(state ^ state >> 32);
}

/* The key's entry, or the free one where it belongs. The capacity is a power of two. */
static struct qm_map_entry *find(const qm_map *map, const char *key)
{
    const size_t mask = map->capacity - 1;
    size_t at = hash(key) & mask;
    while (map->entries[at].key && strcmp(map->entries[at].key, key) != 0)
        at = (at + 1) & mask;
    return &map->entries[at];
}

static bool grow(qm_map *map)
{
    qm_map grown = {.count = map->count, .capacity = map->capacity ? 2 * map->capacity : 16};
    grown.entries = calloc(grown.capacity, sizeof *grown.entries);
    if (!grown.entries)
        return false;
    for (size_t i = 0; i < map->capacity; i++)
        if (map->entries[i].key)
            *find(&grown, map->entries[i].key) = map->entries[i];
    free(map->entries);
    *map = grown;
    return true;
}

void *qm_map_get(const qm_map *map, const char *key)
{
    return map->count ? find(map, key)->value : NULL;
}

bool qm_map_put(qm_map *map, const char *key, void *value)
{
    if (2 * map->count >= map->capacity && !grow(map))
        return false;
    struct qm_map_entry *entry = find(map, key);
    map->count += !entry->key;
    *entry = (struct qm_map_entry){key, value};
    return true;
}

void qm_map_free(qm_map *map)
{
    free(map->entries);
    *map = (qm_map){0};
}
