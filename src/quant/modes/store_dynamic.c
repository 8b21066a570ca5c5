/* Weights in the target's format, for activations that are quantized at run time. The nodes are
 * standard ones, in the order that ONNX Runtime fuses. */
#include "ops/recurrent.h"
#include "passes/transposed.h"
#include "quant/modes/storage.h"
#include "quant/pairs.h"

static void find_scales(const qm_matrix *m, const void *user, size_t first, size_t count,
                        float *rows)
{
    (void)user;
    const qm_format *format = &m->format;
    qm_range_fn *widen = qm_kernels_for(qm_isa_best()).range;
    for (size_t i = 0; i < count; i++) {
        qm_bounds range = {0, 0};
        widen(m->depth, rows + i * m->depth, &range);
        if (format->safe_pairs)
            qm_cover_row_pairs(rows + i * m->depth, m->depth, format, &range);
        /* A row of zeros must not set the scale of a whole tensor. */
        ((float *)m->scales->tensor.data)[first + i] =
            qm_affine_for_range(format, range.min, QM_MAX(range.max, QM_LEAST_INPUT)).scale;
    }
}

static void round_rows(const qm_matrix *m, const void *user, size_t first, size_t count,
                       float *rows)
{
    (void)user;
    const qm_format format = m->format;
    for (size_t row = first; row < first + count; row++, rows += m->depth) {
        const qm_affine map = {((const float *)m->scales->tensor.data)[row], 0};
        int8_t *codes = (int8_t *)m->codes->tensor.data + row * m->depth;
        for (size_t k = 0, depth = m->depth; k < depth; k++)
            codes[k] = (int8_t)qm_encode(rows[k], map, &format);
    }
}

static void share_largest(float *scales, size_t count)
{
    for (size_t i = 1; i < count; i++)
        scales[0] = QM_MAX(scales[0], scales[i]);
    for (size_t i = 1; i < count; i++)
        scales[i] = scales[0];
}

static qm_status encode(qm_matrix *m, const qm_storage_settings *settings, qm_matrix_work *work)
{
    (void)settings;
    const qm_tensor codes = {QM_INT8, QM_DIMS(m->rows, m->depth), NULL},
                    scales = {QM_FLOAT32, QM_DIMS(m->rows), NULL};
    QM_TRY(qm_matrix_add_part(m, work, "_quantized", codes, &m->codes));
    QM_TRY(qm_matrix_add_part(m, work, "_scale", scales, &m->scales));
    QM_TRY(qm_matrix_visit(m, work, find_scales, NULL));
    if (!m->format.per_channel)
        share_largest(m->scales->tensor.data, m->rows);
    QM_TRY(qm_matrix_visit(m, work, round_rows, NULL));
    if (!m->is_table && !m->is_recurrent)
        m->codes = qm_add_transposed_codes(m->codes, QM_DIMS(m->depth, m->rows));
    return qm_module_status(m->stored->graph->module, work->err);
}

typedef struct {
    qm_value *codes, *scale, *zero_point;
} quantized;

static quantized quantize_tensor(const qm_writer *w, qm_value *x)
{
    qm_graph *graph = w->node->graph;
    qm_node *node = qm_graph_insert_node(graph, w->node, "DynamicQuantizeLinear", 3);
    const char *stem = qm_node_label(w->node);
    const quantized q = {qm_graph_add_value(graph, stem, "_input_quantized"),
                         qm_graph_add_value(graph, stem, "_input_scale"),
                         qm_graph_add_value(graph, stem, "_input_zero_point")};
    qm_node_set_inputs(node, QM_INPUTS(x));
    qm_node_set_output(node, 0, q.codes);
    qm_node_set_output(node, 1, q.scale);
    qm_node_set_output(node, 2, q.zero_point);
    return q;
}

