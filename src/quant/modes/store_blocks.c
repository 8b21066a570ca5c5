/* int8 and int4 weights with a scale for each group along the depth: for ONNX Runtime's operators,
 * or for a DequantizeLinear. The two hold the same numbers. */
#include "ops/packed.h"
#include "quant/modes/storage.h"

static size_t block_count(const qm_matrix *m, const qm_storage_settings *settings)
{
    return qm_divide_up(m->depth, settings->group);
}

/* At 8 bits zero points gain little. And the two operators that may share a table disagree on how
 * to pack an odd number of them. */
static bool is_centred(const qm_matrix *m, const qm_storage_settings *settings)
{
    return m->bits == 8 || (m->is_table && block_count(m, settings) % 2 == 1);
}

static qm_affine round_plainly(const qm_matrix *m, const qm_storage_settings *settings,
                               const float *row, size_t block, uint8_t *codes)
{
    const size_t first = block * settings->group;
    const size_t count = QM_MIN(settings->group, m->depth - first);
    const float *spread = m->spread ? m->spread->tensor.data : NULL;
    float padded[QM_LARGEST_BLOCK], importances[QM_LARGEST_BLOCK];
    for (size_t i = 0; i < count; i++) {
        const float size = qm_input_size(m, first + i) * (spread ? spread[first + i] : 1);
        padded[i] = row[first + i];
        importances[i] = size * size;
    }
    for (size_t i = count; i < settings->group; i++)
        padded[i] = importances[i] = 0;
    return qm_round_block(padded, settings->group, m->bits, is_centred(m, settings),
                          settings->refines && m->bits < 8 ? importances : NULL, codes);
}

static int32_t nearest_code(const qm_matrix *m, float weight, qm_affine map)
{
    return qm_encode(weight, map, &(qm_format){.max = (1 << m->bits) - 1});
}

typedef struct {
    const qm_matrix *matrix;
    const qm_affine *maps; /* of a strip's first row */
    size_t group, blocks;
} settling;

static void settle(void *user, size_t k, size_t rows, float *values)
{
    const settling *s = user;
    for (size_t i = 0; i < rows; i++) {
        const qm_affine map = s->maps[i * s->blocks + k / s->group];
        values[i] = qm_decode(nearest_code(s->matrix, values[i], map), map);
    }
}

void qm_settle_blocks(const qm_matrix *m, const qm_storage_settings *settings, size_t first,
                      size_t count, float *rows)
{
    const size_t blocks = block_count(m, settings);
    for (size_t at = 0; at < count * blocks; at++) {
        const size_t start = at % blocks * settings->group;
        float *row = rows + at / blocks * m->depth;
        uint8_t codes[QM_LARGEST_BLOCK];
        const qm_affine map = m->maps[first * blocks + at] =
            round_plainly(m, settings, row, at % blocks, codes);
        for (size_t k = start; !m->curvature && k < QM_MIN(start + settings->group, m->depth); k++)
            row[k] = qm_decode(codes[k - start], map);
    }
    const qm_kernels kernels = qm_kernels_for(qm_isa_best());
    if (m->curvature)
        qm_compensate(m->curvature, &kernels, (qm_grid){rows, count, m->depth, m->depth}, settle,
                      &(settling){m, m->maps + first * blocks, settings->group, blocks},
                      rows + QM_LANES * m->depth);
}

/* A block of the row, and number `at` of the whole matrix. The row is settled if it has a
 * curvature. */
static qm_affine round_block(const qm_matrix *m, const qm_storage_settings *settings,
                             const float *row, size_t at, size_t block, uint8_t *codes)
{
    if (!m->curvature)
        return round_plainly(m, settings, row, block, codes);
    for (size_t i = 0, k = block * settings->group; i < settings->group; i++, k++)
        codes[i] = (uint8_t)nearest_code(m, k < m->depth ? row[k] : 0, m->maps[at]);
    return m->maps[at];
}

/* ---- MatMulNBits and GatherBlockQuantized ---- */

