/* Deciding what each node runs as: on a target, in float, or as exact shape-or-index work. */
#ifndef QM_QUANT_DISPATCH_H
#define QM_QUANT_DISPATCH_H

#include "ops/layer.h"
#include "target/recipe.h"
#include "target/scope.h"

/* Nodes that a target runs as one. Nothing is quantized between them. */
typedef struct {
    qm_node **nodes; /* from the last to the first */
    size_t node_count;
    qm_node *root, *last;
    qm_use **inputs; /* the operands that take the input format: activations, and some constants */
    size_t input_count;
    qm_layer layer; /* the root's, if `has_weights` */
    bool has_weights;

    const qm_offer *offer;
    const char *group; /* for reports */
    qm_setting setting;
    qm_config config;
    qm_placement placement;
    qm_observer observer;
} qm_unit;

typedef enum {
    QM_UNSPECIFIED,
    QM_FLOAT,
    QM_HALF,
    QM_SHAPE_OR_INDEX,
    QM_CONVERSION, /* a QuantizeLinear or DequantizeLinear that the model came with */
    QM_QUANTIZED
} qm_decision_kind;

typedef struct {
    qm_decision_kind kind;
    qm_unit *unit; /* if quantized */
    const char *reason;
    qm_setting setting; /* what was asked for */
} qm_decision;

typedef struct {
    qm_graph *graph; /* of a simplified clone */
    const qm_target *target;
    const qm_recipe *recipe;       /* may be NULL */
    const qm_pattern_scope *scope; /* may be NULL */
    qm_policy policy;
    qm_observer observer;
    bool integer_outputs;
    int weight_bits;        /* unless the recipe has others; 0 for those of the target */
    qm_decision *decisions; /* by node id */
    size_t capacity;        /* of `decisions` */
    qm_arena arena;
} qm_dispatch;

/* Fills in `decisions`, from the fields before it. The caller frees the arena. */
qm_status qm_dispatch_run(qm_dispatch *dispatch, qm_error *err);

/* Makes room for the decisions of new nodes. The others may move. */
qm_status qm_dispatch_reserve(qm_dispatch *dispatch, qm_error *err);

/* Binds a node that was just added, or NULL if that failed, and leaves it in float. */
qm_status qm_dispatch_adopt(qm_dispatch *dispatch, qm_node *node, const char *reason,
                            qm_error *err);

/* Leaves a unit in float after all. Call qm_dispatch_prune() afterwards. */
void qm_dispatch_demote(qm_dispatch *dispatch, const qm_unit *unit, const char *reason);
/* Leaves in float what the policy sees no gain in. */
void qm_dispatch_prune(qm_dispatch *dispatch);

static inline qm_decision *qm_decision_of(const qm_dispatch *dispatch, const qm_node *node)
{
    return &dispatch->decisions[node->id];
}

/* Puts the node outside any unit. */
static inline void qm_decide(qm_dispatch *dispatch, const qm_node *node, qm_decision_kind kind,
                             const char *reason)
{
    qm_decision *decision = qm_decision_of(dispatch, node);
    *decision = (qm_decision){kind, NULL, reason, decision->setting};
}

/* The unit that ends in this node, if one does. */
static inline qm_unit *qm_unit_ending_in(const qm_dispatch *dispatch, const qm_node *node)
{
    qm_unit *unit = qm_decision_of(dispatch, node)->unit;
    return unit && unit->last == node ? unit : NULL;
}

/* Whether a quantized node takes the value as codes. */
bool qm_has_quantized_reader(const qm_dispatch *dispatch, const qm_value *value);

const char *qm_platform_of(const qm_dispatch *dispatch, const qm_node *node);
/* The decision, for a report. NULL if there is no memory. */
qm_node_report *qm_describe_node(const qm_dispatch *dispatch, const qm_node *node, qm_arena *arena);

/* ---- The stages of qm_dispatch_run() ---- */

qm_status qm_mark_shape_or_index(qm_dispatch *dispatch, qm_error *err);
qm_status qm_apply_overrides(qm_dispatch *dispatch, qm_error *err);
qm_status qm_form_units(qm_dispatch *dispatch, qm_error *err);
qm_status qm_apply_policy(qm_dispatch *dispatch, qm_error *err);

#endif
