#include "engine/engine.h"
#include "engine/integer/integer.h"
#include "engine/linear/group.h"
#include "passes/passes.h"

static qm_status prepare(qm_module *module, qm_error *err)
{
    static qm_status (*const stages[])(qm_module *, qm_error *) = {
        qm_simplify,
        qm_group_weights,
        qm_group_dynamic,
        qm_group_biases,
        qm_restate_conversions,
        qm_weigh_channels,
        qm_make_codes_unsigned,
        qm_add_opposites,
        qm_move_codes,
        qm_group_integer_operators,
        qm_merge_tables,
        qm_group_transposed,
    };
    for (size_t i = 0; i < QM_COUNT(stages); i++) {
        QM_TRY(stages[i](module, err));
        QM_TRY(qm_ops_bind(module, err));
    }
    /* What no integer operator took is needed as floats. */
    return qm_fold_constants(module, true, err);
}

qm_status qm_engine_prepare(qm_module *source, qm_module **out, qm_error *err)
{
    QM_TRY(qm_module_clone(source, out, err));
    const qm_status status = prepare(*out, err);
    if (status != QM_OK) {
        qm_error_locate(err, "%s", source->path);
        qm_module_release(*out);
        *out = NULL;
    }
    return status;
}
