#include "export/codegen/lower/elementwise.h"

#include "engine/steps/steps.h"

static bool is_read_by_window(const qm_value *value)
{
    QM_EACH_USE (use, value)
        if (strstr(use->node->op, "Conv") || strstr(use->node->op, "Pool"))
            return true;
    return false;
}

/* The caller's bytes are better put in order on their way into the arena, where that would take
 * room for two copies. */
void qm_fetch_first(qm_program *p)
{
    qm_operand *x = qm_input_operand(p, 0);
    const bool is_given = x->pointer.buffer && x->pointer.buffer->home == QM_IN_INPUT;
    const bool early =
        is_given && x->tensor.dtype != QM_FLOAT32 && is_read_by_window(p->node->outputs[0]);
    const bool last = early || qm_prefers_channels_last(p, x);
    *x = (qm_operand){x->tensor, qm_fetch(p, x, last), .channels_last = last};
}

void qm_call_unary(qm_program *p, const qm_call *call, const char *kernel, const char *rest)
{
    const qm_operand *x = qm_input_operand(p, 0);
    const ptrdiff_t growth =
        (ptrdiff_t)qm_tensor_bytes(call->out) - (ptrdiff_t)qm_tensor_bytes(&x->tensor);
    const char *text =
        qm_format_text(p, "%s(%zu, $a, $y%s);", kernel, qm_tensor_count(call->out), rest);
    qm_add_statement(p, (qm_statement){.text = text,
                                       .result = qm_new_output(p, x->channels_last),
                                       .reads = {qm_with_lead(x->pointer, QM_MAX(growth, 0))}});
}

const char *qm_add_lanes(qm_program *p, qm_lanes lanes)
{
    return qm_add_record(p, "lanes", "qm_lanes",
                         qm_format_text(p, ".outer = %zu, .size = %zu, .inner = %zu", lanes.outer,
                                        lanes.size, lanes.inner));
}

void qm_call_on_lanes(qm_program *p, qm_lanes lanes, qm_pointer x, const char *kernel,
                      const char *rest)
{
    const char *name = qm_add_lanes(p, lanes);
    /* Only lanes of neighbours are read in order. */
    qm_add_statement(
        p, (qm_statement){.text = qm_format_text(p, "%s(%s, $a, $y%s);", kernel, name, rest),
                          .result = qm_new_output(p, false),
                          .reads = {lanes.inner == 1 ? qm_with_lead(x, 0) : x}});
}

/* The result's shape, less the axes that are stored first and along which the operand repeats. */
static qm_shape row_shape(const qm_operand *operand, const qm_shape *result, bool channels_last)
{
    const qm_shape own = qm_shape_with_rank(&operand->tensor.shape, result->rank);
    qm_shape row = *result;
    for (int i = 0; i < row.rank; i++) {
        const int axis = !channels_last || i == 0 ? i : i + 1 < row.rank ? i + 1 : 1;
        if (own.dims[axis] != 1)
            break;
        row.dims[axis] = 1;
    }
    return row;
}

static qm_pointer fetch_as(qm_program *p, qm_operand *operand, const qm_shape *shape, bool last)
{
    if (qm_shape_equal(&operand->tensor.shape, shape))
        return qm_fetch(p, operand, last);
    qm_operand expanded = qm_expand(p, operand, shape);
    return qm_fetch(p, &expanded, last);
}

qm_pair qm_fetch_pair(qm_program *p, qm_operand *a, qm_operand *b, const qm_tensor *like)
{
    qm_operand *const operands[] = {a, b};
    const qm_shape *shape = &like->shape;
    bool last = false;
    for (size_t i = 0; i < 2; i++)
        last |= qm_shape_equal(&operands[i]->tensor.shape, shape) &&
                qm_prefers_channels_last(p, operands[i]);
    const size_t smaller = qm_tensor_count(&b->tensor) <= qm_tensor_count(&a->tensor);
    const qm_shape row = row_shape(operands[smaller], shape, last);

    qm_pair pair = {.row = qm_shape_count(&row)};
    pair.repeats[smaller] = pair.row < qm_shape_count(shape);
    for (size_t i = 0; i < 2; i++) {
        const qm_pointer read = fetch_as(p, operands[i], pair.repeats[i] ? &row : shape, last);
        pair.reads[i] = pair.repeats[i] ? read : qm_with_lead(read, 0);
    }
    pair.result = qm_new_operand(p, like, last);
    return pair;
}

qm_operand qm_call_binary(qm_program *p, const qm_pair *pair, const char *kernel, const char *rest)
{
    const char *text = qm_format_text(p, "%s(%zu, $a, $b, $y%s);", kernel, pair->row, rest);
    if (pair->repeats[0] || pair->repeats[1])
        text = qm_format_text(
            p, "for (size_t i = 0; i < %zu; i += %zu)\n    %s(%zu, $a%s, $b%s, $y + i%s);",
            qm_tensor_count(&pair->result.tensor), pair->row, kernel, pair->row,
            pair->repeats[0] ? "" : " + i", pair->repeats[1] ? "" : " + i", rest);
    qm_add_statement(p, (qm_statement){.text = text,
                                       .result = pair->result.pointer,
                                       .reads = {pair->reads[0], pair->reads[1]}});
    return pair->result;
}
