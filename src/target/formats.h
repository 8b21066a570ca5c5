/* Reading one entry of the section `formats`. */
#ifndef QM_TARGET_FORMATS_H
#define QM_TARGET_FORMATS_H

#include "target/config.h"
#include "target/yaml.h"

qm_status qm_read_format(qm_yaml *yaml, const yaml_node_t *node, qm_format *format);

#endif
