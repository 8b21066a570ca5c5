/* What stands between two products of a transformer, in one pass over memory: a Gelu, a Mul by a
 * constant along the last axis, and a QuantizeLinear, or any two of those. */
#include <math.h>

#include "engine/steps/cluster.h"
#include "engine/steps/curves.h"
#include "ops/codes.h"

enum { PIECE = 2048, LEAST_ROW = 64 };

typedef struct {
    qm_curve_fn *gelu;    /* may be NULL */
    const float *factors; /* may be NULL */
    size_t row;           /* how many those are */
    bool encodes;
    qm_affine map;
} chain;

static void run_span(const qm_step *step, const qm_runtime *runtime, size_t first, size_t end)
{
    const chain *c = step->state;
    _Alignas(QM_CACHE_LINE) float buffer[PIECE];
    for (size_t at = first, count; at < end; at += count) {
        count = QM_MIN(QM_MIN(end - at, PIECE), c->row - at % c->row);
        const float *x = (const float *)qm_slot_data(step->in[0]) + at;
        float *y = c->encodes ? buffer : (float *)qm_slot_data(step->out[0]) + at;
        if (c->gelu)
            c->gelu(count, x, y);
        if (c->factors)
            runtime->kernels.multiply_f32(count, c->gelu ? y : x, c->factors + at % c->row, y,
                                          (qm_bounds){-INFINITY, INFINITY});
        if (c->encodes)
            runtime->kernels.quantize(count, y, (uint8_t *)qm_slot_data(step->out[0]) + at,
                                      c->map.scale, c->map.zero_point);
    }
}

static qm_status run(const qm_step *step, const qm_runtime *runtime)
{
    qm_run_spans(step, runtime, qm_tensor_count(&step->out[0]->tensor), step->facts.bytes,
                 run_span);
    return QM_OK;
}

/* Each of these adds the node to the chain, if it is of its kind. */

static bool join_encoder(const qm_plan *plan, const qm_call *call, chain *c)
{
    (void)plan;
    c->encodes = qm_is_plain_encoder(call);
    if (c->encodes)
        c->map = qm_call_affine(call, 1, 0);
    return c->encodes;
}

static bool join_factors(const qm_plan *plan, const qm_call *call, chain *c)
{
    (void)plan;
    const qm_tensor *factors =
        qm_node_is(call->node, "Mul") ? qm_value_constant(qm_node_input(call->node, 1)) : NULL;
    if (!factors || factors->dtype != QM_FLOAT32 || factors->shape.rank != 1 ||
        qm_tensor_count(factors) < LEAST_ROW ||
        !qm_shape_equal(&call->in[0]->shape, &call->out[0].shape))
        return false;
    c->factors = factors->data;
    c->row = qm_tensor_count(factors);
    return true;
}

static bool join_gelu(const qm_plan *plan, const qm_call *call, chain *c)
{
    c->gelu = qm_gelu_kernel(plan, call);
    return c->gelu != NULL;
}

/* The cluster is named after its first node. */
static void describe(qm_cluster *cluster, chain *c)
{
    static bool (*const links[])(const qm_plan *, const qm_call *,
                                 chain *) = {join_encoder, join_factors, join_gelu};
    *c = (chain){.row = SIZE_MAX};
    const qm_value *input = NULL;
    for (size_t i = 0; i < QM_COUNT(links); i++) {
        qm_cluster wider = *cluster;
        const qm_node *node = input ? qm_cluster_take(&wider, input, 1) : cluster->last;
        if (node && links[i](cluster->plan, &cluster->plan->calls[node->id], c)) {
            *cluster = wider;
            cluster->named = node;
            input = qm_node_input(node, 0);
        }
    }
    qm_cluster_read(cluster, input);
}

static bool gather(qm_cluster *cluster)
{
    chain c;
    describe(cluster, &c);
    return cluster->inner_count > 0;
}

static qm_status build(qm_plan *plan, qm_cluster *cluster)
{
    chain c;
    describe(cluster, &c);
    const bool last = !c.factors && qm_input_slot(plan, cluster->named, 0)->channels_last;
    return qm_add_cluster_step(
        plan, cluster,
        &(qm_step_spec){c.gelu ? "gelu" : "multiply_f32", run, &c, sizeof c, last, last, 0, 0});
}

const qm_fusion qm_fuse_chain = {gather, build};
