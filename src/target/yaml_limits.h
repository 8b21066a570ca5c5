/* Bounding the time and the memory that a YAML file can take. docs/limits.md has the numbers. */
#ifndef QM_TARGET_YAML_LIMITS_H
#define QM_TARGET_YAML_LIMITS_H

#include "target/yaml.h"

/* Before the text is loaded, since libyaml has no limits, and is quadratic in several places.
 * A syntax error is left for the loader to report. */
qm_status qm_yaml_check_text(const qm_yaml *yaml, qm_bytes text);
/* After that: the document as its readers see it, with each alias written out. */
qm_status qm_yaml_check_document(qm_yaml *yaml, const yaml_node_t *root);

#endif
