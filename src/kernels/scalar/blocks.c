#include "kernels/blocks.h"

static void quantize(size_t count, const float *x, size_t block, void *inputs)
{
    qm_input_block *head = inputs;
    for (size_t first = 0; first < count; first += block) {
        int8_t *codes = (int8_t *)(head + 1);
        float most = 0;
        for (size_t i = first; i < count && i < first + block; i++)
            most = __builtin_fabsf(x[i]) > most ? __builtin_fabsf(x[i]) : most;
        const float factor = most > QM_LEAST_INPUT ? INT8_MAX / most : 0;
        int32_t sum = 0;
        for (size_t i = 0; i < block; i++) {
            const int32_t code = first + i < count ? qm_round_even(x[first + i] * factor) : 0;
            codes[i] = (int8_t)qm_clamp(code, -INT8_MAX, INT8_MAX);
            sum += codes[i];
        }
        *head = (qm_input_block){most / INT8_MAX, (float)sum};
        head = (void *)(codes + block);
    }
}

static int32_t weight_at(const uint8_t *codes, size_t bits, size_t column, size_t k)
{
    const size_t step = k / QM_BLOCK_STEP, group = bits == 8 ? step : step / 2;
    const uint8_t byte =
        codes[(group * QM_BLOCK_COLUMNS + column) * QM_BLOCK_STEP + k % QM_BLOCK_STEP];
    return bits == 8 ? (int8_t)byte : byte >> step % 2 * 4 & 15;
}

static float sum_blocks(const qm_block_product *p, size_t row, size_t column)
{
    const size_t input_bytes = sizeof(qm_input_block) + p->block;
    float total = p->bias ? p->bias[column] : 0;
    for (size_t b = 0; b < p->blocks; b++) {
        const qm_input_block *x =
            (const void *)((const uint8_t *)p->inputs + (row * p->blocks + b) * input_bytes);
        const qm_weight_block *w = (const void *)((const uint8_t *)p->panel +
                                                  b * qm_weight_block_bytes(p->block, p->bits));
        int32_t sum = 0;
        for (size_t k = 0; k < p->block; k++)
            sum +=
                ((const int8_t *)(x + 1))[k] *
                (weight_at((const uint8_t *)(w + 1), p->bits, column, k) - w->zero_points[column]);
        total += (float)sum * (x->scale * w->scales[column]);
    }
    return total;
}

static void multiply(const qm_block_product *p)
{
    for (size_t row = 0; row < p->rows; row++)
        for (size_t column = 0; column < p->columns; column++)
            p->y[row * p->y_stride + column] = sum_blocks(p, row, column);
}

const qm_block_kernels qm_blocks_scalar = {quantize, multiply};
