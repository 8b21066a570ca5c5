/* Small codes packed into a stream of bits along one axis. A group of codes is one number, whose
 * digits they are, and takes as many bits as the largest such number needs. Codes of a whole number
 * of bits are groups of one. */
#include "ops/families.h"
#include "ops/floats.h"
#include "ops/lists.h"

typedef struct {
    int axis;
    uint64_t radix;
    size_t group_size, group_bits, word_bits;
    uint64_t group_limit; /* radix ^ group_size */
} packing;

static qm_status read_packing(const qm_call *call, qm_dtype words, packing *out)
{
    const qm_node *node = call->node;
    const int64_t bits = qm_attr_int(node, "bits", 0);
    const bool plain = qm_attr_find(node, "bits");
    QM_REQUIRE(call, words == QM_UINT8 || words == QM_UINT32,
               "words are %s, but must be uint8 or uint32", qm_dtype_name(words));
    QM_REQUIRE(call, !plain || (bits >= 1 && bits <= 8 && !qm_attr_find(node, "radix")),
               "'bits' must be from 1 to 8, and excludes 'radix'");
    const int64_t radix = plain ? 1 << bits : qm_attr_int(node, "radix", 0);
    const int64_t group_size = plain ? 1 : qm_attr_int(node, "group_size", 0);
    QM_REQUIRE(call, radix >= 2 && radix <= 256 && group_size >= 1,
               "it needs 'bits', or a 'radix' from 2 to 256 and a positive 'group_size'");
    int64_t limit = 1;
    for (int64_t i = 0; i < group_size; i++)
        QM_REQUIRE(call, !__builtin_mul_overflow(limit, radix, &limit),
                   "a group does not fit into 63 bits");
    *out = (packing){0,
                     (uint64_t)radix,
                     (size_t)group_size,
                     64 - (size_t)__builtin_clzll((uint64_t)limit - 1),
                     qm_dtype_bits(words),
                     (uint64_t)limit};
    return qm_call_axis(call, -1, &out->axis);
}

static size_t words_for(const packing *p, size_t codes)
{
    return qm_divide_up(qm_divide_up(codes, p->group_size) * p->group_bits, p->word_bits);
}

/* One lane of words. */
typedef struct {
    uint8_t *first;
    size_t word_bits, stride; /* in bytes */
} bit_stream;

static bit_stream open_lane(const packing *p, const qm_tensor *words, size_t lane)
{
    const qm_around around = qm_around_axis(words, p->axis);
    const size_t size = p->word_bits / 8;
    return (bit_stream){(uint8_t *)words->data + qm_lane_element(around, lane, 0) * size,
                        p->word_bits, around.inner * size};
}

/* Words are little-endian, as the reader of tensors asserts. */
static uint8_t *byte_of(const bit_stream *stream, size_t bit)
{
    return stream->first + bit / stream->word_bits * stream->stride + bit % stream->word_bits / 8;
}

static qm_status pack_shape(const qm_call *call)
{
    packing p;
    QM_TRY(qm_require_type(call, 0, QM_UINT8));
    QM_TRY(read_packing(call, call->out[0].dtype, &p));
    call->out[0].shape = call->in[0]->shape;
    call->out[0].shape.dims[p.axis] = (int64_t)words_for(&p, qm_dim(call->in[0], p.axis));
    return QM_OK;
}

static qm_status pack_lane(const qm_call *call, const packing *p, size_t lane)
{
    const qm_around around = qm_around_axis(call->in[0], p->axis);
    const uint8_t *codes = (const uint8_t *)call->in[0]->data + qm_lane_element(around, lane, 0);
    const bit_stream stream = open_lane(p, call->out, lane);
    for (size_t first = 0, bit = 0; first < around.size; first += p->group_size) {
        uint64_t group = 0;
        for (size_t i = QM_MIN(first + p->group_size, around.size); i-- > first;) {
            const uint8_t code = codes[i * around.inner];
            if (code >= p->radix)
                return QM_FAIL(call->err, QM_ERR_DATA, "code %d is not below %" PRIu64, code,
                               p->radix);
            group = group * p->radix + code;
        }
        for (size_t i = 0; i < p->group_bits; i++, bit++)
            *byte_of(&stream, bit) |= (uint8_t)((group >> i & 1) << bit % 8);
    }
    return QM_OK;
}

static qm_status pack(const qm_call *call)
{
    packing p;
    QM_TRY(read_packing(call, call->out[0].dtype, &p));
    memset(call->out[0].data, 0, qm_tensor_bytes(call->out));
    const qm_around around = qm_around_axis(call->out, p.axis);
    for (size_t lane = 0; lane < around.outer * around.inner; lane++)
        QM_TRY(pack_lane(call, &p, lane));
    return QM_OK;
}

static qm_dtype pack_type(const qm_node *node, size_t output)
{
    (void)output;
    return qm_attr_dtype(node, "output_type", QM_UINT8);
}

static qm_status unpack_shape(const qm_call *call)
{
    const qm_tensor *words = call->in[0];
    qm_tensor *codes = call->out;
    packing p;
    QM_TRY(read_packing(call, words->dtype, &p));
    QM_TRY(qm_require_indices(call, 1));
    QM_TRY(qm_require_count(call, 1, 1));
    codes->shape = words->shape;
    codes->shape.dims[p.axis] = qm_tensor_int(call->in[1], 0);
    QM_TRY(qm_shape_check(&codes->shape, call->err));
    QM_REQUIRE(call, words_for(&p, qm_dim(codes, p.axis)) == qm_dim(words, p.axis),
               "words of shape %s do not hold codes of shape %s", QM_SHAPE_OF(words),
               QM_SHAPE_OF(codes));
    return QM_OK;
}

static qm_status unpack_lane(const qm_call *call, const packing *p, size_t lane)
{
    const qm_around around = qm_around_axis(call->out, p->axis);
    uint8_t *codes = (uint8_t *)call->out[0].data + qm_lane_element(around, lane, 0);
    const bit_stream stream = open_lane(p, call->in[0], lane);
    for (size_t first = 0, bit = 0; first < around.size; first += p->group_size) {
        uint64_t group = 0;
        for (size_t i = 0; i < p->group_bits; i++, bit++)
            group |= (uint64_t)(*byte_of(&stream, bit) >> bit % 8 & 1) << i;
        if (group >= p->group_limit)
            return QM_FAIL(call->err, QM_ERR_DATA, "group %" PRIu64 " is not below %" PRIu64, group,
                           p->group_limit);
        for (size_t i = first; i < QM_MIN(first + p->group_size, around.size); i++) {
            codes[i * around.inner] = (uint8_t)(group % p->radix);
            group /= p->radix;
        }
    }
    return QM_OK;
}

static qm_status unpack(const qm_call *call)
{
    packing p;
    QM_TRY(read_packing(call, call->in[0]->dtype, &p));
    const qm_around around = qm_around_axis(call->out, p.axis);
    for (size_t lane = 0; lane < around.outer * around.inner; lane++)
        QM_TRY(unpack_lane(call, &p, lane));
    return QM_OK;
}

static qm_dtype unpack_type(const qm_node *node, size_t output)
{
    (void)node, (void)output;
    return QM_UINT8;
}

const qm_op qm_pack_ops[] = {
    QM_OP(Pack, 1, 1, pack_shape, pack, .type = pack_type, .rank = qm_rank_of_input),
    QM_OP(Unpack, 2, 2, unpack_shape, unpack, .shape_inputs = QM_INPUT(1), .type = unpack_type,
          .rank = qm_rank_of_input),
    {0},
};
