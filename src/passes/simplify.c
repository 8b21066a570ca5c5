#include "ops/op.h"
#include "passes/passes.h"

qm_status qm_simplify(qm_module *module, qm_error *err)
{
    QM_TRY(qm_check_form(module, err));
    QM_TRY(qm_expand_qlinear(module, err));
    QM_TRY(qm_upgrade_opset(module, err));
    QM_TRY(qm_ops_bind(module, err));
    QM_TRY(qm_fold_constants(module, false, err));
    QM_TRY(qm_ops_bind(module, err)); /* constant shapes reveal more ranks */
    QM_TRY(qm_spell_out_axes(module, err));
    QM_TRY(qm_canonicalize(module, err));
    QM_TRY(qm_ops_bind(module, err));
    QM_TRY(qm_recognize(module, err));
    QM_TRY(qm_ops_bind(module, err));
    QM_TRY(qm_canonicalize(module, err)); /* recognized operators reveal more ranks too */
    QM_TRY(qm_ops_bind(module, err));
    QM_TRY(qm_fold_into_weights(module, err));
    return qm_ops_bind(module, err);
}
