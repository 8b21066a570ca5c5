/* Gathering the patches of a convolution: for each output pixel, its taps' channels in one row. */
#ifndef QM_ENGINE_STEPS_PATCHES_H
#define QM_ENGINE_STEPS_PATCHES_H

#include "ops/window.h"

typedef struct {
    qm_window_axis rows, columns;  /* `in` is the input's size even when transposed */
    size_t pixel_bytes, tap_bytes; /* of the input: all channels, and one group's */
    int padding;                   /* the byte that stands outside the image */
    bool transposed;
    bool taps_adjoin; /* a row of the kernel is one run of bytes */
} qm_patches;

/* For a channels-last `input`, in one or two dimensions. */
qm_patches qm_patches_of(const qm_tensor *input, const qm_window *window, size_t groups,
                         bool transposed, int padding);

/* Pixels count through all images. */
void qm_gather_patches(const qm_patches *s, const uint8_t *input, size_t group, size_t first,
                       size_t count, uint8_t *patches, size_t stride);

#endif
