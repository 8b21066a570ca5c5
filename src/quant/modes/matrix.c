#include "quant/modes/matrix.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>

#include "base/scratch_file.h"

enum { STRIP_ROWS = QM_LANES, MOST_PRIVATE_BYTES = 256 << 20, LEAST_FILE_BYTES = 64 << 10 };

static void read_floats(const qm_matrix *m, size_t first, size_t count, float *out)
{
    const qm_tensor *tensor = &m->stored->tensor;
    qm_convert(QM_FLOAT32, out, tensor->dtype,
               (const char *)tensor->data + first * qm_dtype_size(tensor->dtype), count);
}

static void read_strip(const qm_matrix *m, size_t first, size_t count, float *rows)
{
    if (m->by_rows)
        read_floats(m, first * m->depth, count * m->depth, rows);
    for (size_t k = 0; !m->by_rows && k < m->depth; k++) {
        float across[STRIP_ROWS];
        read_floats(m, k * m->rows + first, count, across);
        for (size_t i = 0; i < count; i++)
            rows[i * m->depth + k] = across[i];
    }
    if (!m->spread)
        return;
    const float *centre = m->centre ? m->centre->tensor.data : NULL,
                *spread = m->spread->tensor.data;
    for (float *row = rows; row < rows + count * m->depth; row += m->depth)
        for (size_t k = 0; k < m->depth; k++)
            row[k] = (row[k] - (centre ? centre[k] : 0)) / spread[k];
}

typedef struct {
    const qm_matrix *matrix;
    qm_rows_fn *visit;
    const void *user;
    float *strips; /* one for each worker */
    atomic_bool faulty;
} job;

static void visit_strip(void *context, size_t item, size_t worker)
{
    job *j = context;
    const qm_matrix *m = j->matrix;
    const size_t first = item * STRIP_ROWS, count = QM_MIN(m->rows - first, STRIP_ROWS);
    float *rows = j->strips + worker * 2 * STRIP_ROWS * m->depth;
    read_strip(m, first, count, rows);
    int faulty = 0;
    for (size_t i = 0; i < count * m->depth; i++)
        faulty |= !isfinite(rows[i]);
    if (faulty)
        j->faulty = true;
    else
        j->visit(m, j->user, first, count, rows);
}

qm_status qm_matrix_visit(const qm_matrix *matrix, const qm_matrix_work *work, qm_rows_fn *visit,
                          const void *user)
{
    const size_t rows = qm_threads_count(work->threads) * 2 * STRIP_ROWS;
    job j = {matrix, visit, user, calloc(rows, matrix->depth * sizeof(float)), false};
    if (!j.strips)
        return QM_NOMEM(work->err);
    qm_threads_run(work->threads, qm_divide_up(matrix->rows, STRIP_ROWS), visit_strip, &j);
    free(j.strips);
    if (j.faulty)
        return QM_FAIL(work->err, QM_ERR_DATA, "the weights '%s' hold a NaN or an infinity",
                       matrix->stored->name);
    return QM_OK;
}

qm_status qm_matrix_add_part(const qm_matrix *matrix, qm_matrix_work *work, const char *suffix,
                             qm_tensor tensor, qm_value **out)
{
    qm_graph *graph = matrix->stored->graph;
    qm_module *module = graph->module;
    const size_t bytes = qm_tensor_bytes(&tensor);
    if (work->private_bytes + bytes <= MOST_PRIVATE_BYTES || bytes < LEAST_FILE_BYTES) {
        work->private_bytes += bytes;
        *out = qm_graph_add_constant(graph, matrix->stored->name, suffix, &tensor);
        return qm_module_status(module, work->err);
    }
    *out = qm_graph_add_value(graph, matrix->stored->name, suffix);
    if (!*out || !QM_PUSH(module->files, (qm_mapped_file){0}))
        return QM_NOMEM(work->err);
    QM_TRY(qm_map_scratch_file(bytes, &tensor.data, work->err));
    module->files.items[module->files.count - 1].bytes = (qm_bytes){tensor.data, bytes};
    (*out)->kind = QM_VALUE_CONSTANT;
    (*out)->tensor = tensor;
    return QM_OK;
}

static int by_size(const void *a, const void *b)
{
    const float x = *(const float *)a, y = *(const float *)b;
    return (x > y) - (x < y);
}

void qm_relate_to_median(float *sizes, size_t count, float *scratch)
{
    const float reach = 16;
    for (size_t i = 0; i < count; i++)
        scratch[i] = fminf(sizes[i], FLT_MAX); /* which sorts a NaN too */
    qsort(scratch, count, sizeof *scratch, by_size);
    const float median = scratch[count / 2];
    for (size_t i = 0; i < count; i++)
        sizes[i] = median > 0 ? fmaxf(fminf(sizes[i] / median, reach), 1 / reach) : 1;
}
