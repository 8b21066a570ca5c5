/* Spans let an integer product sum in 16 bits for longer, and stay exact.
 *
 * A span is 32 steps of the depth. Its even pairs are one half and its odd pairs the other, as a
 * multiplier of byte pairs sees them. A half's energy is its sum of squares: of weights, or of
 * activations less their centre. By Cauchy and Schwarz, the square of a half's dot product is at
 * most the product of the two energies. Where that keeps it within 16 bits the span is quiet, and
 * partial sums may wrap on the way. In most trained layers nearly all are. */
#ifndef QM_KERNELS_SPANS_H
#define QM_KERNELS_SPANS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { QM_SPAN = 32, QM_SPAN_HALVES = 2, QM_SPAN_GROUP = 8 };

/* The length of an array with an entry for each whole span. Entries past the last mean nothing. */
static inline size_t qm_span_room(size_t depth)
{
    return (depth / QM_SPAN + QM_SPAN_GROUP - 1) / QM_SPAN_GROUP * QM_SPAN_GROUP;
}

static inline size_t qm_span_half(size_t k)
{
    return k / 2 % QM_SPAN_HALVES;
}

/* After its weights, a panel with spans has their sums as int16[span][column][half]. Then it has
 * the limits as int32[room]: the greatest energy of activations for which each span is quiet. */
size_t qm_spans_bytes(size_t depth, size_t columns);
/* Fills those in, for a panel with steps of 4 whose weights are packed. */
void qm_pack_spans(size_t depth, size_t columns, void *panel);

/* Fills energies[room] for one row: for each span, that of its louder half. */
typedef void qm_measure_fn(size_t depth, const uint8_t *a, int32_t centre, int32_t *energies);

/* Whether enough of a panel's spans are quiet, for one tile of rows, to gain from that. */
bool qm_spans_pay(size_t depth, size_t columns, const void *panel, size_t rows,
                  const int32_t *energies, size_t stride);

#endif
