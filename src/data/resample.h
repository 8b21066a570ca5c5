/* Antialiased bilinear scaling that gives the same pixels as Pillow 13.
 *
 * That fixes the arithmetic: one axis is scaled and then the other, each with 22-bit weights and a
 * result rounded to 8 bits. */
#ifndef QM_DATA_RESAMPLE_H
#define QM_DATA_RESAMPLE_H

#include "data/image.h"

/* Along one axis: the length of the scaled image, and the part of it that is wanted. */
typedef struct {
    size_t scaled, first, count;
} qm_window;

/* Computes only the wanted part, which is not empty. */
qm_status qm_resample(const qm_image *image, qm_window rows, qm_window columns, qm_image *out,
                      qm_error *err);

#endif
