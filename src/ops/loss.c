/* The classification losses, over scores of shape [batch, classes, ...]. */
#include "ops/families.h"
#include "ops/floats.h"
#include "ops/rows.h"

enum { SCORES, LABELS, WEIGHTS };
enum { LOSS, LOG_PROBABILITIES };
enum { MEAN, SUM, NONE };

static qm_status read_reduction(const qm_call *call, size_t *reduction)
{
    static const char *const names[] = {"mean", "sum", "none"};
    return qm_attr_choice(call, "reduction", names, QM_COUNT(names), reduction);
}

static qm_status loss_shape(const qm_call *call)
{
    size_t reduction;
    QM_TRY(read_reduction(call, &reduction));
    QM_TRY(qm_require_first_output(call));
    QM_TRY(qm_require_floats_except(call, QM_INPUT(LABELS)));
    QM_TRY(qm_require_rank_between(call, SCORES, 2, QM_MAX_RANK));
    const qm_shape *scores = &call->in[SCORES]->shape;
    qm_shape labels = {.rank = scores->rank - 1};
    for (int a = 0; a < labels.rank; a++)
        labels.dims[a] = scores->dims[a + (a > 0)];
    QM_TRY(qm_require_dims(call, LABELS, labels));
    call->out[LOSS].shape = reduction == NONE ? labels : (qm_shape){0};
    if (call->node->output_count > LOG_PROBABILITIES)
        call->out[LOG_PROBABILITIES].shape = *scores;
    return qm_require_count(call, WEIGHTS, qm_dim(call->in[SCORES], 1));
}

static qm_status reduce_losses(const qm_call *call, const float *log_probabilities)
{
    size_t reduction;
    QM_TRY(read_reduction(call, &reduction));
    const qm_around view = qm_around_axis(call->in[SCORES], 1);
    const int64_t ignored = qm_attr_int(call->node, "ignore_index", INT64_MIN);
    float *y = call->out[LOSS].data;
    double sum = 0, total_weight = 0;
    for (size_t i = 0; i < view.outer * view.inner; i++) {
        float loss = 0;
        if (qm_tensor_int(call->in[LABELS], i) != ignored) {
            size_t label;
            QM_TRY(qm_read_index(call, LABELS, i, view.size, &label));
            const float weight = call->in[WEIGHTS] ? qm_floats_in(call, WEIGHTS)[label] : 1;
            const size_t plane = i / view.inner * view.size + label;
            loss = -weight * log_probabilities[plane * view.inner + i % view.inner];
            total_weight += weight;
        }
        sum += loss;
        if (reduction == NONE)
            y[i] = loss;
    }
    if (reduction != NONE)
        y[0] = (float)(reduction == MEAN ? sum / total_weight : sum);
    return QM_OK;
}

static qm_status likelihood_loss(const qm_call *call)
{
    return reduce_losses(call, call->in[SCORES]->data);
}

static qm_status cross_entropy_loss(const qm_call *call)
{
    float *logs = qm_floats_out(call, LOG_PROBABILITIES);
    if (!logs)
        logs = QM_NEW(call->scratch, float, qm_tensor_count(call->in[SCORES]));
    if (!logs)
        return QM_NOMEM(call->err);
    qm_map_lanes(call->in[SCORES], 1, qm_log_softmax, logs);
    return reduce_losses(call, logs);
}

static int loss_rank(const qm_node *node)
{
    const bool each = qm_same(qm_attr_string(node, "reduction", ""), "none");
    return each ? qm_node_input(node, LABELS)->tensor.shape.rank : 0;
}

const qm_op qm_loss_ops[] = {
    QM_OP(NegativeLogLikelihoodLoss, 2, 3, loss_shape, likelihood_loss,
          .index_inputs = QM_INPUT(LABELS), .in_float32 = true, .rank = loss_rank),
    QM_OP(SoftmaxCrossEntropyLoss, 2, 3, loss_shape, cross_entropy_loss, .optional_outputs = 1,
          .index_inputs = QM_INPUT(LABELS), .in_float32 = true, .rank = loss_rank),
    {0},
};
