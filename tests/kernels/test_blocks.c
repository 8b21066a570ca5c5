#include <math.h>
#include <string.h>

#include "kernels/blocks.h"
#include "kernels/harness.h"

static size_t draw_block(trial *t)
{
    return (size_t)QM_SMALLEST_BLOCK << draw_size(t, 0, 4, 1);
}

static void quantize_blocks(trial *t)
{
    static const float awkward[] = {NAN, INFINITY, -3e38F, 1e-40F};
    const size_t block = draw_block(t), count = draw_size(t, 1, 600, 4096);
    const float reach = draw_rarely(t, 8) ? 1e-35F : 9;
    float *x = draw_floats(t, count, -reach, reach);
    for (size_t i = 0; t->extreme && i < count; i += draw_size(t, 1, 99, 1))
        x[i] = awkward[draw_size(t, 0, QM_COUNT(awkward) - 1, 0)];
    void *inputs = exact_output(t, qm_divide_up(count, block) * (sizeof(qm_input_block) + block));
    MEASURE (t, count)
        qm_block_kernels_for(t->isa)->quantize(count, x, block, inputs);
}

static void multiply_blocks(trial *t, size_t bits, size_t timed_rows)
{
    const size_t block = draw_block(t), blocks = draw_size(t, 1, 4, 24), depth = blocks * block;
    const size_t rows = draw_size(t, 1, 9, timed_rows);
    const size_t columns = draw_size(t, 1, QM_BLOCK_COLUMNS, QM_BLOCK_COLUMNS);
    uint8_t *codes = draw_bytes(t, columns * depth * bits / 8);
    float *x = draw_floats(t, rows * depth, -1, 1);
    if (t->extreme) { /* the sums that come nearest to 16 bits */
        memset(codes, bits == 8 ? 0 : UINT8_MAX, columns * depth * bits / 8);
        for (size_t i = 0; i < rows * depth; i++)
            x[i] = i / depth % 2 ? 1 : -1;
    }
    qm_block_matrix w = {columns, blocks, block, bits, codes, .scales = {.type = QM_REAL_F32}};
    w.scales.data = draw_floats(t, columns * blocks, -0.01F, 0.01F);
    if (!draw_rarely(t, 2))
        w.zero_points = draw_bytes(t, columns * qm_packed_size(blocks, bits));

    const size_t row_bytes = blocks * (sizeof(qm_input_block) + block);
    uint8_t *inputs = guarded(t, rows * row_bytes);
    void *panel = guarded(t, blocks * qm_weight_block_bytes(block, bits));
    qm_pack_blocks(&w, 0, panel);
    for (size_t row = 0; row < rows; row++)
        qm_blocks_scalar.quantize(depth, x + row * depth, block, inputs + row * row_bytes);
    qm_block_product product = {rows, columns, blocks, block,
                                bits, inputs,  panel,  .y_stride = columns};
    product.bias = draw_rarely(t, 2) ? NULL : draw_floats(t, columns, -1, 1);
    product.y = float_output(t, rows * columns, 1e-3F);
    MEASURE (t, rows * columns * depth)
        qm_block_kernels_for(t->isa)->multiply(&product);
}

static void vector_by_int4(trial *t)
{
    multiply_blocks(t, 4, 1);
}

static void matrix_by_int4(trial *t)
{
    multiply_blocks(t, 4, 32);
}

static void matrix_by_int8(trial *t)
{
    multiply_blocks(t, 8, 32);
}

int main(int argc, char **argv)
{
    static const kernel_case cases[] = {{"quantize_blocks", quantize_blocks},
                                        {"vector_by_int4", vector_by_int4},
                                        {"matrix_by_int4", matrix_by_int4},
                                        {"matrix_by_int8", matrix_by_int8}};
    return run_kernel_cases(cases, QM_COUNT(cases), argc, argv);
}
