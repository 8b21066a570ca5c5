#include "target/target.h"
#include "api/handles.h"

const char *qm_target_builtin(size_t index)
{
    const qm_builtin_target *builtin = qm_builtin_targets;
    for (; builtin->name && index > 0; index--)
        builtin++;
    return builtin->name;
}

qm_status qm_target_load(const char *name, qm_target **out, qm_error *err)
{
    QM_NEED(out, err);
    *out = NULL;
    QM_NEED(name, err);
    return qm_target_open(name, out, err);
}

const qm_target_info *qm_target_describe(const qm_target *target)
{
    return &target->info;
}

const char *qm_target_file(const qm_target *target, size_t index)
{
    return index < target->file_count ? target->files[index] : NULL;
}
