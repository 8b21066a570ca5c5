#include "engine/steps/steps.h"

bool qm_layout_matters(const qm_shape *shape)
{
    return shape->rank >= 3 && shape->dims[1] > 1 && qm_shape_span(shape, 2, shape->rank) > 1;
}

qm_shape qm_stored_shape(const qm_shape *shape, bool channels_last)
{
    qm_shape stored = *shape;
    for (int i = 1; channels_last && i < shape->rank; i++)
        stored.dims[i] = shape->dims[i + 1 < shape->rank ? i + 1 : 1];
    return stored;
}

qm_shape qm_shape_with_rank(const qm_shape *shape, int rank)
{
    qm_shape wide = {.rank = rank};
    for (int i = 0, added = rank - shape->rank; i < rank; i++)
        wide.dims[i] = i < added ? 1 : shape->dims[i - added];
    return wide;
}

qm_slot_kind qm_result_kind(const qm_plan *plan, const qm_node *node)
{
    for (size_t i = 0; i < node->output_count; i++)
        if (node->outputs[i])
            return plan->slots[node->outputs[i]->id].kind;
    return QM_SLOT_KNOWN;
}

bool qm_is_plain(const qm_plan *plan, const qm_node *node)
{
    const qm_call *call = &plan->calls[node->id];
    if (qm_result_kind(plan, node) != QM_SLOT_ARENA)
        return false;
    for (size_t i = 0; i < node->input_count; i++)
        if (call->in[i] && qm_op_is_data_input(node->definition, i) &&
            qm_tensor_count(call->in[i]) == 0)
            return false;
    for (size_t i = 0; i < node->output_count; i++)
        if (node->outputs[i] && qm_tensor_count(&call->out[i]) == 0)
            return false;
    return true;
}

bool qm_settings_are_constant(const qm_node *node, size_t second)
{
    for (size_t i = 1; i < node->input_count; i++)
        if (i != second && qm_node_input(node, i) && !qm_value_constant(qm_node_input(node, i)))
            return false;
    return true;
}

typedef struct {
    const qm_step *step;
    const qm_runtime *runtime;
    qm_span_fn *task;
    size_t count, span;
} span_job;

static void run_span(void *context, size_t item, size_t worker)
{
    (void)worker;
    const span_job *job = context;
    job->task(job->step, job->runtime, item * job->span,
              QM_MIN((item + 1) * job->span, job->count));
}

void qm_run_spans(const qm_step *step, const qm_runtime *runtime, size_t count, size_t bytes,
                  qm_span_fn *task)
{
    enum { LEAST_BYTES = 16 * 1024, SPANS_PER_THREAD = 4 };
    const size_t threads = qm_threads_count(runtime->threads), wanted = bytes / LEAST_BYTES;
    /* As many for each thread, so that each keeps to the same part from step to step. */
    const size_t each = threads == 1 ? 1 : QM_MIN(wanted / threads, SPANS_PER_THREAD);
    const size_t spans = QM_MAX(each > 0 ? each * threads : wanted + 1, 1);
    span_job job = {step, runtime, task, count, qm_divide_up(count, spans)};
    if (count > 0)
        qm_threads_run(runtime->threads, qm_divide_up(count, job.span), run_span, &job);
}

static qm_step *new_step(qm_plan *plan, size_t in_count, size_t out_count)
{
    qm_step *step = QM_NEW(&plan->arena, qm_step, 1);
    qm_slot **slots = QM_NEW(&plan->arena, qm_slot *, in_count + out_count);
    if (!step || !slots)
        return NULL;
    *step = (qm_step){
        .in = slots, .out = slots + in_count, .in_count = in_count, .out_count = out_count};
    return step;
}

static qm_status append(qm_plan *plan, qm_step *step)
{
    for (size_t i = 0; step->run && i < step->in_count + step->out_count; i++) {
        const qm_slot *slot = qm_step_slot(step, i);
        if (slot && slot->kind != QM_SLOT_DYNAMIC)
            step->facts.bytes += qm_tensor_bytes(&slot->tensor);
    }
    return QM_PUSH(plan->steps, step) ? QM_OK : QM_NOMEM(plan->runtime.err);
}

