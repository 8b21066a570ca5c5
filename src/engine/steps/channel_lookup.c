/* Float nodes between a DequantizeLinear and a QuantizeLinear, as a table for each channel. */
#include "engine/channel_tables.h"
#include "engine/integer/conversion.h"
#include "engine/steps/cluster.h"

enum {
    LEAST_PIXELS = 2 * QM_BYTE_CODES, /* with fewer, filling the tables costs more than they save */
    BLOCK_CHANNELS = 64               /* whose tables stay in the first cache */
};

typedef struct {
    const uint8_t *tables;
    size_t channels;
} state;

static void look_up(const qm_step *step, const qm_runtime *runtime, size_t first, size_t end)
{
    (void)runtime;
    const state s = *(const state *)step->state;
    const uint8_t *x = qm_slot_data(step->in[0]);
    uint8_t *y = qm_slot_data(step->out[0]);
    for (size_t block = 0; block < s.channels; block += BLOCK_CHANNELS) {
        const size_t count = QM_MIN(s.channels - block, BLOCK_CHANNELS);
        const uint8_t *tables = s.tables + block * QM_BYTE_CODES;
        for (size_t at = first * s.channels + block; at < end * s.channels; at += s.channels) {
#pragma GCC unroll 8
            for (size_t c = 0; c < count; c++)
                y[at + c] = tables[c * QM_BYTE_CODES + x[at + c]];
        }
    }
}

static qm_status run(const qm_step *step, const qm_runtime *runtime)
{
    const size_t count = qm_tensor_count(&step->out[0]->tensor);
    qm_run_spans(step, runtime, count / ((const state *)step->state)->channels, step->facts.bytes,
                 look_up);
    return QM_OK;
}

static bool holds(const qm_cluster *cluster, const qm_node *node)
{
    for (size_t i = 0; i < cluster->inner_count; i++)
        if (cluster->inner[i] == node)
            return true;
    return node == cluster->last;
}

/* A node that is also read from outside keeps its own step. */
static bool gather(qm_cluster *cluster)
{
    const qm_channel_function function = qm_channel_function_of(cluster->plan, cluster->last);
    if (!function.source)
        return false;
    const qm_tensor *x = qm_cluster_tensor(cluster, function.source);
    if ((function.axis != 1 && function.axis != x->shape.rank - 1) ||
        qm_tensor_count(x) / (size_t)x->shape.dims[function.axis] < LEAST_PIXELS)
        return false;
    for (size_t i = 0; i < function.node_count; i++) {
        const qm_value *result = function.nodes[i]->outputs[0];
        size_t readers = 0;
        QM_EACH_USE (use, result)
            readers += holds(cluster, use->node);
        if (!holds(cluster, function.nodes[i]))
            qm_cluster_take(cluster, result, readers);
    }
    return cluster->inner_count > 0;
}

static qm_status build(qm_plan *plan, qm_cluster *cluster)
{
    const qm_channel_function function = qm_channel_function_of(plan, cluster->last);
    const size_t channels =
        (size_t)qm_cluster_tensor(cluster, function.source)->shape.dims[function.axis];
    uint8_t *tables = qm_arena_alloc(&plan->arena, channels, QM_BYTE_CODES);
    if (!tables)
        return QM_NOMEM(plan->runtime.err);
    QM_TRY(qm_fill_channel_tables(plan, cluster->last, &function, tables, plan->runtime.err));
    qm_cluster_read(cluster, function.source);
    const bool last = function.axis == 1;
    return qm_add_cluster_step(plan, cluster,
                               &(qm_step_spec){"channel_lookup", run, &(state){tables, channels},
                                               sizeof(state), last, last, 0, 0});
}

const qm_fusion qm_fuse_channel_lookup = {gather, build};
