/* A user's wishes for one model. docs/recipes.md describes the file that holds them. */
#ifndef QM_TARGET_RECIPE_H
#define QM_TARGET_RECIPE_H

#include "base/file.h"
#include "target/target.h"

/* What a node runs as. In an override, a field that is zero is not set. */
typedef struct {
    qm_platform platform;
    const qm_target *target; /* for QM_ON_TARGET */
    int weight_bits, activation_bits;
    bool has_observer;
    qm_observer observer;
    const char *placed_at, *tuned_at; /* "file:line" of the platform, and of the other fields */
} qm_setting;

typedef enum { QM_BY_NAME, QM_BY_GLOB, QM_BY_OP, QM_SELECTOR_KINDS } qm_selector_kind;

typedef struct {
    qm_selector_kind kind;
    const char *text;
    const char *place; /* "file:line" */
} qm_selector;

/* It takes the nodes that one selector of each kind in it takes. */
typedef struct {
    const char *place;
    qm_selector *selectors;
    size_t selector_count;
    qm_setting setting;
} qm_override;

struct qm_recipe {
    const char *path;
    qm_bytes text;
    qm_policy policy;
    qm_override *overrides; /* later ones win */
    size_t override_count;
    qm_offers offers;
    qm_map targets; /* by the name in the file */
    QM_VEC(qm_target *) owned;
    qm_arena arena;
};

/* Release what these give with qm_recipe_free(). The second copies its arguments. */
qm_status qm_recipe_open(const char *path, qm_recipe **out, qm_error *err);
qm_status qm_recipe_parse(const char *path, qm_bytes text, qm_recipe **out, qm_error *err);

#endif
