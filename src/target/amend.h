/* Writing a recipe: a user's, or an empty one, with more overrides at its end. */
#ifndef QM_TARGET_AMEND_H
#define QM_TARGET_AMEND_H

#include "target/recipe.h"

/* The override {name: names, key: value}. */
typedef struct {
    const char *const *names;
    size_t name_count;
    const char *key, *value;
} qm_amendment;

/* `base` may be NULL. The target files that it names get their whole paths, so that the text, which
 * comes from `arena`, can be kept anywhere. */
qm_status qm_recipe_amend(const qm_recipe *base, const qm_amendment *amendments, size_t count,
                          qm_arena *arena, const char **text, qm_error *err);

#endif
