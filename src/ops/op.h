/* The operator table. An operator's row says all that the rest of qmill knows about it, and stands
 * in the file of its family beside its shape rule and its reference implementation.
 *
 * Operators have their meaning of opset 13 and later; passes/upgrade.c brings older models there.
 */
#ifndef QM_OPS_OP_H
#define QM_OPS_OP_H

#include "graph/attr.h"
#include "graph/module.h"
#include "kernels/selection.h"

/* What evaluations may still use up. The nodes of a subgraph draw on that of its holder. */
typedef struct {
    size_t trips, bytes; /* SIZE_MAX bytes never run out */
    bool exceeded;
} qm_allowance;

/* One use of an operator. `in` and `out` reach at least to the operator's greatest counts, and an
 * input that is left out is NULL. Captured values follow the inputs. */
typedef struct {
    const qm_node *node;
    const qm_tensor **in;
    qm_tensor *out; /* with their types set; QM_UNDEFINED where the node has no such output */
    qm_error *err;
    qm_arena *scratch;       /* for `run`; it is emptied afterwards */
    qm_allowance *allowance; /* may be NULL */
} qm_call;

/* How values, and so their quantization, pass through an operator. */
typedef enum {
    QM_FLOW_COMPUTES,    /* anything else */
    QM_FLOW_ELEMENTWISE, /* each result depends on one broadcast element of each input */
    QM_FLOW_SELECTS,     /* each result is an element of a data input, so codes can pass */
    QM_FLOW_VIEW,        /* the same elements in the same order, under another shape */
    QM_FLOW_MEASURES     /* reads only the shape of its input */
} qm_flow;

enum { QM_VARIADIC = UINT8_MAX };
#define QM_INPUT(index) (1U << (index))

typedef struct qm_op {
    const char *name;
    unsigned min_inputs, max_inputs;
    /* Checks the inputs and sets the outputs' shapes. It sees the data of `shape_inputs` only, and
     * refuses whatever would make `run` go astray. NULL if the shapes depend on the data. */
    qm_status (*shape)(const qm_call *call);
    /* Fills the outputs. Where there is no shape rule it also shapes and allocates them. */
    qm_status (*run)(const qm_call *call);
    qm_flow flow;
    unsigned optional_outputs; /* how many may follow the first, or QM_VARIADIC */
    /* Inputs that are not data, and so are never quantized: */
    uint32_t shape_inputs; /* those whose values decide a shape */
    uint32_t index_inputs; /* other indices, bounds and settings */
    /* `run` is written for float32: it gets every float tensor as that, whatever its type is. */
    bool in_float32;
    /* Known before any shape is. With no rule, outputs have the type of input 0. */
    qm_dtype (*type)(const qm_node *node, size_t output);
    /* The rank of output 0, or QM_UNKNOWN. Elementwise operators need no rule. */
    int (*rank)(const qm_node *node);
    /* If input 1 is a weight, and input 2 a bias: the weight's axis of output channels. */
    int (*weight_axis)(const qm_node *node);
    /* Whatever else the operator's functions need, so that several operators can share them. */
    const void *detail;
} qm_op;

/* A row of the table: QM_OP(Relu, the other fields), or QM_OP_IN("domain", Name, the same). In a
 * build that leaves the operator out, only its name remains. cmake/Selection.cmake learns the names
 * from the lines that start with these, or with another macro whose name ends in _OP. */
#define QM_OP(op, ...)                                                                             \
    {                                                                                              \
        .name = #op, QM_IF_SELECTED(op, __VA_ARGS__)                                               \
    }
#define QM_OP_IN(domain, op, ...)                                                                  \
    {                                                                                              \
        .name = domain "." #op, QM_IF_SELECTED(op, __VA_ARGS__)                                    \
    }

/* NULL if there is no such operator in this build. */
const qm_op *qm_op_find(const char *name);
/* Whether qmill has the operator, be it left out of this build or not. */
bool qm_op_exists(const char *name);

/* Offers every operator's name. */
void qm_op_suggest(qm_suggestion *suggestion);

static inline bool qm_op_is_data_input(const qm_op *op, size_t index)
{
    return index >= 32 || !((op->shape_inputs | op->index_inputs) & QM_INPUT(index));
}

/* Gives every node its definition and every result its type and, where it can, its rank. Names all
 * unknown operators at once. Call it again after a change to the graph. */
qm_status qm_ops_bind(qm_module *module, qm_error *err);

/* The same for one node without subgraphs, whose inputs are bound. */
qm_status qm_node_bind(qm_node *node, qm_error *err);

/* Makes room for a bound node's tensors, and sets the outputs' types. The caller fills `in`. */
qm_status qm_call_init(qm_call *call, const qm_node *node, qm_arena *arena, qm_error *err);
/* These three name the node in their errors. */
qm_status qm_call_shape(const qm_call *call);
qm_status qm_call_run(const qm_call *call);
/* Shapes, allocates and runs. The caller frees the outputs' data, also after a failure. */
qm_status qm_call_evaluate(const qm_call *call);

/* For computing results before any run, where a small file must not cost much. */
qm_allowance qm_allowance_ahead(const qm_module *module);
/* qm_call_evaluate() within the allowance. Past it there is no failure, and no data: *done is
 * false. */
qm_status qm_call_ahead(const qm_call *call, qm_allowance *allowance, bool *done);
/* Takes from the call's allowance, if it has one. */
qm_status qm_call_spend(const qm_call *call, size_t bytes);

#endif
