/* float16 weights, which a Cast widens for float32 arithmetic. */
#include "ops/formulas.h"
#include "quant/modes/storage.h"

static void narrow_rows(const qm_matrix *m, const void *user, size_t first, size_t count,
                        float *rows)
{
    (void)user;
    const float largest = (float)qm_dtype_largest(QM_FLOAT16);
    uint16_t *halves = (uint16_t *)m->codes->tensor.data + first * m->depth;
    for (size_t i = 0; i < count * m->depth; i++)
        halves[i] = qm_narrow_f16(qm_clamp_float(rows[i], -largest, largest));
}

static qm_status encode(qm_matrix *m, const qm_storage_settings *settings, qm_matrix_work *work)
{
    const qm_tensor halves = {QM_FLOAT16, QM_DIMS(m->rows, m->depth), NULL};
    QM_TRY(qm_matrix_add_part(m, work, "_fp16", halves, &m->codes));
    return qm_matrix_visit(m, work, narrow_rows, settings);
}

static qm_value *multiply(const qm_writer *w, const qm_storage_settings *settings,
                          const qm_matrix *m, qm_value *x)
{
    (void)settings;
    qm_value *matrix = qm_write_cast(w, qm_write_transpose(w, m->codes), QM_FLOAT32);
    return qm_write_heir(w, "MatMul", QM_INPUTS(x, matrix));
}

static qm_value *look_up(const qm_writer *w, const qm_storage_settings *settings,
                         const qm_matrix *m, qm_value *indices)
{
    (void)settings;
    return qm_write_cast(w, qm_write_heir(w, "Gather", QM_INPUTS(m->codes, indices)), QM_FLOAT32);
}

static qm_value *decode(const qm_writer *w, const qm_storage_settings *settings, const qm_matrix *m)
{
    (void)settings;
    return qm_write_cast(w, m->codes, QM_FLOAT32);
}

const qm_storage qm_store_halves = {0, encode, multiply, look_up, decode};