static void pack_rows(const qm_matrix *m, const void *user, size_t first, size_t count, float *rows)
{
    const qm_storage_settings *settings = user;
    const size_t blocks = block_count(m, settings), bits = (size_t)m->bits;
    if (m->curvature)
        qm_settle_blocks(m, settings, first, count, rows);
    for (size_t at = first * blocks; at < (first + count) * blocks; at++) {
        const size_t row = at / blocks, bytes = qm_packed_size(settings->group, bits);
        uint8_t codes[QM_LARGEST_BLOCK] = {0},
                *packed = (uint8_t *)m->codes->tensor.data + at * bytes;
        const qm_affine map =
            round_block(m, settings, rows + (row - first) * m->depth, at, at % blocks, codes);
        for (size_t i = 0; i < bytes; i++)
            packed[i] = (uint8_t)(bits == 8 ? codes[i] : codes[2 * i] | codes[2 * i + 1] << 4);
        ((float *)m->scales->tensor.data)[at] = map.scale;
        if (m->zero_points)
            qm_pack_code((uint8_t *)m->zero_points->tensor.data +
                             row * qm_packed_size(blocks, bits),
                         at % blocks, bits, map.zero_point);
    }
}

/* A table is a matrix of bytes, and a product has an axis for the blocks too. */
static qm_shape packed_shape(const qm_matrix *m, const qm_storage_settings *settings, bool as_table)
{
    const size_t blocks = block_count(m, settings),
                 bytes = qm_packed_size(settings->group, (size_t)m->bits);
    return as_table ? QM_DIMS(m->rows, blocks * bytes) : QM_DIMS(m->rows, blocks, bytes);
}

static qm_status encode_packed(qm_matrix *m, const qm_storage_settings *settings,
                               qm_matrix_work *work)
{
    const size_t blocks = block_count(m, settings);
    const qm_tensor codes = {QM_UINT8, packed_shape(m, settings, !m->is_multiplied), NULL},
                    scales = {QM_FLOAT32, QM_DIMS(m->rows, blocks), NULL},
                    zero_points = {QM_UINT8,
                                   QM_DIMS(m->rows, qm_packed_size(blocks, (size_t)m->bits)), NULL};
    QM_TRY(qm_matrix_add_part(m, work, "_quantized", codes, &m->codes));
    QM_TRY(qm_matrix_add_part(m, work, "_scale", scales, &m->scales));
    if (!is_centred(m, settings))
        QM_TRY(qm_matrix_add_part(m, work, "_zero_point", zero_points, &m->zero_points));
    return qm_matrix_visit(m, work, pack_rows, settings);
}

static qm_value *write_packed(const qm_writer *w, const qm_storage_settings *settings,
                              const qm_matrix *m, const char *op, qm_value *first, qm_value *second)
{
    qm_value *inputs[] = {first, second, m->scales, m->zero_points};
    qm_value *result = qm_write_heir(w, op, inputs, QM_COUNT(inputs) - !m->zero_points);
    qm_attr_set_int(qm_producer_of(result), "bits", m->bits);
    qm_attr_set_int(qm_producer_of(result), "block_size", (int64_t)settings->group);
    return result;
}

static qm_value *multiply_packed(const qm_writer *w, const qm_storage_settings *settings,
                                 const qm_matrix *m, qm_value *x)
{
    qm_value *y = write_packed(w, settings, m, "com.microsoft.MatMulNBits", x, m->codes);
    qm_attr_set_int(qm_producer_of(y), "K", (int64_t)m->depth);
    qm_attr_set_int(qm_producer_of(y), "N", (int64_t)m->rows);
    qm_attr_set_int(qm_producer_of(y), "accuracy_level", QM_NBITS_INT8_INPUTS);
    return y;
}

static qm_value *look_up_packed(const qm_writer *w, const qm_storage_settings *settings,
                                const qm_matrix *m, qm_value *indices)
{
    qm_value *table = m->is_multiplied
                          ? qm_write_reshape(w, m->codes, packed_shape(m, settings, true))
                          : m->codes;
    qm_value *y =
        write_packed(w, settings, m, "com.microsoft.GatherBlockQuantized", table, indices);
    if (m->depth % settings->group == 0)
        return y;
    return qm_write(w, "Slice",
                    QM_INPUTS(y, qm_write_index(w, 0), qm_write_index(w, (int64_t)m->depth),
                              qm_write_index(w, -1)));
}

