#include "api/handles.h"

#include <stdlib.h>

const char *qm_version(void)
{
    return QM_VERSION;
}

qm_status qm_read_options(void *ours, size_t size, const void *theirs, qm_error *err)
{
    if (!theirs)
        return QM_OK;
    const size_t their_size = *(const size_t *)theirs;
    if (their_size < sizeof their_size)
        return QM_FAIL(err, QM_ERR_ARGUMENT, "the options' `size` is not set");
    for (size_t i = size; i < their_size; i++)
        if (((const uint8_t *)theirs)[i])
            return QM_FAIL(err, QM_ERR_UNSUPPORTED,
                           "an option is set that needs a newer qmill than " QM_VERSION);
    memcpy(ours, theirs, QM_MIN(size, their_size));
    return QM_OK;
}

typedef struct {
    qm_arena arena;
    max_align_t report[];
} owned_report;

void *qm_report_create(size_t size, qm_arena **arena)
{
    owned_report *owner = calloc(1, sizeof *owner + size);
    *arena = owner ? &owner->arena : NULL;
    return owner ? owner->report : NULL;
}

void qm_report_free(const void *report)
{
    if (!report)
        return;
    owned_report *owner = (owned_report *)((const char *)report - offsetof(owned_report, report));
    qm_arena_free(&owner->arena);
    free(owner);
}
