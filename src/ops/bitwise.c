/* Operations on bits. A bool is an integer of one bit, so the logical operators are here too. */
#include "ops/elementwise.h"
#include "ops/families.h"
#include "ops/floats.h"

static int64_t invert_integer(int64_t x)
{
    return ~x;
}

static int64_t deny_integer(int64_t x)
{
    return !x;
}

static const qm_unary invert = {.integer = invert_integer}, deny = {.integer = deny_integer};

QM_BINARY_INTEGER(both, uint64_t, (a) & (b))
QM_BINARY_INTEGER(either, uint64_t, a | b)
QM_BINARY_INTEGER(only_one, uint64_t, a ^ b)
static const qm_binary both = {.integer = both_integer}, either = {.integer = either_integer},
                       only_one = {.integer = only_one_integer};

/* A shift that is negative or too far leaves only copies of the sign. */
QM_BINARY_INTEGER(left, uint64_t, b < 64 ? a << b : 0)
QM_BINARY_NATURAL(right, b < 64 ? a >> b : 0)
QM_BINARY_INTEGER(right, uint64_t, (int64_t)a < 0 ? ~right_natural(~a, b) : right_natural(a, b))
static const qm_binary left = {.integer = left_integer},
                       right = {.integer = right_integer, .natural = right_natural};

static qm_status shift(const qm_call *call)
{
    static const char *const directions[] = {"LEFT", "RIGHT"};
    size_t direction;
    QM_REQUIRE(call, qm_attr_find(call->node, "direction"), "it has no 'direction'");
    QM_TRY(qm_attr_choice(call, "direction", directions, QM_COUNT(directions), &direction));
    qm_binary_apply(direction == 0 ? &left : &right, call->out, call->in[0], call->in[1]);
    return QM_OK;
}

const qm_op qm_bitwise_ops[] = {
    QM_UNARY_OP(Not, deny),
    QM_BINARY_OP(And, both),
    QM_BINARY_OP(Or, either),
    QM_BINARY_OP(Xor, only_one),
    QM_UNARY_OP(BitwiseNot, invert),
    QM_BINARY_OP(BitwiseAnd, both),
    QM_BINARY_OP(BitwiseOr, either),
    QM_BINARY_OP(BitwiseXor, only_one),
    QM_OP(BitShift, 2, 2, qm_binary_shape, shift, QM_FLOW_ELEMENTWISE, .detail = &left),
    {0},
};
