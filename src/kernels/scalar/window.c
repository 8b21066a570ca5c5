#include "kernels/forms.h"

/* Where the window of an output element starts. */
static size_t origin(const qm_sweep *sweep, size_t pixel, size_t channel)
{
    return pixel * sweep->step + channel;
}

static void depthwise_u8(const qm_sweep *sweep, const int32_t *packed, const qm_requant *requant)
{
    for (size_t p = 0; p < sweep->pixels; p++) {
        const int32_t *w = packed;
        for (size_t c = 0; c < sweep->channels; c++) {
            const uint8_t *x = (const uint8_t *)sweep->in + origin(sweep, p, c);
            uint32_t sum = (uint32_t)*w++;
            for (size_t tap = 0; tap < sweep->taps; tap++)
                sum += (uint32_t)(x[sweep->offsets[tap]] * *w++);
            qm_finish_sum(sum, requant, c, sweep->out, p * sweep->channels + c);
        }
    }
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

static void max_pool_u8(const qm_sweep *sweep)
{
    uint8_t *y = sweep->out;
    for (size_t p = 0; p < sweep->pixels; p++) {
        for (size_t c = 0; c < sweep->channels; c++) {
            const uint8_t *x = (const uint8_t *)sweep->in + origin(sweep, p, c);
            uint8_t best = 0;
            for (size_t tap = 0; tap < sweep->taps; tap++)
                best = x[sweep->offsets[tap]] > best ? x[sweep->offsets[tap]] : best;
            *y++ = best;
        }
    }
}

static void max_pool_f32(const qm_sweep *sweep)
{
    float *y = sweep->out;
    for (size_t p = 0; p < sweep->pixels; p++) {
        for (size_t c = 0; c < sweep->channels; c++) {
            const float *x = (const float *)sweep->in + origin(sweep, p, c);
            float best = x[sweep->offsets[0]];
            for (size_t tap = 1; tap < sweep->taps; tap++)
                best = x[sweep->offsets[tap]] > best ? x[sweep->offsets[tap]] : best;
            *y++ = best;
        }
    }
}

static void average_u8(const qm_sweep *sweep, int32_t bias, const qm_requant *requant)
{
    uint8_t *y = sweep->out;
    for (size_t p = 0; p < sweep->pixels; p++) {
        for (size_t c = 0; c < sweep->channels; c++) {
            const uint8_t *x = (const uint8_t *)sweep->in + origin(sweep, p, c);
            uint32_t sum = (uint32_t)bias;
            for (size_t tap = 0; tap < sweep->taps; tap++)
                sum += x[sweep->offsets[tap]];
            *y++ = (uint8_t)qm_requantize((int32_t)sum, requant, 0);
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
    table->depthwise_u8 = depthwise_u8;
    table->depthwise_f32 = depthwise_f32;
    table->depthwise_u8_block = table->depthwise_f32_block = (qm_block){1, QM_BLOCK_PLAIN};
    table->max_pool_u8 = max_pool_u8;
    table->max_pool_f32 = max_pool_f32;
    table->average_u8 = average_u8;
    table->average_f32 = average_f32;
}
