#include "target/recipe.h"
#include "api/handles.h"

qm_status qm_recipe_load(const char *path, qm_recipe **out, qm_error *err)
{
    QM_NEED(out, err);
    *out = NULL;
    QM_NEED(path, err);
    return qm_recipe_open(path, out, err);
}
