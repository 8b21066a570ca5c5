/* On x86 without VNNI, runtimes add two neighbouring uint8 * int8 products in 16 bits, and that sum
 * saturates without a word. It cannot if the two weights add up to no more than 128 either way. */
#ifndef QM_QUANT_PAIRS_H
#define QM_QUANT_PAIRS_H

#include "kernels/kernels.h"
#include "ops/layer.h"

/* Which neighbours make a pair, in a channels-last patch: the next input channel of the same tap.
 * If the channels are odd in number, runtimes differ in where pairs start. */
typedef enum { QM_PAIRS_NOWHERE, QM_PAIRS_FROM_EVEN, QM_PAIRS_ANYWHERE } qm_pairing;
qm_pairing qm_pairing_of(const qm_layer *layer);

/* Widens the ranges of the layer's weights, one for all or one per channel, so that their codes in
 * `format` are safe. */
void qm_cover_pairs(const qm_layer *layer, const qm_format *format, qm_bounds *ranges,
                    size_t count);
/* The same for the weights of one output of a matrix product. */
void qm_cover_row_pairs(const float *row, size_t count, const qm_format *format, qm_bounds *range);

#endif
