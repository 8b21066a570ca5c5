#include "export/codegen/lower/tables.h"

#include "engine/integer/conversion.h"
#include "engine/steps/steps.h"
#include "export/codegen/lower/elementwise.h"

qm_status qm_emit_tables(qm_program *p, qm_channel_function function)
{
    qm_operand *x = qm_operand_of(p, function.source);
    const qm_shape *shape = &x->tensor.shape;
    const size_t channels = (size_t)shape->dims[function.axis];
    uint8_t *tables = qm_program_alloc(p, channels, QM_BYTE_CODES);
    if (!tables)
        return QM_NOMEM(p->err);
    QM_TRY(qm_fill_channel_tables(&p->plan, p->node, &function, tables, p->err));

    const bool last = qm_prefers_channels_last(p, x);
    const qm_pointer read = qm_with_lead(qm_fetch(p, x, last), 0);
    const qm_shape stored = qm_stored_shape(shape, last);
    const int axis = qm_stored_axis(shape, function.axis, last);
    const char *lanes = qm_add_lanes(p, (qm_lanes){qm_shape_span(&stored, 0, axis), channels,
                                                   qm_shape_span(&stored, axis + 1, stored.rank)});
    const qm_array array = {.dtype = QM_UINT8, .data = tables, .count = channels * QM_BYTE_CODES};
    const char *text = qm_format_text(p, "qm_lookup_by_channel(%s, $a, $y, %s);", lanes,
                                      qm_add_array(p, "tables", array));
    qm_add_statement(
        p, (qm_statement){.text = text, .result = qm_new_output(p, last), .reads = {read}});
    return qm_program_status(p);
}
