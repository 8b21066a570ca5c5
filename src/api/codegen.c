#include "export/codegen/codegen.h"

#include "api/handles.h"

qm_status qm_generate_code(const qm_model *model, const char *folder,
                           const qm_code_options *options, const qm_code_report **report,
                           qm_error *err)
{
    if (report)
        *report = NULL;
    QM_NEED(model, err);
    QM_NEED(folder, err);
    qm_code_options settings = {0};
    QM_TRY(qm_read_options(&settings, sizeof settings, options, err));
    qm_arena *arena;
    qm_code_report *made = qm_report_create(sizeof *made, &arena);
    const qm_status status =
        made ? qm_generate_module(model->module, folder, settings.name, made, arena, err)
             : QM_NOMEM(err);
    if (status == QM_OK && report)
        *report = made;
    else
        qm_report_free(made);
    return status;
}
