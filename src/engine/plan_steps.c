/* Chooses the step for each node or group of nodes, and has it built. */
#include <math.h>

#include "engine/steps/cluster.h"
#include "graph/pattern.h"
#include "ops/layer.h"

/* A build links only the steps of the operators that it has. */
#define IF(needed, lowering) ((needed) ? &(lowering) : NULL)
enum {
    CONV = QM_HAS(Conv) || QM_HAS(ConvTranspose),
    MATMUL = QM_HAS(Gemm) || QM_HAS(MatMul),
    POOL = QM_HAS(MaxPool) || QM_HAS(AveragePool) || QM_HAS(GlobalMaxPool) ||
           QM_HAS(GlobalAveragePool),
    BINARY = QM_HAS(Add) || QM_HAS(Mul),
    LINEAR = QM_HAS(DynamicQuantizeMatMul) || QM_HAS(MatMulNBits) || QM_HAS(HalfMatMul),
    RECURRENT = QM_HAS(LSTM) || QM_HAS(GRU) || QM_HAS(RNN) || QM_HAS(DynamicQuantizeLSTM),
    CURVE = QM_HAS(Gelu) || QM_HAS(Sigmoid) || QM_HAS(Tanh) || QM_HAS(LayerNormalization) ||
            QM_HAS(RMSNormalization),
};

/* These are tried first. */
static const qm_fusion *const fusions[] = {
    IF(QM_HAS(Softmax) && QM_HAS(MatMul), qm_fuse_attention), IF(QM_HAS(Softmax), qm_fuse_softmax),
    IF(QM_HAS(QuantizeLinear), qm_fuse_channel_lookup), IF(QM_HAS(Gelu), qm_fuse_chain)};

/* The first row that matches, and accepts the shapes, wins. What none takes runs as reference. */
static const struct {
    const char *pattern;
    const qm_lowering *lowering;
} table[] = {
    {"Relu|Clip(Conv)", IF(QM_HAS(Conv), qm_lower_depthwise)},
    {"Conv|qmill.QConv", IF(QM_HAS(Conv), qm_lower_depthwise)},
    {"Relu|Clip(Conv)", IF(QM_HAS(Conv), qm_lower_winograd)},
    {"Conv|qmill.QConv", IF(QM_HAS(Conv), qm_lower_winograd)},
    {"Relu|Clip(Conv|ConvTranspose)", IF(CONV, qm_lower_conv)},
    {"Conv|ConvTranspose|qmill.QConv|qmill.QConvTranspose", IF(CONV, qm_lower_conv)},
    {"Relu|Clip(Gemm|MatMul)", IF(MATMUL, qm_lower_matmul)},
    {"MatMul", IF(QM_HAS(MatMul), qm_lower_vector)},
    {"Gemm|MatMul|com.microsoft.QGemm", IF(MATMUL, qm_lower_matmul)},
    {"MaxPool|AveragePool|GlobalMaxPool|GlobalAveragePool|com.microsoft.QLinearAveragePool|"
     "com.microsoft.QLinearGlobalAveragePool",
     IF(POOL, qm_lower_pool)},
    {"Relu|Clip(Add|Mul)", IF(BINARY, qm_lower_binary)},
    {"Add|Mul|com.microsoft.QLinearAdd|com.microsoft.QLinearMul", IF(BINARY, qm_lower_binary)},
    {"QuantizeLinear|DequantizeLinear|qmill.Lookup", &qm_lower_unary},
    {"com.microsoft.DynamicQuantizeMatMul|com.microsoft.MatMulNBits|qmill.HalfMatMul",
     IF(LINEAR, qm_lower_linear)},
    {"LSTM|GRU|RNN|com.microsoft.DynamicQuantizeLSTM|qmill.DynamicGRU|qmill.DynamicRNN",
     IF(RECURRENT, qm_lower_recurrent)},
    {"Gelu|Sigmoid|Tanh|LayerNormalization|RMSNormalization", IF(CURVE, qm_lower_curve)},
    {"Concat", IF(QM_HAS(Concat), qm_lower_concat)},
    {"Resize", IF(QM_HAS(Resize), qm_lower_interpolate)},
    {"Reshape(Transpose(Reshape))", &qm_lower_rearrange},
    {"Transpose|Slice|Split|Pad|Resize|DepthToSpace|SpaceToDepth", &qm_lower_rearrange},
    {"Reshape|Flatten|Squeeze|Unsqueeze|Identity", &qm_lower_view},
};

typedef struct {
    const qm_fusion *fusion;     /* set on the last node of a cluster */
    const qm_lowering *lowering; /* set on the last node of a group */
    qm_group group;
    bool absorbed;
} choice;

