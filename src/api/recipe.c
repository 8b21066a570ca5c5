#include "target/recipe.h"
#include "api/handles.h"

qm_status qm_recipe_load(const char *path, qm_recipe **out, qm_error *err)
{
    QM_NEED(out, err);
    *out = NULL;
    QM_NEED(path, err);
    return qm_recipe_open(path, out, err);
}

const char *qm_recipe_file(const qm_recipe *recipe, size_t index)
{
    if (index-- == 0)
        return recipe->path;
    for (size_t i = 0; i < recipe->owned.count; i++) {
        const qm_target *target = recipe->owned.items[i];
        if (index < target->file_count)
            return target->files[index];
        index -= target->file_count;
    }
    return NULL;
}
