/* Calling a kernel that takes plain arrays, and may write over them. */
#ifndef QM_EXPORT_CODEGEN_LOWER_ELEMENTWISE_H
#define QM_EXPORT_CODEGEN_LOWER_ELEMENTWISE_H

#include "export/codegen/lower/lower.h"
#include "kernels/softmax.h"

/* kernel(count, x, y<rest>), from the node's first input, which has been fetched, to its output. */
void qm_call_unary(qm_program *p, const qm_call *call, const char *kernel, const char *rest);
/* Fetches that input in the layout that costs least. */
void qm_fetch_first(qm_program *p);

/* Defines a qm_lanes, and returns its name. */
const char *qm_add_lanes(qm_program *p, qm_lanes lanes);
/* kernel(lanes, x, y<rest>), whose result is the node's output, in the graph's order. */
void qm_call_on_lanes(qm_program *p, qm_lanes lanes, qm_pointer x, const char *kernel,
                      const char *rest);

/* Two operands, fetched for a kernel that takes `row` elements at a time. One of them may be a
 * single row, which is then used over and over. */
typedef struct {
    qm_pointer reads[2];
    bool repeats[2];
    size_t row;
    qm_operand result;
} qm_pair;

/* For a result with the type and shape of `like`, to which both broadcast. */
qm_pair qm_fetch_pair(qm_program *p, qm_operand *a, qm_operand *b, const qm_tensor *like);
/* kernel(count, a, b, y<rest>). Returns the result. */
qm_operand qm_call_binary(qm_program *p, const qm_pair *pair, const char *kernel, const char *rest);

#endif
