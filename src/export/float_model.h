/* A QDQ model as most converters take it: a float graph under the original names, whose weights lie
 * on their grids, and beside it the encoding of each quantized tensor. */
#ifndef QM_EXPORT_FLOAT_MODEL_H
#define QM_EXPORT_FLOAT_MODEL_H

#include "ops/layer.h"

typedef struct {
    qm_dtype dtype;   /* an integer type */
    int32_t min, max; /* the codes in use */
    const qm_affine *maps;
    size_t count; /* 1, or for a constant one for each index of `axis` */
    int axis;
    bool optional; /* some readers take the tensor as it was before rounding */
} qm_encoding;

/* A zeroed one can be closed. */
typedef struct {
    qm_module *module;
    qm_graph *graph;
    bool keeps_apart; /* an optional rounding gets a tensor of its own, behind an Identity */
    QM_VEC(const qm_encoding *) encodings; /* by value id */
} qm_float_model;

/* Takes a model that is zeroed but for `keeps_apart`. Biases become plain floats, since every
 * converter derives their scales. */
qm_status qm_float_model_open(qm_float_model *model, qm_module *qdq, qm_error *err);
/* Ends a run of edits. */
qm_status qm_float_model_settle(qm_float_model *model, qm_error *err);
void qm_float_model_close(qm_float_model *model);

/* NULL for a float tensor, and for NULL. */
const qm_encoding *qm_encoding_of(const qm_float_model *model, const qm_value *value);
/* An edit in the sense of graph/edit.h. */
void qm_set_encoding(qm_float_model *model, const qm_value *value, const qm_encoding *encoding);
/* The same for a constant: NULL for a float tensor, for any other value, and for NULL. */
const qm_encoding *qm_weight_encoding(const qm_float_model *model, const qm_value *value);
/* The same for a value that is no constant. */
const qm_encoding *qm_activation_encoding(const qm_float_model *model, const qm_value *value);

static inline bool qm_has_coded_weights(const qm_float_model *model, const qm_node *node)
{
    return node->definition && node->definition->weight_axis &&
           qm_weight_encoding(model, qm_node_input(node, 1));
}

static inline qm_affine qm_channel_map(const qm_encoding *encoding, size_t channel)
{
    return encoding->maps[channel % encoding->count];
}

/* The code, as an unsigned type of the same width would hold it. */
static inline int32_t qm_unsigned_code(const qm_encoding *encoding, int32_t code)
{
    return (int32_t)(code - qm_dtype_min(encoding->dtype));
}

/* The same for a signed type. */
static inline int32_t qm_signed_code(const qm_encoding *encoding, int32_t code)
{
    return qm_unsigned_code(encoding, code) - (1 << (qm_dtype_bits(encoding->dtype) - 1));
}

/* Whether every zero point lies in the middle of the type's codes. */
bool qm_is_symmetric(const qm_encoding *encoding);

#endif
