/* The nodes whose weights the dynamic and weight-only modes quantize, and what replaces them. */
#ifndef QM_QUANT_MODES_LAYERS_H
#define QM_QUANT_MODES_LAYERS_H

#include "quant/modes/storage.h"

typedef enum { QM_NO_LAYER, QM_PRODUCT, QM_TABLE, QM_RECURRENT, QM_OTHER_LAYER } qm_layer_kind;

typedef struct {
    qm_layer_kind kind;
    const char *obstacle;   /* why it stays float; NULL if it need not */
    qm_matrix *matrices[2]; /* only a recurrent layer has the second */
} qm_weighted;

/* `known` has two matrices for each value id, which are zeroed until a layer takes them. */
qm_weighted qm_find_weights(const qm_node *node, qm_matrix *known);

/* Its matrices are encoded. This is an edit in the sense of graph/edit.h. */
void qm_rewrite_layer(const qm_writer *w, const qm_weighted *layer,
                      const qm_storage_settings *settings);

#endif
