/* Reading settings from a YAML document, with errors that give the file, line and column. */
#ifndef QM_TARGET_YAML_H
#define QM_TARGET_YAML_H

#include <yaml.h>

#include "base/file.h"
#include "base/memory.h"
#include "base/text.h"

enum { QM_YAML_MEBIBYTES = 16 }; /* the most that a file may have */

typedef struct {
    yaml_document_t document;
    const char *path;
    qm_arena *arena; /* for the strings that are read */
    qm_error *err;
} qm_yaml;

/* Parses `text`. On success the root is a mapping whose `version` is 1, and the caller closes it.
 */
qm_status qm_yaml_open(qm_yaml *yaml, qm_bytes text, const yaml_node_t **root);
void qm_yaml_close(qm_yaml *yaml);

/* Puts the node's place in front of the message if `status` is a failure, and returns it. */
qm_status qm_yaml_locate(const qm_yaml *yaml, const yaml_node_t *node, qm_status status);
qm_status qm_yaml_locate_mark(const qm_yaml *yaml, yaml_mark_t mark, qm_status status);
#define QM_YAML_FAIL(yaml, node, ...)                                                              \
    (qm_error_set((yaml)->err, __VA_ARGS__), qm_yaml_locate(yaml, node, QM_ERR_FORMAT),            \
     QM_ERR_FORMAT)

/* Refuses `count` of something, such as "patterns", if that is more than `most`. */
qm_status qm_yaml_limit(const qm_yaml *yaml, const yaml_node_t *node, size_t count, size_t most,
                        const char *things);

/* "file:line", for messages that come after the document is closed. */
qm_status qm_yaml_place(const qm_yaml *yaml, const yaml_node_t *node, const char **out);

/* Reads a mapping whose keys are among `keys`, of which the first `required` must be there.
 * values[i] is NULL for a key that is absent. */
qm_status qm_yaml_fields(qm_yaml *yaml, const yaml_node_t *node, const char *const *keys,
                         size_t count, size_t required, const yaml_node_t **values);

/* The entries of a mapping, or the items of a sequence. A NULL node has none. */
qm_status qm_yaml_size(const qm_yaml *yaml, const yaml_node_t *node, yaml_node_type_t type,
                       size_t *count);
/* The same where a single value may stand for a list of one. An empty list is refused. */
qm_status qm_yaml_one_or_more(const qm_yaml *yaml, const yaml_node_t *node, size_t *count);
const yaml_node_t *qm_yaml_key(qm_yaml *yaml, const yaml_node_t *mapping, size_t index);
const yaml_node_t *qm_yaml_item(qm_yaml *yaml, const yaml_node_t *node, size_t index);

/* For a NULL node, these leave *out as it is. */
qm_status qm_yaml_string(const qm_yaml *yaml, const yaml_node_t *node, const char **out);
qm_status qm_yaml_int(const qm_yaml *yaml, const yaml_node_t *node, int64_t least, int64_t most,
                      int64_t *out);
/* A positive float, in decimals or as a power such as 2^-12. */
qm_status qm_yaml_scale(const qm_yaml *yaml, const yaml_node_t *node, float *out);
qm_status qm_yaml_bool(const qm_yaml *yaml, const yaml_node_t *node, bool *out);
qm_status qm_yaml_choice(const qm_yaml *yaml, const yaml_node_t *node, const char *const *names,
                         size_t count, size_t *out);

#endif