static quantized quantize_tokens(const qm_writer *w, qm_value *x)
{
    enum { FIRST_OPSET_WITH_AXES_INPUT = 18 };
    qm_value *reach = qm_write(w, "ReduceMax", QM_INPUTS(qm_write(w, "Abs", QM_INPUTS(x))));
    if (w->node->graph->module->opset >= FIRST_OPSET_WITH_AXES_INPUT)
        qm_node_set_input(qm_producer_of(reach), 1, qm_write_index(w, -1));
    else
        qm_attr_set_ints(qm_producer_of(reach), "axes", &(int64_t){-1}, 1);
    reach =
        qm_write(w, "Max", QM_INPUTS(reach, qm_write_scalar(w, QM_FLOAT32, QM_TOKEN_LEAST_RANGE)));
    quantized q = {.zero_point = qm_write_scalar(w, QM_UINT8, QM_TOKEN_ZERO_POINT)};
    q.scale = qm_write(w, "Div", QM_INPUTS(reach, qm_write_scalar(w, QM_FLOAT32, QM_TOKEN_STEPS)));
    qm_value *steps = qm_write(w, "Div", QM_INPUTS(x, q.scale));
    q.codes = qm_write(w, "QuantizeLinear",
                       QM_INPUTS(steps, qm_write_scalar(w, QM_FLOAT32, 1), q.zero_point));
    return q;
}

static qm_value *multiply(const qm_writer *w, const qm_storage_settings *settings,
                          const qm_matrix *m, qm_value *x)
{
    const quantized q = settings->per_token ? quantize_tokens(w, x) : quantize_tensor(w, x);
    qm_value *weights = m->is_table ? qm_write_transpose(w, m->codes) : m->codes;
    qm_value *sums = qm_write_heir(w, "MatMulInteger", QM_INPUTS(q.codes, weights, q.zero_point));
    sums = qm_write_cast(w, sums, QM_FLOAT32);
    /* With the two scales multiplied first, ONNX Runtime fuses the nodes. For scales by token the
     * fused operator gives wrong results, so those come one after the other. */
    if (settings->per_token)
        return qm_write(w, "Mul",
                        QM_INPUTS(qm_write(w, "Mul", QM_INPUTS(sums, m->scales)), q.scale));
    return qm_write(w, "Mul", QM_INPUTS(sums, qm_write(w, "Mul", QM_INPUTS(q.scale, m->scales))));
}

static qm_value *look_up(const qm_writer *w, const qm_storage_settings *settings,
                         const qm_matrix *m, qm_value *indices)
{
    (void)settings;
    qm_value *column = qm_write_reshape(w, m->scales, QM_DIMS(m->rows, 1));
    qm_value *scales = qm_write(w, "Gather", QM_INPUTS(column, indices));
    qm_value *codes = qm_write_heir(w, "Gather", QM_INPUTS(m->codes, indices));
    return qm_write(w, "Mul", QM_INPUTS(qm_write_cast(w, codes, QM_FLOAT32), scales));
}

static qm_value *decode(const qm_writer *w, const qm_storage_settings *settings, const qm_matrix *m)
{
    (void)settings;
    /* With its option against saturation, ONNX Runtime needs the zero points spelled out. */
    qm_value *zeros = qm_graph_add_constant(w->node->graph, m->stored->name, "_zero_point",
                                            &(qm_tensor){QM_INT8, QM_DIMS(m->rows), NULL});
    qm_value *matrix = qm_write(w, "DequantizeLinear", QM_INPUTS(m->codes, m->scales, zeros));
    qm_attr_set_int(qm_producer_of(matrix), "axis", 0);
    return matrix;
}

const qm_storage qm_store_dynamic = {0, encode, multiply, look_up, decode};

void qm_write_dynamic_lstm(const qm_writer *w, qm_matrix *const matrices[2])
{
    qm_node *node = w->node;
    for (size_t i = 0; i < 2; i++) {
        const qm_matrix *m = matrices[i];
        const size_t directions = qm_dim(&m->stored->tensor, 0), rows = m->rows / directions;
        const qm_tensor scales = {QM_FLOAT32, QM_DIMS(directions, rows), m->scales->tensor.data},
                        zeros = {QM_INT8, scales.shape, NULL};
        qm_node_set_input(node, QM_RNN_W + i,
                          qm_add_transposed_codes(m->codes, QM_DIMS(directions, m->depth, rows)));
        qm_node_set_input(node, QM_RNN_W_SCALE + 2 * i,
                          qm_graph_add_constant(node->graph, m->stored->name, "_scale", &scales));
        qm_node_set_input(
            node, QM_RNN_W_ZERO_POINT + 2 * i,
            qm_graph_add_constant(node->graph, m->stored->name, "_zero_point", &zeros));
    }
    qm_attr_remove(node, "layout");
    qm_make_extension(node, "com.microsoft.DynamicQuantizeLSTM");
}
