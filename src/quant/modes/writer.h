/* Writing the nodes that replace one node. These are edits in the sense of graph/edit.h. */
#ifndef QM_QUANT_MODES_WRITER_H
#define QM_QUANT_MODES_WRITER_H

#include "graph/attr.h"
#include "graph/edit.h"

typedef struct {
    qm_node *node; /* the new ones go before it, and their results are named after it */
    qm_placement placement;
} qm_writer;

/* Each gives the result of a new node. */
qm_value *qm_write(const qm_writer *w, const char *op, qm_value *const *inputs, size_t count);
/* The one that does the work. It takes over the old node's name, and gets the placement. */
qm_value *qm_write_heir(const qm_writer *w, const char *op, qm_value *const *inputs, size_t count);
qm_value *qm_write_cast(const qm_writer *w, qm_value *x, qm_dtype dtype);
qm_value *qm_write_transpose(const qm_writer *w, qm_value *matrix);
qm_value *qm_write_reshape(const qm_writer *w, qm_value *x, qm_shape shape);

qm_value *qm_write_scalar(const qm_writer *w, qm_dtype dtype, double number);
/* A vector of one int64. */
qm_value *qm_write_index(const qm_writer *w, int64_t index);

/* Makes a node one of ONNX Runtime's own operators, and imports their domain. */
void qm_make_extension(qm_node *node, const char *op);

static inline qm_node *qm_producer_of(const qm_value *value)
{
    return value ? value->producer : NULL;
}

#endif
