/* Reading a target's file, and those that it extends. */
#ifndef QM_TARGET_READ_H
#define QM_TARGET_READ_H

#include "target/target.h"
#include "target/yaml.h"

/* `name` is that of a built-in target, or a path. */
qm_status qm_read_target(const char *name, qm_target *target, qm_error *err);

/* A target that a file names. A path is taken from that file's folder, so that the two can move
 * together. NULL if there is no memory. */
const char *qm_target_beside(const qm_yaml *yaml, const char *name);

qm_status qm_read_policy(const qm_yaml *yaml, const yaml_node_t *node, qm_policy *out);

#endif
