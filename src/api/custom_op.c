#include "api/handles.h"
#include "ops/custom.h"

qm_status qm_model_add_op(qm_model *model, const qm_custom_op *op, qm_error *err)
{
    QM_NEED(model, err);
    qm_custom_op ours = {0};
    QM_TRY(qm_read_options(&ours, sizeof ours, op, err));
    if (!ours.name || !ours.run || (ours.output_type_count > 0 && !ours.output_types))
        return QM_FAIL(err, QM_ERR_ARGUMENT,
                       "a custom operator needs a `name`, a `run`, and as many types as it counts");
    QM_TRY_AT(qm_define_custom_op(model->module, &ours, err), err, "%s", model->module->path);
    return QM_OK;
}
