/* Quantizing, dequantizing and looking up, in whichever layout the input comes. */
#include "engine/integer/conversion.h"
#include "engine/steps/steps.h"
#include "ops/codes.h"

typedef struct {
    enum { QUANTIZE, DEQUANTIZE, LOOKUP, FLIP_SIGN } kind;
    qm_affine affine;
    qm_arithmetic arithmetic;
} unary;

/* A simulated device's own way has no kernel. */
static void quantize_as_device(const unary *s, size_t count, const float *restrict x,
                               uint8_t *restrict y)
{
    const unary own = *s;
    for (size_t i = 0; i < count; i++)
        y[i] = (uint8_t)qm_clamp(qm_round(qm_divide_by(x[i], own.affine.scale, &own.arithmetic),
                                          own.arithmetic.rounding) +
                                     own.affine.zero_point,
                                 0, UINT8_MAX);
}

static void flip_sign(size_t count, const uint8_t *x, uint8_t *y)
{
    for (size_t i = 0; i < count; i++)
        y[i] = x[i] ^ QM_SIGN_BIT;
}

static void unary_span(const qm_step *step, const qm_runtime *runtime, size_t first, size_t end)
{
    const unary *s = step->state;
    const qm_kernels *kernels = &runtime->kernels;
    const void *x = qm_slot_data(step->in[0]);
    void *y = qm_slot_data(step->out[0]);
    if (s->kind == QUANTIZE && !qm_encodes_as_onnx(&s->arithmetic))
        quantize_as_device(s, end - first, (const float *)x + first, (uint8_t *)y + first);
    else if (s->kind == QUANTIZE)
        kernels->quantize(end - first, (const float *)x + first, (uint8_t *)y + first,
                          s->affine.scale, s->affine.zero_point);
    else if (s->kind == DEQUANTIZE)
        kernels->dequantize(end - first, (const uint8_t *)x + first, (float *)y + first,
                            s->affine.scale, s->affine.zero_point);
    else if (s->kind == FLIP_SIGN)
        flip_sign(end - first, (const uint8_t *)x + first, (uint8_t *)y + first);
    else
        kernels->lookup(end - first, (const uint8_t *)x + first, (uint8_t *)y + first,
                        qm_slot_data(step->in[1]));
}

static qm_status run_unary(const qm_step *step, const qm_runtime *runtime)
{
    qm_run_spans(step, runtime, qm_tensor_count(&step->out[0]->tensor), step->facts.bytes,
                 unary_span);
    return QM_OK;
}

static bool converts_by_tensor(const qm_call *call)
{
    return qm_is_fast_type(call->in[0]->dtype) && qm_is_fast_type(call->out[0].dtype) &&
           call->in[1]->dtype == QM_FLOAT32 && qm_tensor_count(call->in[1]) == 1 &&
           qm_settings_are_constant(call->node, 0);
}

bool qm_is_plain_encoder(const qm_call *call)
{
    return qm_node_is(call->node, "QuantizeLinear") && converts_by_tensor(call) &&
           qm_encodes_as_onnx(&call->node->placement.arithmetic);
}

static bool accepts_unary(const qm_plan *plan, const qm_group *group)
{
    (void)plan;
    return qm_node_is(group->call->node, "qmill.Lookup") || converts_by_tensor(group->call);
}

static qm_status build_unary(qm_plan *plan, const qm_group *group)
{
    static const char *const names[] = {"quantize", "dequantize", "lookup", "flip_sign"};
    const qm_call *call = group->call;
    unary s = {.kind = LOOKUP};
    if (!qm_node_is(call->node, "qmill.Lookup"))
        s = (unary){qm_node_is(call->node, "QuantizeLinear") ? QUANTIZE : DEQUANTIZE,
                    qm_call_affine(call, 1, 0), call->node->placement.arithmetic};
    else if (qm_only_flips(call->node, QM_SIGN_BIT))
        s.kind = FLIP_SIGN;
    const qm_slot *input = qm_input_slot(plan, call->node, 0);
    const bool last = input->channels_last;
    if (s.kind == LOOKUP && input->base->kind == QM_SLOT_ARENA && qm_only_flips(call->node, 0))
        return qm_add_step(plan, group, &(qm_step_spec){"view", NULL, NULL, 0, last, last, 0, 0});
    return qm_add_step(plan, group,
                       &(qm_step_spec){names[s.kind], run_unary, &s, sizeof s, last, last, 0, 0});
}

const qm_lowering qm_lower_unary = {accepts_unary, build_unary};
