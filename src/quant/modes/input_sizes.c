#include "quant/modes/input_sizes.h"

#include "ops/rows.h"

#include <math.h>

enum { MOST_HOPS = 8 };
/* A small gain is no sign of a small result: it often tames a channel that comes in large. */
static const float least_size = 0.6F;

/* The node whose weights decide the sizes along the value's last axis. */
static const qm_node *find_source(const qm_value *value)
{
    const qm_node *node = value->producer;
    for (size_t hop = 0; node && hop < MOST_HOPS; hop++) {
        const bool adds = qm_node_is(node, "Add");
        const size_t input = adds && qm_value_constant(qm_node_input(node, 0));
        if (!(adds && qm_value_constant(qm_node_input(node, !input))) &&
            node->definition->flow != QM_FLOW_VIEW && !qm_node_is(node, "Gelu") &&
            !qm_node_is(node, "Relu"))
            break;
        node = qm_node_input(node, input)->producer;
    }
    return node;
}

static bool is_norm(const qm_node *node)
{
    return qm_node_is(node, "LayerNormalization") || qm_node_is(node, "RMSNormalization");
}

/* Multiplies the sizes by the norm's gains, and adds its shifts. */
static void pass_norm(const qm_node *norm, size_t count, float *sizes)
{
    for (size_t input = 1; input < norm->input_count; input++) {
        const qm_tensor *vector = qm_value_constant(qm_node_input(norm, input));
        for (size_t i = 0; vector && qm_tensor_count(vector) == count && i < count; i++) {
            const float size = (float)fabs(qm_tensor_double(vector, i));
            sizes[i] = input == 1 ? sizes[i] * size : sizes[i] + size;
        }
    }
}

/* Where a norm follows the sum of another norm and a branch, that one's large channels come in. */
static const qm_node *norm_before(const qm_node *norm)
{
    const qm_node *sum = qm_node_input(norm, 0)->producer;
    for (size_t input = 0; qm_node_is(sum, "Add") && input < 2; input++)
        if (is_norm(qm_node_input(sum, input)->producer))
            return qm_node_input(sum, input)->producer;
    return NULL;
}

static void guess_after_norm(const qm_node *norm, size_t count, float *sizes, float *scratch)
{
    const qm_node *earlier = norm_before(norm);
    for (size_t i = 0; i < count; i++)
        sizes[i] = 1;
    if (earlier) {
        pass_norm(earlier, count, sizes);
        qm_relate_to_median(sizes, count, scratch);
        for (size_t i = 0; i < count; i++)
            sizes[i] = fmaxf(sizes[i], 1);
    }
    pass_norm(norm, count, sizes);
}

static void measure_rows(const qm_matrix *m, const void *user, size_t first, size_t count,
                         float *rows)
{
    float *sizes = *(float *const *)user;
    for (size_t i = 0; i < count; i++)
        sizes[first + i] = (float)sqrt(qm_sum_squares(rows + i * m->depth, m->depth, 0));
}

qm_status qm_guess_input_sizes(const qm_node *product, const qm_weighted *layers,
                               const qm_matrix_work *work, qm_arena *arena)
{
    qm_matrix *m = layers[product->id].matrices[0];
    const qm_node *source = find_source(qm_node_input(product, 0));
    const qm_matrix *before =
        source && layers[source->id].kind == QM_PRODUCT ? layers[source->id].matrices[0] : NULL;
    if (m->input_sizes || qm_attr_int(product, "transA", 0) ||
        !(is_norm(source) || (before && before->rows == m->depth)))
        return QM_OK;
    float *sizes = QM_NEW(arena, float, m->depth), *scratch = QM_NEW(arena, float, m->depth);
    if (!sizes || !scratch)
        return QM_NOMEM(work->err);
    if (before)
        QM_TRY(
            qm_node_locate(source, qm_matrix_visit(before, work, measure_rows, &sizes), work->err));
    else
        guess_after_norm(source, m->depth, sizes, scratch);
    qm_relate_to_median(sizes, m->depth, scratch);
    for (size_t i = 0; i < m->depth; i++)
        sizes[i] = fmaxf(sizes[i], least_size);
    m->input_sizes = sizes;
    return QM_OK;
}
