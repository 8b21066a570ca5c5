#include <stdlib.h>

#include "api/handles.h"
#include "engine/engine.h"

/* Operators come and go while a model is prepared, and each needs its row while it is there. */
static qm_status note_operators(qm_module *source, qm_name_list *names, qm_error *err)
{
    qm_module *watched, *prepared = NULL;
    QM_TRY(qm_module_clone(source, &watched, err));
    watched->operators = names;
    const qm_status status = qm_engine_prepare(watched, &prepared, err);
    qm_module_release(prepared);
    qm_module_release(watched);
    return status;
}

static int by_name(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

static qm_status make_list(const qm_name_list *names, const qm_operator_list **out, qm_error *err)
{
    qm_arena *arena;
    qm_operator_list *list = qm_report_create(sizeof *list, &arena);
    const char **sorted =
        list ? qm_arena_copy(arena, names->items, names->count, sizeof *sorted) : NULL;
    if (!sorted) {
        qm_report_free(list);
        return QM_NOMEM(err);
    }
    qsort(sorted, names->count, sizeof *sorted, by_name);
    *list = (qm_operator_list){sorted, names->count};
    *out = list;
    return QM_OK;
}

qm_status qm_list_operators(const qm_model *model, const qm_operator_list **out, qm_error *err)
{
    QM_NEED(out, err);
    *out = NULL;
    QM_NEED(model, err);
    qm_name_list names = {0};
    qm_status status = note_operators(model->module, &names, err);
    if (status == QM_OK)
        status = make_list(&names, out, err);
    free(names.items);
    return status;
}