/* The table's patterns are chains, so the terms are the nodes from last to first. */
static bool form_group(const qm_plan *plan, const qm_pattern *pattern, qm_node *last,
                       qm_group *group)
{
    qm_match match;
    if (!qm_pattern_match(pattern, last, &match))
        return false;
    for (size_t i = 0; i < pattern->count; i++)
        if (!qm_is_plain(plan, match.nodes[i]) || (i > 0 && qm_plan_watches(plan, match.values[i])))
            return false;
    *group =
        (qm_group){&plan->calls[match.nodes[pattern->count - 1]->id], last, {-INFINITY, INFINITY}};
    const bool clamps = qm_node_is(last, "Relu") || qm_node_is(last, "Clip");
    return !clamps || qm_clamp_bounds(last, &group->bounds.min, &group->bounds.max);
}

static bool choose_fusion(const qm_plan *plan, const qm_node *node, choice *choices)
{
    for (size_t i = 0; i < QM_COUNT(fusions) && qm_is_plain(plan, node); i++) {
        qm_cluster cluster = {plan, node, .named = node};
        if (!fusions[i] || !fusions[i]->gather(&cluster))
            continue;
        choices[node->id].fusion = fusions[i];
        for (size_t inner = 0; inner < cluster.inner_count; inner++)
            choices[cluster.inner[inner]->id].absorbed = true;
        return true;
    }
    return false;
}

static void choose(const qm_plan *plan, const qm_pattern *patterns, qm_node *node, choice *choices)
{
    choice *chosen = &choices[node->id];
    if (choose_fusion(plan, node, choices))
        return;
    for (size_t row = 0; row < QM_COUNT(table); row++) {
        if (!table[row].lowering || !form_group(plan, &patterns[row], node, &chosen->group) ||
            !table[row].lowering->accepts(plan, &chosen->group))
            continue;
        chosen->lowering = table[row].lowering;
        for (const qm_node *inner = node; inner != chosen->group.call->node;) {
            const qm_value *input = qm_node_input(inner, 0);
            inner = input->producer;
            choices[inner->id].absorbed = true;
        }
        return;
    }
    *chosen =
        (choice){.lowering = &qm_lower_reference, .group = {&plan->calls[node->id], node, {0, 0}}};
}

/* Weights that have just been packed are not read again, so their pages of the file can go. */
static qm_status build(qm_plan *plan, const choice *chosen)
{
    const qm_node *node = chosen->group.call->node;
    const size_t packed = plan->pool->taken;
    QM_TRY(qm_node_locate(node, chosen->lowering->build(plan, &chosen->group), plan->runtime.err));
    for (size_t i = 0; plan->pool->taken > packed && i < node->input_count; i++)
        if (node->operands[i].value && qm_value_constant(node->operands[i].value))
            qm_module_page_out(plan->graph->module, &node->operands[i].value->tensor);
    return QM_OK;
}

static bool needs_step(const qm_plan *plan, const qm_node *node)
{
    const qm_slot_kind kind = qm_result_kind(plan, node);
    return kind != QM_SLOT_KNOWN && kind != QM_SLOT_INPUT && !qm_plan_defers(plan, node);
}

qm_status qm_plan_steps(qm_plan *plan)
{
    const qm_graph *graph = plan->graph;
    qm_error *err = plan->runtime.err;
    qm_pattern *patterns = QM_NEW(&plan->arena, qm_pattern, QM_COUNT(table));
    choice *choices = QM_NEW(&plan->arena, choice, graph->node_ids);
    plan->outputs = QM_NEW(&plan->arena, qm_slot *, graph->outputs.count);
    if (!patterns || !choices || !plan->outputs)
        return QM_NOMEM(err);
    if (qm_plan_needs_sequel(plan) &&
        !(plan->handed = QM_NEW(&plan->arena, qm_slot *, graph->value_ids)))
        return QM_NOMEM(err);
    for (size_t row = 0; row < QM_COUNT(table); row++)
        QM_TRY(qm_pattern_parse(table[row].pattern, &patterns[row], err));

    QM_EACH_NODE_REVERSED (node, graph)
        if (!choices[node->id].absorbed && needs_step(plan, node))
            choose(plan, patterns, node, choices);
    QM_EACH_NODE (node, graph) {
        const choice *chosen = &choices[node->id];
        if (chosen->fusion)
            QM_TRY(qm_node_locate(
                node, chosen->fusion->build(plan, &(qm_cluster){plan, node, .named = node}), err));
        if (chosen->lowering)
            QM_TRY(build(plan, chosen));
    }
    for (size_t i = 0; i < graph->outputs.count; i++)
        QM_TRY(qm_slot_in_layout(plan, graph->outputs.items[i], false, &plan->outputs[i]));
    return plan->handed ? qm_plan_hand_over(plan) : QM_OK;
}
