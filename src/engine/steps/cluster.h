/* A tree of nodes that becomes one step. It grows from its last node toward the inputs, once all
 * shapes are known. A copy of a cluster is a point to go back to. */
#ifndef QM_ENGINE_STEPS_CLUSTER_H
#define QM_ENGINE_STEPS_CLUSTER_H

#include "engine/steps/steps.h"

enum { QM_MOST_CLUSTER_NODES = 32, QM_MOST_CLUSTER_INPUTS = 5 };

typedef struct {
    const qm_plan *plan;
    const qm_node *last;  /* whose outputs the step writes */
    const qm_node *named; /* by which reports know the step */
    const qm_node *inner[QM_MOST_CLUSTER_NODES];
    const qm_value *inputs[QM_MOST_CLUSTER_INPUTS];
    size_t inner_count, input_count;
} qm_cluster;

/* Each is given a cluster of the last node alone. `build` follows if `gather` returns true. */
typedef struct {
    bool (*gather)(qm_cluster *cluster);
    qm_status (*build)(qm_plan *plan, qm_cluster *cluster);
} qm_fusion;

extern const qm_fusion qm_fuse_attention, qm_fuse_softmax, qm_fuse_channel_lookup, qm_fuse_chain;

static inline const qm_tensor *qm_cluster_tensor(const qm_cluster *cluster, const qm_value *value)
{
    return &cluster->plan->slots[value->id].tensor;
}

/* Takes in the value's producer and returns it, if no more than `readers` need the value when the
 * plan runs. Else it returns NULL. The caller knows those readers to be in the cluster. */
const qm_node *qm_cluster_take(qm_cluster *cluster, const qm_value *value, size_t readers);

/* The value's place among the step's inputs. */
size_t qm_cluster_read(qm_cluster *cluster, const qm_value *value);

/* Whether the value is one float32 that is known when planning. */
bool qm_cluster_number(const qm_cluster *cluster, const qm_value *value, float *number);

/* If the node multiplies or divides by such a number: its other input, and *factor is multiplied.
 * Else NULL. */
const qm_value *qm_cluster_scaled(const qm_cluster *cluster, const qm_node *node, float *factor);

static inline qm_status qm_add_cluster_step(qm_plan *plan, const qm_cluster *cluster,
                                            const qm_step_spec *spec)
{
    return qm_add_step_reading(plan, cluster->named, cluster->inputs, cluster->input_count,
                               cluster->last, spec);
}

#endif