/* Spans count the pixels of all images. */
static void convert_pixels(const qm_step *step, const qm_runtime *runtime, size_t first, size_t end)
{
    enum { RGB = 3 };
    const qm_tensor *tensor = &step->out[0]->tensor;
    const size_t size = qm_dtype_size(tensor->dtype), channels = (size_t)tensor->shape.dims[1];
    const size_t pixels = qm_shape_span(&tensor->shape, 2, tensor->shape.rank);
    const uint8_t *x = qm_slot_data(step->in[0]);
    uint8_t *y = tensor->data;
    for (size_t at = first, count; at < end; at += count) {
        const size_t pixel = at % pixels;
        const size_t planar = ((at - pixel) * channels + pixel) * size,
                     packed = at * channels * size;
        count = QM_MIN(end - at, pixels - pixel);
        if (step->out[0]->channels_last && channels == RGB && size == 1)
            runtime->kernels.interleave(count, x + planar, pixels, y + packed);
        else if (step->out[0]->channels_last)
            qm_transpose(channels, count, size, x + planar, pixels, y + packed, channels);
        else
            qm_transpose(count, channels, size, x + packed, channels, y + planar, pixels);
    }
}

static qm_status convert(const qm_step *step, const qm_runtime *runtime)
{
    const qm_tensor *tensor = &step->out[0]->tensor;
    qm_run_spans(step, runtime, qm_tensor_count(tensor) / (size_t)tensor->shape.dims[1],
                 qm_tensor_bytes(tensor), convert_pixels);
    return QM_OK;
}

qm_status qm_slot_in_layout(qm_plan *plan, const qm_value *value, bool channels_last, qm_slot **out)
{
    qm_slot *slot = *out = &plan->slots[value->id];
    if (slot->channels_last == channels_last || !qm_layout_matters(&slot->tensor.shape))
        return QM_OK;
    if (!slot->twin) {
        qm_step *step = new_step(plan, 1, 1);
        qm_slot *twin = QM_NEW(&plan->arena, qm_slot, 1);
        if (!step || !twin)
            return QM_NOMEM(plan->runtime.err);
        *twin = (qm_slot){{slot->tensor.dtype, slot->tensor.shape, NULL},
                          QM_SLOT_ARENA,
                          channels_last,
                          .base = twin};
        step->facts.kernel = channels_last ? "to_channels_last" : "to_channels_first";
        step->run = convert;
        step->in[0] = slot;
        step->out[0] = slot->twin = twin;
        QM_TRY(append(plan, step));
    }
    *out = slot->twin;
    return QM_OK;
}

static qm_status connect_input(qm_plan *plan, const qm_value *value, const qm_step_spec *spec,
                               qm_step *step, size_t index)
{
    const bool channels_last = spec->channels_last_inputs >> QM_MIN(index, 31) & 1;
    return value ? qm_slot_in_layout(plan, value, channels_last, &step->in[index]) : QM_OK;
}

/* Completes a step whose inputs are connected. */
static qm_status finish_step(qm_plan *plan, const qm_node *named, const qm_node *last,
                             const qm_step_spec *spec, qm_step *step)
{
    step->facts = (qm_step_facts){named, spec->kernel, .macs = spec->macs};
    step->run = spec->run;
    step->state = qm_arena_copy(&plan->arena, spec->state, spec->state_size, 1);
    if (!step->state)
        return QM_NOMEM(plan->runtime.err);
    for (size_t i = 0; i < last->output_count; i++) {
        if (!last->outputs[i])
            continue;
        step->out[i] = &plan->slots[last->outputs[i]->id];
        step->out[i]->channels_last = spec->channels_last_outputs;
        if (!spec->run)
            step->out[i]->base = step->in[0]->base;
    }
    plan->runtime.scratch_stride =
        QM_MAX(plan->runtime.scratch_stride, qm_round_up(spec->scratch_bytes, QM_CACHE_LINE));
    return append(plan, step);
}

qm_status qm_add_step(qm_plan *plan, const qm_group *group, const qm_step_spec *spec)
{
    const qm_node *first = group->call->node;
    qm_step *step = new_step(plan, first->operand_count, group->last->output_count);
    if (!step)
        return QM_NOMEM(plan->runtime.err);
    for (size_t i = 0; i < first->operand_count; i++)
        QM_TRY(connect_input(plan, first->operands[i].value, spec, step, i));
    return finish_step(plan, first, group->last, spec, step);
}

qm_status qm_add_step_reading(qm_plan *plan, const qm_node *named, const qm_value *const *inputs,
                              size_t count, const qm_node *last, const qm_step_spec *spec)
{
    qm_step *step = new_step(plan, count, last->output_count);
    if (!step)
        return QM_NOMEM(plan->runtime.err);
    for (size_t i = 0; i < count; i++)
        QM_TRY(connect_input(plan, inputs[i], spec, step, i));
    return finish_step(plan, named, last, spec, step);
}
