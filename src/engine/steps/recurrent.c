/* RNN, GRU and LSTM with packed weights, as floats or as codes. */
#include "ops/recurrent.h"

#include "engine/linear/linear.h"

enum { MOST_OUTPUTS = 3 };

typedef struct {
    qm_recurrence recurrence;
    qm_linear layers[2 * QM_CELL_PRODUCTS];
    size_t per_direction; /* of the layers */
    size_t staged_bytes;  /* of the shared scratch; the recurrence's room follows */
} state;

typedef struct {
    const state *s;
    const qm_runtime *runtime;
} job;

static void multiply(const void *user, size_t direction, qm_cell_product product, const float *x,
                     size_t rows, float *y)
{
    const job *j = user;
    qm_linear_run(&j->s->layers[direction * j->s->per_direction + product], j->runtime, x, rows,
                  j->runtime->shared_scratch, y);
}

static qm_tensor tensor_of(const qm_slot *slot)
{
    return slot ? (qm_tensor){slot->tensor.dtype, slot->tensor.shape, qm_slot_data(slot)}
                : (qm_tensor){0};
}

static qm_status run(const qm_step *step, const qm_runtime *runtime)
{
    const state *s = step->state;
    qm_tensor inputs[QM_RNN_INPUTS], outputs[MOST_OUTPUTS] = {0};
    const qm_tensor *given[QM_RNN_INPUTS] = {0};
    for (size_t i = 0; i < step->in_count; i++) {
        inputs[i] = tensor_of(step->in[i]);
        given[i] = step->in[i] ? &inputs[i] : NULL;
    }
    for (size_t i = 0; i < step->out_count; i++)
        outputs[i] = tensor_of(step->out[i]);
    const qm_call call = {step->facts.node, given, outputs, .err = runtime->err};
    const qm_status status =
        qm_recurrence_run(&call, &s->recurrence, (qm_cell_products){multiply, &(job){s, runtime}},
                          (float *)(runtime->shared_scratch + s->staged_bytes));
    return qm_node_locate(call.node, status, runtime->err);
}

static bool accepts(const qm_plan *plan, const qm_group *group)
{
    (void)plan;
    const qm_call *call = group->call;
    const qm_node *node = call->node;
    qm_recurrence r;
    if (call->in[0]->dtype != QM_FLOAT32 || node->output_count > MOST_OUTPUTS ||
        qm_recurrence_read(call, &r) != QM_OK)
        return false;
    for (size_t i = QM_RNN_W; i < node->input_count; i++)
        if ((i <= QM_RNN_R || i >= QM_RNN_W_SCALE) && call->in[i] &&
            !qm_value_constant(qm_node_input(node, i)))
            return false;
    const qm_coded_matrix of_input = qm_recurrence_weights(call, &r, 0, QM_OF_INPUT),
                          of_state = qm_recurrence_weights(call, &r, 0, QM_OF_STATE);
    return !r.coded || (qm_dynamic_fits(&of_input) && qm_dynamic_fits(&of_state));
}

static void choose_gate_kernels(qm_recurrence *r, const qm_curve_kernels *kernels)
{
    for (qm_gate *gate = r->gates; gate < r->gates + r->directions * r->kind->gate_count; gate++)
        gate->kernel = qm_same(gate->name, "Sigmoid") ? kernels->sigmoid
                       : qm_same(gate->name, "Tanh")  ? kernels->tanh
                                                      : NULL;
}

static qm_coded_matrix weights_of(const qm_call *call, const state *s, size_t layer)
{
    return qm_recurrence_weights(call, &s->recurrence, layer / s->per_direction,
                                 (qm_cell_product)(layer % s->per_direction));
}

static void describe_layers(qm_plan *plan, const qm_call *call, state *s, size_t count)
{
    const qm_kernels *kernels = &plan->runtime.kernels;
    qm_packed *entry = &plan->packed[call->node->id];
    for (size_t i = 0; s->recurrence.coded && !entry->data && i < count; i++) {
        const qm_coded_matrix w = weights_of(call, s, i);
        entry->paired = (i == 0 || entry->paired) && qm_dynamic_can_pair(&w, kernels);
    }
    for (size_t i = 0; i < count; i++) {
        const qm_coded_matrix w = weights_of(call, s, i);
        s->layers[i] = s->recurrence.coded
                           ? qm_dynamic_linear(&w, true, entry->paired, kernels)
                           : qm_float_linear((const float *)w.codes->data + w.first, QM_FLOAT32,
                                             w.depth, w.columns, true, kernels);
    }
}

static qm_status build(qm_plan *plan, const qm_group *group)
{
    const qm_call *call = group->call;
    const qm_curve_kernels *curves = qm_curve_kernels_for(plan->runtime.kernels.isa);
    state s = {0};
    qm_recurrence *r = &s.recurrence;
    QM_TRY(qm_recurrence_read(call, r));
    if (curves)
        choose_gate_kernels(r, curves);
    s.per_direction = r->kind->finish ? QM_CELL_PRODUCTS : QM_OF_CANDIDATE;
    describe_layers(plan, call, &s, r->directions * s.per_direction);
    QM_TRY(qm_linear_pack(plan, call->node, s.layers, r->directions * s.per_direction));

    const size_t rows = r->steps * r->batch;
    s.staged_bytes =
        QM_MAX(rows * s.layers[QM_OF_INPUT].row_bytes, r->batch * s.layers[QM_OF_STATE].row_bytes);
    const size_t room = qm_round_up(qm_recurrence_room(r) * sizeof(float), QM_CACHE_LINE);
    plan->shared_bytes = QM_MAX(plan->shared_bytes, s.staged_bytes + room);
    const size_t weights =
        qm_tensor_count(call->in[QM_RNN_W]) + qm_tensor_count(call->in[QM_RNN_R]);
    return qm_add_step(plan, group,
                       &(qm_step_spec){r->coded ? "recurrent_u8" : "recurrent_f32", run, &s,
                                       sizeof s, 0, false, 0, (uint64_t)rows * weights});
}

const qm_lowering qm_lower_recurrent = {accepts, build};
