/* A function from codes to codes that differs from channel to channel has a table for each. */
#ifndef QM_ENGINE_CHANNEL_TABLES_H
#define QM_ENGINE_CHANNEL_TABLES_H

#include "engine/plan.h"

enum { QM_MOST_FUNCTION_NODES = 32 };

typedef struct {
    const qm_value *source; /* NULL if there is no such function */
    int axis;
    /* Those between the source and the encoder, each after one of its readers, and maybe twice. */
    const qm_node *nodes[QM_MOST_FUNCTION_NODES];
    size_t node_count;
} qm_channel_function;

/* The one that ends in this QuantizeLinear. The plan has its shapes. */
qm_channel_function qm_channel_function_of(const qm_plan *plan, const qm_node *encoder);
/* As [channel][code], by the reference implementations. */
qm_status qm_fill_channel_tables(const qm_plan *plan, const qm_node *encoder,
                                 const qm_channel_function *function, uint8_t *tables,
                                 qm_error *err);

#endif
