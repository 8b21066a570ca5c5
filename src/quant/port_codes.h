/* Turning a float input or output into codes. These are edits in the sense of graph/edit.h. */
#ifndef QM_QUANT_PORT_CODES_H
#define QM_QUANT_PORT_CODES_H

#include "graph/graph.h"
#include "scheme/format.h"

typedef struct {
    qm_dtype dtype;
    qm_affine affine;
} qm_coding;

/* False unless the conversion's codes are bytes with one map. */
bool qm_coding_of(const qm_node *conversion, const qm_value *codes, qm_coding *out);
/* False for a reader that takes only the shape. */
bool qm_reads_elements(const qm_use *use);

void qm_code_input(qm_value *port, qm_coding outer);
/* `inner` is `outer` in the type that the model computes with. */
void qm_code_output(qm_value *port, qm_coding inner, qm_coding outer);

#endif
