/* Measures a model on the wire. Calls multiply as they nest, so a small file could otherwise fill
 * the memory before anything noticed. Each function is measured once. See docs/limits.md. */
#include "onnx/reader.h"

enum { MAX_NODES = 1 << 20, MAX_NESTING = 32, MAX_FUNCTION_BYTES = 1 << 30, MAX_ATTRIBUTES = 256 };

static qm_status measure_nodes(qm_reader *reader, qm_bytes message, unsigned field, int depth,
                               qm_extent *out);

static qm_status check_depth(int depth, qm_error *err)
{
    if (depth > MAX_NESTING)
        return QM_FAIL(err, QM_ERR_UNSUPPORTED, "functions and subgraphs nest more than %d deep",
                       MAX_NESTING);
    return QM_OK;
}

static qm_status add_extent(qm_extent *total, qm_extent part, qm_error *err)
{
    total->nodes += part.nodes;
    total->function_bytes += part.function_bytes;
    total->depth = QM_MAX(total->depth, part.depth);
    if (total->nodes > MAX_NODES)
        return QM_FAIL(err, QM_ERR_UNSUPPORTED, "it has more than %d nodes%s", MAX_NODES,
                       total->function_bytes ? " once its functions are inlined" : "");
    if (total->function_bytes > MAX_FUNCTION_BYTES)
        return QM_FAIL(err, QM_ERR_UNSUPPORTED, "its functions expand to more than %d bytes",
                       MAX_FUNCTION_BYTES);
    return check_depth(total->depth, err);
}

static qm_status measure_attributes(qm_reader *reader, qm_bytes message, unsigned field, int depth,
                                    qm_extent *total)
{
    size_t count = 0;
    for (qm_bytes attribute, graph; qm_wire_next(&message, field, &attribute);) {
        if (++count > MAX_ATTRIBUTES)
            return QM_FAIL(reader->err, QM_ERR_UNSUPPORTED, "a node has more than %d attributes",
                           MAX_ATTRIBUTES);
        if (!qm_wire_next(&attribute, QM_ATTRIBUTE_GRAPH, &graph))
            continue;
        qm_extent inner;
        QM_TRY(measure_nodes(reader, graph, QM_GRAPH_NODE, depth + 1, &inner));
        inner.depth++;
        QM_TRY(add_extent(total, inner, reader->err));
    }
    return QM_OK;
}

static qm_status measure_function(qm_reader *reader, qm_function *f, int depth)
{
    if (f->state == QM_MEASURING)
        return QM_FAIL(reader->err, QM_ERR_FORMAT, "function '%s' calls itself",
                       qm_text_or_empty(f->fields->name));
    if (f->state == QM_MEASURED)
        return QM_OK;
    f->state = QM_MEASURING;
    QM_TRY(measure_nodes(reader, f->message, QM_FUNCTION_NODE, depth + 1, &f->extent));
    QM_TRY(measure_attributes(reader, f->message, QM_FUNCTION_DEFAULT, depth + 1, &f->extent));
    f->extent.nodes += f->fields->n_output; /* each goes through an Identity */
    f->extent.function_bytes += f->message.size;
    f->extent.depth++;
    f->state = QM_MEASURED;
    return QM_OK;
}

static qm_status measure_call(qm_reader *reader, qm_bytes node, int depth, qm_extent *total)
{
    qm_arena arena = {0};
    qm_status status;
    qm_function *f = NULL;
    const QmPb__Node *fields = qm_wire_decode(
        &qm_pb__node__descriptor, node, 1U << QM_NODE_ATTRIBUTE, &arena, &status, reader->err);
    if (fields)
        status = qm_find_function(reader, fields, &f);
    qm_arena_free(&arena);
    if (!f)
        return status;
    QM_TRY(measure_function(reader, f, depth));
    return add_extent(total, f->extent, reader->err);
}

/* `depth` is that of the walk, which it keeps from overflowing the stack. */
static qm_status measure_nodes(qm_reader *reader, qm_bytes message, unsigned field, int depth,
                               qm_extent *out)
{
    *out = (qm_extent){0};
    QM_TRY(check_depth(depth, reader->err));
    for (qm_bytes node; qm_wire_next(&message, field, &node);) {
        QM_TRY(add_extent(out, (qm_extent){.nodes = 1}, reader->err));
        QM_TRY(measure_attributes(reader, node, QM_NODE_ATTRIBUTE, depth, out));
        if (reader->functions.count > 0)
            QM_TRY(measure_call(reader, node, depth, out));
    }
    return QM_OK;
}

qm_status qm_check_extent(qm_reader *reader, qm_bytes graph)
{
    qm_extent extent;
    return measure_nodes(reader, graph, QM_GRAPH_NODE, 0, &extent);
}
