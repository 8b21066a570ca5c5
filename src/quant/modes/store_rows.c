/* Tables with one scale and zero point for each row, for targets that have no groups. */
#include "quant/modes/storage.h"

static void round_rows(const qm_matrix *m, const void *user, size_t first, size_t count,
                       float *rows)
{
    (void)user;
    for (size_t row = first; row < first + count; row++, rows += m->depth) {
        const qm_affine map = qm_round_block(rows, m->depth, m->bits, false, NULL,
                                             (uint8_t *)m->codes->tensor.data + row * m->depth);
        ((float *)m->scales->tensor.data)[row] = map.scale;
        ((uint8_t *)m->zero_points->tensor.data)[row] = (uint8_t)map.zero_point;
    }
}

static qm_status encode(qm_matrix *m, const qm_storage_settings *settings, qm_matrix_work *work)
{
    (void)settings;
    const qm_dtype dtype = m->bits == 8 ? QM_UINT8 : QM_UINT4;
    const qm_tensor codes = {dtype, QM_DIMS(m->rows, m->depth), NULL},
                    scales = {QM_FLOAT32, QM_DIMS(m->rows), NULL},
                    zero_points = {dtype, scales.shape, NULL};
    QM_TRY(qm_matrix_add_part(m, work, "_quantized", codes, &m->codes));
    QM_TRY(qm_matrix_add_part(m, work, "_scale", scales, &m->scales));
    QM_TRY(qm_matrix_add_part(m, work, "_zero_point", zero_points, &m->zero_points));
    return qm_matrix_visit(m, work, round_rows, NULL);
}

static qm_value *look_up(const qm_writer *w, const qm_storage_settings *settings,
                         const qm_matrix *m, qm_value *indices)
{
    (void)settings;
    qm_value *table =
        qm_write(w, "DequantizeLinear", QM_INPUTS(m->codes, m->scales, m->zero_points));
    qm_attr_set_int(qm_producer_of(table), "axis", 0);
    return qm_write_heir(w, "Gather", QM_INPUTS(table, indices));
}

const qm_storage qm_store_rows = {QM_FIRST_OPSET_WITH_BLOCKS, encode, NULL, look_up, NULL};
