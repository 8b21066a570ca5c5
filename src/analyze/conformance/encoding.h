/* How a quantized model holds a tensor, read from the conversions around it. */
#ifndef QM_ANALYZE_CONFORMANCE_ENCODING_H
#define QM_ANALYZE_CONFORMANCE_ENCODING_H

#include "ops/layer.h"

typedef struct {
    qm_dtype dtype;         /* QM_FLOAT32 if it is not converted */
    const qm_tensor *codes; /* if they are stored */
    /* NULL for 16-bit floats, and where they are computed at run time. So may be the second alone.
     */
    const qm_tensor *scales, *zero_points;
    int axis;
    int64_t block;
    double lowest, highest; /* of the codes that can occur */
    bool at_port;           /* the caller has the codes, and may have them with either sign */
} qm_encoding;

/* As the node that reads the value gets it. */
qm_encoding qm_encoding_before(const qm_value *value);
/* As it is passed on by the node that makes it. */
qm_encoding qm_encoding_after(const qm_value *value);

/* Whether the node is part of a conversion, and no operator of the model. */
bool qm_only_converts(const qm_node *node);

static inline size_t qm_scale_count(const qm_encoding *encoding)
{
    return encoding->scales ? qm_tensor_count(encoding->scales) : 0;
}

static inline qm_affine qm_map_at(const qm_encoding *encoding, size_t index)
{
    const qm_tensor *scales = encoding->scales, *zeros = encoding->zero_points;
    return (qm_affine){(float)qm_tensor_double(scales, index % qm_tensor_count(scales)),
                       zeros && qm_tensor_count(zeros)
                           ? (int32_t)qm_tensor_int(zeros, index % qm_tensor_count(zeros))
                           : 0};
}

#endif
