#include "kernels/scalar/pools.h"
#include "kernels/scalar/products.h"

/* Where the window of an output element starts. */
static size_t origin(const qm_sweep *sweep, size_t pixel, size_t channel)
{
    return pixel * sweep->step + channel;
}

static void depthwise_f32(const qm_sweep *sweep, const float *packed, qm_bounds bounds)
{
    float *y = sweep->out;
    for (size_t p = 0; p < sweep->pixels; p++) {
        const float *w = packed;
        for (size_t c = 0; c < sweep->channels; c++) {
            const float *x = (const float *)sweep->in + origin(sweep, p, c);
            float sum = *w++;
            for (size_t tap = 0; tap < sweep->taps; tap++)
                sum += x[sweep->offsets[tap]] * *w++;
            *y++ = qm_bound(sum, bounds);
        }
    }
}

static void average_f32(const qm_sweep *sweep)
{
    float *y = sweep->out;
    for (size_t p = 0; p < sweep->pixels; p++) {
        for (size_t c = 0; c < sweep->channels; c++) {
            const float *x = (const float *)sweep->in + origin(sweep, p, c);
            float sum = 0;
            for (size_t tap = 0; tap < sweep->taps; tap++)
                sum += x[sweep->offsets[tap]];
            *y++ = sum / (float)sweep->taps;
        }
    }
}

void qm_install_window_scalar(qm_kernels *table)
{
    table->depthwise_u8 = qm_depthwise_u8_scalar;
    table->depthwise_f32 = depthwise_f32;
    table->depthwise_u8_block = (qm_block){QM_QUAD, QM_BLOCK_BYTES};
    table->depthwise_f32_block = (qm_block){1, QM_BLOCK_PLAIN};
    table->max_pool_u8 = qm_max_pool_u8;
    table->max_pool_f32 = qm_max_pool_f32;
    table->average_u8 = qm_average_u8;
    table->average_f32 = average_f32;
}
