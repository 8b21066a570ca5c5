#include "quant/modes/layers.h"

static qm_value *cast_if_other(const qm_writer *w, qm_value *x, qm_dtype from, qm_dtype to)
{
    return from == to ? x : qm_write_cast(w, x, to);
}

/* Applies a Gemm's alpha or beta. */
static qm_value *scale_by(const qm_writer *w, qm_value *x, const char *attribute, qm_dtype dtype)
{
    const float factor = qm_attr_float(w->node, attribute, 1);
    return factor == 1 ? x : qm_write(w, "Mul", QM_INPUTS(x, qm_write_scalar(w, dtype, factor)));
}

static qm_value *write_product(const qm_writer *w, const qm_matrix *m, const qm_storage *storage,
                               const qm_storage_settings *settings)
{
    const qm_dtype dtype = m->stored->tensor.dtype;
    qm_value *x = cast_if_other(w, qm_node_input(w->node, 0), dtype, QM_FLOAT32);
    if (qm_attr_int(w->node, "transA", 0))
        x = qm_write_transpose(w, x);
    qm_value *y = storage->multiply(w, settings, m,
                                    m->spread ? qm_write(w, "Mul", QM_INPUTS(x, m->spread)) : x);
    if (m->centre) {
        qm_value *column = qm_write_reshape(w, m->centre, QM_DIMS(m->depth, 1));
        y = qm_write(w, "Add", QM_INPUTS(y, qm_write(w, "MatMul", QM_INPUTS(x, column))));
    }
    y = scale_by(w, cast_if_other(w, y, QM_FLOAT32, dtype), "alpha", dtype);
    qm_value *bias = qm_node_input(w->node, 2);
    if (!bias || qm_attr_float(w->node, "beta", 1) == 0)
        return y;
    return qm_write(w, "Add", QM_INPUTS(y, scale_by(w, bias, "beta", dtype)));
}

static qm_value *write_look_up(const qm_writer *w, const qm_matrix *m, const qm_storage *storage,
                               const qm_storage_settings *settings)
{
    qm_value *y = storage->look_up(w, settings, m, qm_node_input(w->node, 1));
    if (m->centre)
        y = qm_write(w, "Add", QM_INPUTS(qm_write(w, "Mul", QM_INPUTS(y, m->spread)), m->centre));
    return cast_if_other(w, y, QM_FLOAT32, m->stored->tensor.dtype);
}

static void rewrite_recurrence(const qm_writer *w, const qm_weighted *layer,
                               const qm_storage *storage, const qm_storage_settings *settings)
{
    qm_node *node = w->node;
    node->placement = w->placement;
    if (storage == &qm_store_dynamic && !settings->standard && qm_node_is(node, "LSTM") &&
        !qm_attr_int(node, "layout", 0)) {
        qm_write_dynamic_lstm(w, layer->matrices);
        return;
    }
    for (size_t i = 0; i < QM_COUNT(layer->matrices); i++) {
        qm_matrix *m = layer->matrices[i];
        /* ONNX Runtime's option against saturation fails on codes that two nodes decode. */
        if (!m->decoded)
            m->decoded =
                qm_write_reshape(w, storage->decode(w, settings, m), m->stored->tensor.shape);
        qm_node_set_input(node, 1 + i, m->decoded);
    }
}

void qm_rewrite_layer(const qm_writer *w, const qm_weighted *layer,
                      const qm_storage_settings *settings)
{
    const qm_storage *storage = layer->matrices[0]->storage;
    if (layer->kind == QM_RECURRENT) {
        rewrite_recurrence(w, layer, storage, settings);
        return;
    }
    const qm_value *y = (layer->kind == QM_TABLE ? write_look_up : write_product)(
        w, layer->matrices[0], storage, settings);
    qm_node_set_output(qm_producer_of(y), 0, w->node->outputs[0]);
    qm_node_remove(w->node);
}
