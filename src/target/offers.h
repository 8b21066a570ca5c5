/* Reading the sections `formats`, `configs` and `patterns`. */
#ifndef QM_TARGET_OFFERS_H
#define QM_TARGET_OFFERS_H

#include "target/target.h"
#include "target/yaml.h"

qm_status qm_read_offers(qm_yaml *yaml, const yaml_node_t *formats, const yaml_node_t *configs,
                         const yaml_node_t *patterns, const qm_offer **offers, size_t *count);

/* Parses a pattern, and checks that every operator in it exists. */
qm_status qm_parse_known_pattern(const char *text, qm_pattern *pattern, qm_error *err);

#endif
