#include "engine/steps/strided.h"

#include "engine/integer/conversion.h"
#include "ops/floats.h"

/* Adds a slower digit, or joins it with the slowest. False if there is no room. */
static bool push(qm_places *places, size_t size, size_t stride)
{
    const size_t last = places->count - 1;
    if (size == 1)
        return true;
    if (places->count > 0 && places->digits[last].size * places->digits[last].stride == stride) {
        places->digits[last].size *= size;
        return true;
    }
    if (places->count == QM_MAX_RANK)
        return false;
    places->digits[places->count].size = size;
    places->digits[places->count++].stride = stride;
    return true;
}

static bool append(qm_places *places, const qm_places *slower)
{
    for (size_t i = 0; i < slower->count; i++)
        if (!push(places, slower->digits[i].size, slower->digits[i].stride))
            return false;
    return true;
}

static qm_places dense(const qm_shape *shape)
{
    qm_places places = {0};
    push(&places, qm_shape_count(shape), 1);
    return places;
}

/* Deals the digits out to the axes. False if one would have to be cut unevenly. */
static bool split(qm_places all, const qm_shape *shape, qm_places *axes)
{
    size_t next = 0;
    for (int axis = shape->rank - 1; axis >= 0; axis--) {
        axes[axis].count = 0;
        for (size_t left = (size_t)shape->dims[axis]; left > 1;) {
            const size_t size = all.digits[next].size, taken = QM_MIN(size, left);
            if (taken == 0 || QM_MAX(size, left) % taken != 0)
                return false;
            push(&axes[axis], taken, all.digits[next].stride);
            all.digits[next].size /= taken;
            all.digits[next].stride *= taken;
            next += taken == size;
            left /= taken;
        }
    }
    return true;
}

/* From the places of a Transpose's input to those of its result, or `back`. The shape is that of
 * the places that are given. */
static bool permute(qm_places *places, const qm_shape *shape, const qm_node *transpose, bool back)
{
    const qm_ints perm = qm_attr_ints(transpose, "perm");
    const int rank = shape->rank;
    qm_places axes[QM_MAX_RANK];
    int order[QM_MAX_RANK] = {0};
    if (!split(*places, shape, axes))
        return false;
    for (int axis = 0; axis < rank; axis++) {
        const int source = perm.count ? (int)(perm.items[axis] + rank) % rank : rank - 1 - axis;
        order[back ? source : axis] = back ? axis : source;
    }
    places->count = 0;
    for (int axis = rank - 1; axis >= 0; axis--)
        if (!append(places, &axes[order[axis]]))
            return false;
    return true;
}

static bool as_matrices(qm_places places, const qm_tensor *tensor, qm_strided *out)
{
    enum { BATCH, ROWS, COLUMNS, AXES };
    *out = (qm_strided){
        .batch = tensor->shape, .rows = qm_dim(tensor, -2), .columns = qm_dim(tensor, -1)};
    out->batch.rank -= 2;
    const qm_shape shape = QM_DIMS(qm_shape_count(&out->batch), out->rows, out->columns);
    qm_places axes[AXES] = {0};
    if (!split(places, &shape, axes) || axes[ROWS].count > 1 || axes[COLUMNS].count > 1)
        return false;
    out->starts = axes[BATCH];
    out->row_stride = axes[ROWS].count ? axes[ROWS].digits[0].stride : 1;
    out->column_stride = axes[COLUMNS].count ? axes[COLUMNS].digits[0].stride : 1;
    return true;
}

static bool keeps_elements(const qm_node *node)
{
    return node->definition->flow == QM_FLOW_VIEW ||
           (qm_node_is(node, "qmill.Lookup") && qm_only_flips(node, 0));
}

/* Follows the value back through `depth` nodes, and reads what it finds there. */
static bool follow(qm_cluster *cluster, const qm_value *value, size_t depth, qm_places *places,
                   float *factor)
{
    if (depth == 0) {
        *places = dense(&qm_cluster_tensor(cluster, value)->shape);
        qm_cluster_read(cluster, value);
        return true;
    }
    const qm_node *node = qm_cluster_take(cluster, value, 1);
    if (!node)
        return false;
    const bool transposes = qm_node_is(node, "Transpose");
    const qm_value *input = transposes || keeps_elements(node) ? qm_node_input(node, 0)
                            : factor ? qm_cluster_scaled(cluster, node, factor)
                                     : NULL;
    return input && follow(cluster, input, depth - 1, places, factor) &&
           (!transposes || permute(places, &qm_cluster_tensor(cluster, input)->shape, node, false));
}

qm_strided qm_read_strided(qm_cluster *cluster, const qm_value *value, bool dense_rows,
                           float *factor)
{
    enum { MOST_DEPTH = 7 };
    /* At depth 0 the value is read as it is, which always succeeds. */
    for (size_t depth = MOST_DEPTH;; depth--) {
        qm_cluster wider = *cluster;
        float product = factor ? *factor : 1;
        qm_places places;
        qm_strided found;
        if (!follow(&wider, value, depth, &places, factor ? &product : NULL) ||
            !as_matrices(places, qm_cluster_tensor(cluster, value), &found) ||
            (dense_rows && found.column_stride != 1))
            continue;
        found.input = cluster->input_count;
        *cluster = wider;
        if (factor)
            *factor = product;
        return found;
    }
}

bool qm_write_strided(const qm_cluster *cluster, const qm_value *value, qm_strided *out)
{
    const qm_value *result = cluster->last->outputs[0];
    const qm_shape *shape = &qm_cluster_tensor(cluster, result)->shape;
    qm_places places = dense(shape);
    return (value == result || permute(&places, shape, cluster->last, true)) &&
           as_matrices(places, qm_cluster_tensor(cluster, value), out) && out->column_stride == 1;
}

size_t qm_matrix_start(const qm_strided *s, const qm_shape *batch, size_t matrix)
{
    size_t start = 0, index = qm_broadcast_index(&s->batch, batch, matrix);
    for (size_t i = 0; i < s->starts.count; index /= s->starts.digits[i++].size)
        start += index % s->starts.digits[i].size * s->starts.digits[i].stride;
    return start;
}
