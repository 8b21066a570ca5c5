/* A function of one tensor that differs from channel to channel. */
#ifndef QM_KERNELS_LAYERS_TABLES_H
#define QM_KERNELS_LAYERS_TABLES_H

#include "kernels/softmax.h"

/* The lanes run along the channels, each of which has a table of 256 bytes. `y` may be `x`. */
static inline void qm_lookup_by_channel(qm_lanes lanes, const uint8_t *x, uint8_t *y,
                                        const uint8_t *tables)
{
    for (size_t block = 0; block < lanes.outer; block++)
        for (size_t channel = 0; channel < lanes.size; channel++)
            for (size_t i = 0; i < lanes.inner; i++)
                *y++ = tables[channel * 256 + *x++];
}

#endif
