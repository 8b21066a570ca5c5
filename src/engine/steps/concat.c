/* Concat, in the layout in which its inputs come. */
#include "engine/steps/steps.h"

typedef struct {
    size_t rows; /* the product of the axes that are stored before the joined one */
} state;

static void join_rows(const qm_step *step, const qm_runtime *runtime, size_t first, size_t end)
{
    (void)runtime;
    const size_t rows = ((const state *)step->state)->rows;
    const size_t stride = qm_tensor_bytes(&step->out[0]->tensor) / rows;
    uint8_t *y = qm_slot_data(step->out[0]);
    for (size_t i = 0; i < step->in_count; i++) {
        const size_t bytes = qm_tensor_bytes(&step->in[i]->tensor) / rows;
        const uint8_t *x = qm_slot_data(step->in[i]);
        qm_copy_strided(end - first, bytes, x + first * bytes, bytes, y + first * stride, stride);
        y += bytes;
    }
}

static qm_status run(const qm_step *step, const qm_runtime *runtime)
{
    qm_run_spans(step, runtime, ((const state *)step->state)->rows, step->facts.bytes, join_rows);
    return QM_OK;
}

static bool accepts(const qm_plan *plan, const qm_group *group)
{
    (void)plan;
    for (size_t i = 0; i < group->last->input_count; i++)
        if (!group->call->in[i])
            return false;
    return qm_is_fast_type(group->call->out[0].dtype);
}

static qm_status build(qm_plan *plan, const qm_group *group)
{
    const qm_node *node = group->last;
    const qm_shape *shape = &group->call->out[0].shape;
    bool last = false;
    for (size_t i = 0; i < node->input_count; i++)
        last |= qm_input_slot(plan, node, i)->channels_last;
    int axis = (int)qm_attr_int(node, "axis", 0);
    axis += axis < 0 ? shape->rank : 0;
    if (last && axis > 0)
        axis = axis == 1 ? shape->rank - 1 : axis - 1;
    const qm_shape stored = qm_stored_shape(shape, last);
    const state s = {qm_shape_span(&stored, 0, axis)};
    return qm_add_step(
        plan, group,
        &(qm_step_spec){"concat", run, &s, sizeof s, last ? UINT32_MAX : 0, last, 0, 0});
}

const qm_lowering qm_lower_concat = {accepts, build};
