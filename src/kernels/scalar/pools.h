/* The scalar forms of the pools, for the engine's table and for generated code. */
#ifndef QM_KERNELS_SCALAR_POOLS_H
#define QM_KERNELS_SCALAR_POOLS_H

#include "kernels/kernels.h"

/* Without offsets, the taps are pixels that follow each other. */
static inline size_t qm_tap_at(const qm_sweep *sweep, size_t pixel, size_t tap, size_t channel)
{
    return pixel * sweep->step + (sweep->offsets ? sweep->offsets[tap] : tap * sweep->channels) +
           channel;
}

static inline void qm_max_pool_u8(const qm_sweep *sweep)
{
    const uint8_t *x = sweep->in;
    uint8_t *y = sweep->out;
    for (size_t p = 0; p < sweep->pixels; p++) {
        for (size_t c = 0; c < sweep->channels; c++) {
            uint8_t best = 0;
            for (size_t tap = 0; tap < sweep->taps; tap++) {
                const uint8_t code = x[qm_tap_at(sweep, p, tap, c)];
                best = code > best ? code : best;
            }
            *y++ = best;
        }
    }
}

static inline void qm_max_pool_f32(const qm_sweep *sweep)
{
    const float *x = sweep->in;
    float *y = sweep->out;
    for (size_t p = 0; p < sweep->pixels; p++) {
        for (size_t c = 0; c < sweep->channels; c++) {
            float best = x[qm_tap_at(sweep, p, 0, c)];
            for (size_t tap = 1; tap < sweep->taps; tap++) {
                const float number = x[qm_tap_at(sweep, p, tap, c)];
                best = number > best ? number : best;
            }
            *y++ = best;
        }
    }
}

static inline void qm_average_u8(const qm_sweep *sweep, int32_t bias, const qm_requant *requant)
{
    const uint8_t *x = sweep->in;
    uint8_t *y = sweep->out;
    for (size_t p = 0; p < sweep->pixels; p++) {
        for (size_t c = 0; c < sweep->channels; c++) {
            uint32_t sum = (uint32_t)bias;
            for (size_t tap = 0; tap < sweep->taps; tap++)
                sum += x[qm_tap_at(sweep, p, tap, c)];
            *y++ = (uint8_t)qm_requantize((int32_t)sum, requant, 0);
        }
    }
}

#endif
