/* Building JSON. Each function takes its arguments over and accepts NULL for them, and yields NULL
 * if there is no memory. So a whole document needs one check, when it is written. */
#ifndef QM_EXPORT_JSON_H
#define QM_EXPORT_JSON_H

#include <jansson.h>

static inline json_t *qm_json_append(json_t *array, json_t *item)
{
    if (json_array_append_new(array, item) == 0)
        return array;
    json_decref(array);
    return NULL;
}

static inline json_t *qm_json_put(json_t *object, const char *key, json_t *item)
{
    if (json_object_set_new(object, key, item) == 0)
        return object;
    json_decref(object);
    return NULL;
}

#endif
