/* How a layer's weights are stored: what the options ask for, if the target has a config for it. */
#ifndef QM_QUANT_MODES_CHOOSE_STORAGE_H
#define QM_QUANT_MODES_CHOOSE_STORAGE_H

#include "quant/modes/storage.h"
#include "target/target.h"

typedef struct {
    const qm_storage *storage; /* NULL if the target refuses */
    qm_format format;          /* for the dynamic mode */
} qm_storage_choice;

size_t qm_group_size_of(const qm_quantize_options *options);

/* `bits` is 4 or 8, and does not count for fp16. */
qm_storage_choice qm_choose_storage(const qm_quantize_options *options, const qm_target *target,
                                    const qm_node *node, int bits);

#endif
