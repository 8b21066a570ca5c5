/* A hash map from strings to pointers. It borrows its keys. A zeroed map is empty. */
#ifndef QM_BASE_MAP_H
#define QM_BASE_MAP_H

#include <stdbool.h>
#include <stddef.h>

typedef struct {
    struct qm_map_entry *entries;
    size_t count, capacity;
} qm_map;

/* NULL if the key is absent. */
void *qm_map_get(const qm_map *map, const char *key);
/* Adds or replaces. False if there is no memory. */
bool qm_map_put(qm_map *map, const char *key, void *value);
void qm_map_free(qm_map *map);

#endif
