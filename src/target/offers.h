/* Reading the sections `formats`, `configs` and `patterns`, of a target or of a recipe. */
#ifndef QM_TARGET_OFFERS_H
#define QM_TARGET_OFFERS_H

#include "target/target.h"
#include "target/yaml.h"

enum { QM_FORMATS, QM_CONFIGS, QM_PATTERNS };

typedef struct {
    qm_yaml *yaml;
    const yaml_node_t *const *nodes; /* the three sections; each may be NULL */
    bool custom;                     /* the offers get an origin */
} qm_offer_sections;

/* Each file extends the next: its formats and configs replace those of the same name, in the
 * other's patterns too, and its patterns come first. */
qm_status qm_read_offers(const qm_offer_sections *files, size_t file_count, qm_offers *out);

/* Refuses an operator that does not exist, and suggests one that does. */
qm_status qm_check_operator(const char *name, qm_error *err);
/* Parses a pattern, and checks that every operator in it exists. */
qm_status qm_parse_known_pattern(const char *text, qm_pattern *pattern, qm_error *err);

#endif
