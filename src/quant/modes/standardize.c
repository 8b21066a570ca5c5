/* Scaling a product's inputs one way and their weights the other changes nothing in float, but it
 * decides what rounding loses. */
#include <math.h>
#include <stdlib.h>

#include "quant/modes/matrix.h"

enum {
    LEAST_ROWS = 64,     /* fewer could agree by chance */
    LEAST_AGREEMENT = 8, /* of the mean over the deviation */
    MOST_GROWTH = 256    /* of the differences */
};

/* An edit costs a Mul at run time. It takes an input of so many times the median size, or so many
 * times less noise. */
static const double least_outlier = 2, least_gain = 1.02;
/* Once there is a Mul, this size is enough. */
static const double least_damped = 1.25;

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

static float *add_vector(const qm_matrix *m, const char *suffix, qm_value **out)
{
    *out = qm_graph_add_constant(m->stored->graph, m->stored->name, suffix,
                                 &(qm_tensor){QM_FLOAT32, {1, {(int64_t)m->depth}}, NULL});
    return *out ? (*out)->tensor.data : NULL;
}

/* A network that feeds a product a few huge inputs learns nearly equal weights for them in every
 * row. Their small differences decide the result, and rounding would drown those. Taking out each
 * input's mean weight and scaling the rest to one size keeps them, and shrinks the inputs too. */
static bool centre_if_needed(qm_matrix *m, const moments *inputs)
{
    double typical = 0;
    bool needed = false;
    for (size_t k = 0; k < m->depth; k++)
        typical += deviation_of(m, inputs[k]) / (double)m->depth;
    for (size_t k = 0; k < m->depth; k++)
        needed |= fabs(mean_of(m, inputs[k])) >
                  fmax(LEAST_AGREEMENT * deviation_of(m, inputs[k]), typical / 2);
    if (!needed || typical == 0)
        return false;
    float *centre = add_vector(m, "_centre", &m->centre),
          *spread = add_vector(m, "_spread", &m->spread);
    for (size_t k = 0; centre && spread && k < m->depth; k++) {
        centre[k] = (float)mean_of(m, inputs[k]);
        spread[k] = (float)fmax(deviation_of(m, inputs[k]) / typical, 1.0 / MOST_GROWTH);
    }
    return true;
}

/* The largest input takes all the codes, so those that stand out are brought down to the rest. */
static void damp_if_needed(qm_matrix *m)
{
    const float *sizes = m->input_sizes;
    bool needed = false;
    for (size_t k = 0; sizes && k < m->depth; k++)
        needed |= sizes[k] > least_outlier;
    float *spread = needed ? add_vector(m, "_spread", &m->spread) : NULL;
    for (size_t k = 0; spread && k < m->depth; k++)
        spread[k] = sizes[k] > least_damped ? 1 / sizes[k] : 1;
}

/* A weight's error grows with the others of its group, and counts by the size of its input. The
 * noise is least where each input is as large, among inputs, as its weights are among weights.
 * `lengths` has room for twice the depth. */
static void balance_if_needed(qm_matrix *m, const moments *inputs, float *lengths)
{
    double input_energy = 0, weight_energy = 0, balanced = 0;
    for (size_t k = 0; k < m->depth; k++)
        lengths[k] = (float)sqrt(inputs[k].squares);
    qm_relate_to_median(lengths, m->depth, lengths + m->depth);
    for (size_t k = 0; k < m->depth; k++) {
        const double size = qm_input_size(m, k);
        input_energy += size * size;
        weight_energy += (double)lengths[k] * lengths[k];
        balanced += size * lengths[k];
    }
    const bool needed = input_energy * weight_energy > least_gain * balanced * balanced;
    float *spread = needed ? add_vector(m, "_spread", &m->spread) : NULL;
    for (size_t k = 0; spread && k < m->depth; k++)
        spread[k] = sqrtf(lengths[k] / qm_input_size(m, k));
}

static void choose(qm_matrix *m, qm_scaling scaling, const moments *inputs, float *scratch)
{
    /* The entries of a table are read one by one, and so all of them count alike. */
    if (centre_if_needed(m, inputs) || m->is_table)
        return;
    if (scaling == QM_SCALES_BY_TENSOR)
        damp_if_needed(m);
    else if (m->bits < 8)
        balance_if_needed(m, inputs, scratch);
}

qm_status qm_matrix_standardize(qm_matrix *matrix, qm_scaling scaling, const qm_matrix_work *work)
{
    if (matrix->rows < LEAST_ROWS || matrix->is_recurrent)
        return QM_OK;
    moments *inputs = calloc(matrix->depth, sizeof *inputs + 2 * sizeof(float));
    if (!inputs)
        return QM_NOMEM(work->err);
    const qm_matrix_work in_order = {&(qm_threads){0}, .err = work->err};
    const qm_status status = qm_matrix_visit(matrix, &in_order, add_rows, &inputs);
    if (status == QM_OK)
        choose(matrix, scaling, inputs, (float *)(inputs + matrix->depth));
    free(inputs);
    return status == QM_OK ? qm_module_status(matrix->stored->graph->module, work->err) : status;
}
