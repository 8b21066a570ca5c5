/* Custom operators: the caller's own code runs the nodes that qmill does not know. docs/models.md
 * has an example. */
#ifndef QMILL_CUSTOM_OP_H
#define QMILL_CUSTOM_OP_H

#include <qmill/patterns.h>

#ifdef __cplusplus
extern "C" {
#endif

/* One run of one node. It lasts for the call only. */
typedef struct {
    const qm_node_info *node; /* as the file has it, with its attributes */
    /* One for each that the node names. One that is left out has the type QM_UNDEFINED. */
    const qm_tensor *inputs;
    qm_tensor *outputs;
} qm_custom_call;

/* The same inputs must give the same results, since qmill may compute them once and keep them.
 * Sessions on several threads may call it at once. */
typedef qm_status qm_custom_fn(void *user, const qm_custom_call *call, qm_error *err);

typedef struct {
    size_t size;
    const char *name;  /* with its domain, if it has one: "com.example.Swish" */
    qm_custom_fn *run; /* fills the outputs' data */
    /* Sets the outputs' shapes, and refuses inputs that `run` cannot take. Without it, all outputs
     * have the shape of the first input. */
    qm_custom_fn *shape;
    uint32_t shape_inputs;        /* bit i: `shape` needs the data of input i; else that is NULL */
    const qm_dtype *output_types; /* an output past the last has the type of the first input */
    size_t output_type_count;
    void *user;
} qm_custom_op;

/* Gives the model's nodes of that name, if it has any, their implementation. Sessions and quantized
 * models that are made from it afterwards have it too, and `user` must last as long as they do. The
 * nodes are never quantized. An operator that qmill knows cannot be replaced. */
QM_API qm_status qm_model_add_op(qm_model *model, const qm_custom_op *op, qm_error *err);

#ifdef __cplusplus
}
#endif

#endif