const qm_storage qm_store_packed = {0, encode_packed, multiply_packed, look_up_packed, NULL};

/* ---- DequantizeLinear ---- */

/* ONNX Runtime makes a MatMulNBits of a product only if its matrix has the depth first. */
static bool has_depth_first(const qm_matrix *m)
{
    return !m->is_table && !m->is_recurrent;
}

static size_t place_of(const qm_matrix *m, size_t row, size_t index, size_t length)
{
    return has_depth_first(m) ? index * m->rows + row : row * length + index;
}

static void spread_rows(const qm_matrix *m, const void *user, size_t first, size_t count,
                        float *rows)
{
    const qm_storage_settings *settings = user;
    const size_t blocks = block_count(m, settings);
    if (m->curvature)
        qm_settle_blocks(m, settings, first, count, rows);
    for (size_t at = 0; at < count * blocks; at++) {
        const size_t row = first + at % count, block = at / count, start = block * settings->group;
        uint8_t codes[QM_LARGEST_BLOCK];
        const qm_affine map = round_block(m, settings, rows + at % count * m->depth,
                                          row * blocks + block, block, codes);
        for (size_t k = start; k < QM_MIN(start + settings->group, m->depth); k++)
            ((uint8_t *)m->codes->tensor.data)[place_of(m, row, k, m->depth)] = codes[k - start];
        const size_t place = place_of(m, row, block, blocks);
        ((float *)m->scales->tensor.data)[place] = map.scale;
        ((uint8_t *)m->zero_points->tensor.data)[place] = (uint8_t)map.zero_point;
    }
}

static qm_tensor blocked_tensor(const qm_matrix *m, qm_dtype dtype, size_t length)
{
    return (qm_tensor){
        dtype, has_depth_first(m) ? QM_DIMS(length, m->rows) : QM_DIMS(m->rows, length), NULL};
}

static qm_status encode_blocked(qm_matrix *m, const qm_storage_settings *settings,
                                qm_matrix_work *work)
{
    const size_t blocks = block_count(m, settings);
    const qm_dtype dtype = m->bits == 8 ? QM_UINT8 : QM_UINT4;
    QM_TRY(
        qm_matrix_add_part(m, work, "_quantized", blocked_tensor(m, dtype, m->depth), &m->codes));
    QM_TRY(
        qm_matrix_add_part(m, work, "_scale", blocked_tensor(m, QM_FLOAT32, blocks), &m->scales));
    QM_TRY(qm_matrix_add_part(m, work, "_zero_point", blocked_tensor(m, dtype, blocks),
                              &m->zero_points));
    return qm_matrix_visit(m, work, spread_rows, settings);
}

static qm_value *decode_blocked(const qm_writer *w, const qm_storage_settings *settings,
                                const qm_matrix *m)
{
    qm_value *matrix =
        qm_write(w, "DequantizeLinear", QM_INPUTS(m->codes, m->scales, m->zero_points));
    qm_attr_set_int(qm_producer_of(matrix), "axis", !has_depth_first(m));
    qm_attr_set_int(qm_producer_of(matrix), "block_size", (int64_t)settings->group);
    return matrix;
}

static qm_value *multiply_blocked(const qm_writer *w, const qm_storage_settings *settings,
                                  const qm_matrix *m, qm_value *x)
{
    qm_value *matrix = decode_blocked(w, settings, m);
    if (!has_depth_first(m))
        matrix = qm_write_transpose(w, matrix);
    return qm_write_heir(w, "MatMul", QM_INPUTS(x, matrix));
}

static qm_value *look_up_blocked(const qm_writer *w, const qm_storage_settings *settings,
                                 const qm_matrix *m, qm_value *indices)
{
    return qm_write_heir(w, "Gather", QM_INPUTS(decode_blocked(w, settings, m), indices));
}

const qm_storage qm_store_blocked = {QM_FIRST_OPSET_WITH_BLOCKS, encode_blocked, multiply_blocked,
                                     look_up_blocked, decode_blocked};
