/* Conversions, tables, Add, Mul and Softmax of codes. */
#include "engine/integer/conversion.h"
#include "export/codegen/lower/elementwise.h"
#include "export/codegen/spelling.h"
#include "ops/qsoftmax.h"

qm_status qm_emit_conversion(qm_program *p, const qm_call *call)
{
    const bool encodes = qm_node_is(call->node, "QuantizeLinear");
    const qm_tensor *codes = encodes ? call->out : call->in[0];
    if (codes->dtype != QM_UINT8 || !qm_converts_bytes(call->node) ||
        call->in[1]->dtype != QM_FLOAT32 || qm_tensor_count(call->in[1]) != 1)
        return QM_UNSUPPORTED(call, "generated code converts activations only between float32 and "
                                    "8 bits, by one scale");
    const qm_affine affine = qm_call_affine(call, 1, 0);
    const qm_rounding rounding = call->node->placement.arithmetic.rounding;
    const char *map =
        qm_format_text(p, ", %s, %d", qm_float_literal(affine.scale).text, affine.zero_point);
    qm_use_floats(p);
    qm_fetch_first(p);
    if (encodes && rounding != QM_ROUND_HALF_EVEN)
        qm_call_unary(p, call, "qm_quantize_by_rule",
                      qm_format_text(p, "%s, QM_ROUND_%s", map,
                                     qm_upper_case(qm_rounding_names[rounding]).text));
    else
        qm_call_unary(p, call, encodes ? "qm_quantize_u8" : "qm_dequantize_u8", map);
    return QM_OK;
}

qm_status qm_emit_lookup(qm_program *p, const qm_call *call)
{
    const qm_array table = {.dtype = QM_UINT8, .data = call->in[1]->data, .count = QM_BYTE_CODES};
    if (call->in[0]->dtype == call->out->dtype && qm_only_flips(call->node, 0)) {
        *qm_output_operand(p) = *qm_input_operand(p, 0);
        return QM_OK;
    }
    qm_fetch_first(p);
    if (qm_only_flips(call->node, QM_SIGN_BIT))
        qm_call_unary(p, call, "qm_flip_signs", "");
    else
        qm_call_unary(p, call, "qm_lookup_u8",
                      qm_format_text(p, ", %s", qm_add_array(p, "table", table)));
    return QM_OK;
}

static qm_status fetch_codes(qm_program *p, const qm_call *call, qm_pair *pair)
{
    QM_TRY(qm_require_unsigned(call, QM_FIRST_AT));
    QM_TRY(qm_require_unsigned(call, QM_SECOND_AT));
    *pair = qm_fetch_pair(p, qm_input_operand(p, QM_FIRST_AT), qm_input_operand(p, QM_SECOND_AT),
                          call->out);
    return QM_OK;
}

static const char *spell_ratio(qm_program *p, qm_fixed_ratio ratio)
{
    return qm_format_text(p, "{.multiplier = %d, .shift = %d, .second_shift = %d}",
                          ratio.multiplier, ratio.shift, ratio.second_shift);
}

static const char *add_fixed_add(qm_program *p, qm_fixed_add add)
{
    return qm_add_record(p, "add", "qm_fixed_add",
                         qm_format_text(p,
                                        "\n.zeros = {%d, %d}, .widening = %d,\n.terms = {%s,\n"
                                        "          %s},\n.sum = %s,\n"
                                        ".zero_point = %d, .min = %d, .max = %d",
                                        add.zeros[0], add.zeros[1], add.widening,
                                        spell_ratio(p, add.terms[0]), spell_ratio(p, add.terms[1]),
                                        spell_ratio(p, add.sum), add.zero_point, add.min, add.max));
}

static const char *add_float_add(qm_program *p, qm_add_params add)
{
    qm_use_floats(p);
    return qm_add_record(
        p, "add", "qm_add_params",
        qm_format_text(p, "\n.a_ratio = %s, .b_ratio = %s, .offset = %s,\n.min = %d, .max = %d",
                       qm_float_literal(add.a_ratio).text, qm_float_literal(add.b_ratio).text,
                       qm_float_literal(add.offset).text, add.min, add.max));
}

qm_status qm_emit_add(qm_program *p, const qm_call *call)
{
    const bool fixed = qm_adds_in_integers(&call->node->placement.arithmetic);
    const qm_add_params floats = qm_call_add_params(call);
    if (!fixed && !qm_add_fits(&floats))
        return QM_UNSUPPORTED(call, "its scales are too far apart for the kernel that adds in "
                                    "floats, which '--target cmsis_nn' does not use");
    qm_pair pair;
    QM_TRY(fetch_codes(p, call, &pair));
    const char *add = fixed ? add_fixed_add(p, qm_call_fixed_add(call)) : add_float_add(p, floats);
    *qm_output_operand(p) = qm_call_binary(p, &pair, fixed ? "qm_add_fixed_u8" : "qm_add_u8",
                                           qm_format_text(p, ", &%s", add));
    return QM_OK;
}

qm_status qm_emit_multiply(qm_program *p, const qm_call *call)
{
    qm_requant requant;
    qm_pair pair;
    QM_TRY(qm_multiply_requant(call, &p->plan.arena, &requant));
    QM_TRY(fetch_codes(p, call, &pair));
    int32_t *zeros = qm_program_alloc(p, 2, sizeof *zeros);
    if (!zeros)
        return QM_NOMEM(call->err);
    zeros[0] = qm_call_affine(call, QM_FIRST_AT + 1, 0).zero_point;
    zeros[1] = qm_call_affine(call, QM_SECOND_AT + 1, 0).zero_point;
    const char *name =
        qm_add_array(p, "zeros", (qm_array){.dtype = QM_INT32, .data = zeros, .count = 2});
    *qm_output_operand(p) =
        qm_call_binary(p, &pair, "qm_multiply_u8",
                       qm_format_text(p, ", %s, &%s", name, qm_add_requant(p, &requant, 1)));
    return QM_OK;
}

qm_status qm_emit_softmax(qm_program *p, const qm_call *call)
{
    qm_lanes lanes;
    qm_integer_softmax *softmax = qm_program_alloc(p, 1, sizeof *softmax);
    if (!softmax)
        return QM_NOMEM(call->err);
    QM_TRY(qm_softmax_lanes(call, &lanes));
    QM_TRY(qm_call_integer_softmax(call, &p->plan.arena, softmax));
    const qm_pointer x = qm_fetch(p, qm_input_operand(p, 0), false);
    const char *powers = qm_add_array(
        p, "powers",
        (qm_array){.dtype = QM_INT32, .data = softmax->powers, .count = QM_COUNT(softmax->powers)});
    qm_call_on_lanes(
        p, lanes, x, "qm_softmax_u8",
        qm_format_text(p, ", %s, &%s", powers, qm_add_requant(p, &softmax->requant, 1)));
    return QM_OK;
}
