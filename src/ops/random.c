/* Random numbers. Each follows from its node and its index alone, so a float model and its
 * quantized form draw the same ones, and comparing them measures only the quantization. */
#include "ops/random.h"

#include <math.h>

#include "ops/families.h"
#include "ops/lists.h"

bool qm_node_is_random(const qm_node *node)
{
    for (const qm_attr *attr = node->attrs; attr; attr = attr->next)
        if (attr->graph)
            QM_EACH_NODE (inner, attr->graph)
                if (qm_node_is_random(inner))
                    return true;
    return strncmp(node->op, "Random", strlen("Random")) == 0;
}

/* The output function of SplitMix64, at the given position of its sequence. */
static uint64_t scramble(uint64_t start, uint64_t position)
{
    uint64_t bits = start + (position + 1) * 0x9e3779b97f4a7c15U;
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9U;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111ebU;
    return bits ^ bits >> 31;
}

/* The seed, or else the node's name, which quantizing keeps. */
static uint64_t stream_of(const qm_node *node)
{
    if (qm_attr_find(node, "seed")) {
        const float seed = qm_attr_float(node, "seed", 0);
        uint32_t bits;
        memcpy(&bits, &seed, sizeof bits);
        return scramble(0, bits);
    }
    uint64_t stream = 0;
    for (const char *letter = qm_node_label(node); *letter; letter++)
        stream = scramble(stream, (unsigned char)*letter);
    return stream;
}

/* At least 0, and less than 1 in float32 too. */
static double fraction(uint64_t bits)
{
    return (double)(bits & 0xffffff) * 0x1p-24;
}

static qm_status uniform(const qm_call *call)
{
    const qm_tensor *y = call->out;
    const uint64_t stream = stream_of(call->node);
    const double low = qm_attr_float(call->node, "low", 0),
                 high = qm_attr_float(call->node, "high", 1);
    for (size_t i = 0, count = qm_tensor_count(y); i < count; i++)
        qm_store_double(y->dtype, y->data, i, low + (high - low) * fraction(scramble(stream, i)));
    return QM_OK;
}

/* By the transform of Box and Muller. */
static qm_status normal(const qm_call *call)
{
    const double full_turn = 6.283185307179586;
    const qm_tensor *y = call->out;
    const uint64_t stream = stream_of(call->node);
    const double mean = qm_attr_float(call->node, "mean", 0),
                 scale = qm_attr_float(call->node, "scale", 1);
    for (size_t i = 0, count = qm_tensor_count(y); i < count; i++) {
        const uint64_t bits = scramble(stream, i);
        const double radius = sqrt(-2 * log(1 - fraction(bits >> 32)));
        qm_store_double(y->dtype, y->data, i,
                        mean + scale * radius * cos(full_turn * fraction(bits)));
    }
    return QM_OK;
}

static bool is_repeated(const qm_node *node)
{
    for (const qm_node *owner = node->graph->owner; owner; owner = owner->graph->owner)
        if (!qm_node_is(owner, "If"))
            return true;
    return false;
}

static qm_status random_shape(const qm_call *call)
{
    if (is_repeated(call->node))
        return QM_UNSUPPORTED(call, "in a loop, every trip would draw the same numbers");
    QM_REQUIRE(call, qm_dtype_is_float(call->out[0].dtype), "it draws floats, not %s",
               qm_dtype_name(call->out[0].dtype));
    if (call->node->input_count > 0)
        return qm_shape_of_input(call);
    qm_list dims;
    QM_REQUIRE(call, qm_attr_find(call->node, "shape"), "attribute 'shape' is missing");
    QM_TRY(qm_attr_list(call, "shape", &dims));
    QM_TRY(qm_require_room(call, dims.count));
    call->out[0].shape.rank = dims.count;
    memcpy(call->out[0].shape.dims, dims.items, (size_t)dims.count * sizeof *dims.items);
    return QM_OK;
}

static qm_dtype random_type(const qm_node *node, size_t output)
{
    (void)output;
    const qm_value *like = qm_node_input(node, 0);
    return qm_attr_dtype(node, "dtype", like ? like->tensor.dtype : QM_FLOAT32);
}

static int stated_rank(const qm_node *node)
{
    return (int)qm_attr_ints(node, "shape").count;
}

const qm_op qm_random_ops[] = {
    QM_OP(RandomNormal, 0, 0, random_shape, normal, .type = random_type, .rank = stated_rank),
    QM_OP(RandomNormalLike, 1, 1, random_shape, normal, .type = random_type,
          .rank = qm_rank_of_input),
    QM_OP(RandomUniform, 0, 0, random_shape, uniform, .type = random_type, .rank = stated_rank),
    QM_OP(RandomUniformLike, 1, 1, random_shape, uniform, .type = random_type,
          .rank = qm_rank_of_input),
    {0},
};
