/* Bounds on what is computed before a run. See docs/limits.md. */
#include <stdlib.h>

#include "ops/op.h"

enum {
    TRIPS_AHEAD = 1 << 16,
    BYTES_AHEAD = 512 << 20,
    /* On top of those, so that every weight can be decoded from 4 bits and then rearranged. */
    BYTES_PER_FILE_BYTE = 32,
    /* Shapes and the like are always worth having. */
    FREE_BYTES = 256
};

static uint64_t constant_bytes(const qm_module *module)
{
    uint64_t bytes = 0;
    for (const qm_graph *graph = module->graph; graph; graph = graph->next)
        for (const qm_value *value = graph->values; value; value = value->next)
            bytes += value->kind == QM_VALUE_CONSTANT ? qm_tensor_bytes(&value->tensor) : 0;
    return bytes;
}

qm_allowance qm_allowance_ahead(const qm_module *module)
{
    const qm_module *as_read = module;
    while (as_read->origin)
        as_read = as_read->origin;
    const uint64_t limit = BYTES_AHEAD + (uint64_t)BYTES_PER_FILE_BYTE * as_read->file_bytes,
                   held = constant_bytes(module);
    return (qm_allowance){TRIPS_AHEAD,
                          .bytes = (size_t)QM_MIN(limit - QM_MIN(held, limit), SIZE_MAX)};
}

qm_status qm_call_ahead(const qm_call *call, qm_allowance *allowance, bool *done)
{
    qm_call bounded = *call;
    bounded.allowance = allowance;
    allowance->exceeded = false;
    const qm_status status = qm_call_evaluate(&bounded);
    *done = !allowance->exceeded;
    for (size_t i = 0; !*done && i < call->node->output_count; i++) {
        free(call->out[i].data);
        call->out[i].data = NULL;
    }
    return *done ? status : QM_OK;
}

qm_status qm_call_spend(const qm_call *call, size_t bytes)
{
    qm_allowance *left = call->allowance;
    if (!left || left->bytes == SIZE_MAX || bytes <= FREE_BYTES)
        return QM_OK;
    left->exceeded = bytes > left->bytes;
    left->bytes -= left->exceeded ? 0 : bytes;
    return left->exceeded ? QM_NOMEM(call->err) : QM_OK;
}
