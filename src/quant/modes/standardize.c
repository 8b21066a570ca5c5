/* A network that feeds a product a few huge inputs learns nearly equal weights for them in every
 * row. Their small differences decide the result, and rounding would drown those. Taking out each
 * input's mean weight and scaling the rest to one size keeps them, and shrinks the inputs too. */
#include <math.h>
#include <stdlib.h>

#include "quant/modes/matrix.h"

enum {
    LEAST_ROWS = 64,     /* fewer could agree by chance */
    LEAST_AGREEMENT = 8, /* of the mean over the deviation */
    MOST_GROWTH = 256    /* of the differences */
};

typedef struct {
    double sum, squares;
} moments;

static void add_rows(const qm_matrix *m, const void *user, size_t first, size_t count, float *rows)
{
    (void)first;
    moments *inputs = *(moments *const *)user;
    for (const float *row = rows; row < rows + count * m->depth; row += m->depth) {
        for (size_t k = 0; k < m->depth; k++) {
            inputs[k].sum += row[k];
            inputs[k].squares += (double)row[k] * row[k];
        }
    }
}

static double mean_of(const qm_matrix *m, moments input)
{
    return input.sum / (double)m->rows;
}

static double deviation_of(const qm_matrix *m, moments input)
{
    const double mean = mean_of(m, input);
    return sqrt(fmax(input.squares / (double)m->rows - mean * mean, 0));
}

static void set_if_needed(qm_matrix *m, const moments *inputs)
{
    double typical = 0;
    bool needed = false;
    for (size_t k = 0; k < m->depth; k++)
        typical += deviation_of(m, inputs[k]) / (double)m->depth;
    for (size_t k = 0; k < m->depth; k++)
        needed |= fabs(mean_of(m, inputs[k])) >
                  fmax(LEAST_AGREEMENT * deviation_of(m, inputs[k]), typical / 2);
    if (!needed || typical == 0)
        return;
    const qm_tensor vector = {QM_FLOAT32, {1, {(int64_t)m->depth}}, NULL};
    m->centre = qm_graph_add_constant(m->stored->graph, m->stored->name, "_centre", &vector);
    m->spread = qm_graph_add_constant(m->stored->graph, m->stored->name, "_spread", &vector);
    for (size_t k = 0; m->centre && m->spread && k < m->depth; k++) {
        qm_store_double(QM_FLOAT32, m->centre->tensor.data, k, mean_of(m, inputs[k]));
        qm_store_double(QM_FLOAT32, m->spread->tensor.data, k,
                        fmax(deviation_of(m, inputs[k]) / typical, 1.0 / MOST_GROWTH));
    }
}

qm_status qm_matrix_standardize(qm_matrix *matrix, const qm_matrix_work *work)
{
    if (matrix->rows < LEAST_ROWS || matrix->is_recurrent)
        return QM_OK;
    moments *inputs = calloc(matrix->depth, sizeof *inputs);
    if (!inputs)
        return QM_NOMEM(work->err);
    const qm_matrix_work in_order = {&(qm_threads){0}, .err = work->err};
    const qm_status status = qm_matrix_visit(matrix, &in_order, add_rows, &inputs);
    if (status == QM_OK)
        set_if_needed(matrix, inputs);
    free(inputs);
    return status == QM_OK ? qm_module_status(matrix->stored->graph->module, work->err) : status;
}
