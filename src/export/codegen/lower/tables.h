/* Between two conversions, a function of one tensor and of constants by channel, such as a PRelu or
 * a batch norm, is a table for each channel. That takes 256 bytes a channel, and no floats. */
#ifndef QM_EXPORT_CODEGEN_LOWER_TABLES_H
#define QM_EXPORT_CODEGEN_LOWER_TABLES_H

#include "export/codegen/lower/lower.h"

typedef struct {
    const qm_value *source; /* the codes; NULL if the node is no such function */
    int axis;               /* of the channels */
} qm_channel_function;

/* The function that ends in `node`, which is then a QuantizeLinear. */
qm_channel_function qm_channel_function_of(const qm_program *p, const qm_node *node);
/* For p->node. */
qm_status qm_emit_tables(qm_program *p, qm_channel_function function);

#endif
