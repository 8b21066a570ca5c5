/* In a transformer, a few inputs of a product are far larger than the rest. Without data, the
 * weights that make those inputs still give them away: a large gain of a normalization, or a long
 * row of the product before. */
#ifndef QM_QUANT_MODES_INPUT_SIZES_H
#define QM_QUANT_MODES_INPUT_SIZES_H

#include "quant/modes/layers.h"

/* Sets `input_sizes` of the product's matrix, if the graph hints at them. `layers` goes by node id,
 * and none of them is rewritten yet. */
qm_status qm_guess_input_sizes(const qm_node *product, const qm_weighted *layers,
                               const qm_matrix_work *work, qm_arena *arena);

#endif
