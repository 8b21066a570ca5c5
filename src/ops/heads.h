/* A tensor of attention heads: [batch, heads, length, size], or packed as
 * [batch, length, heads * size] with the count of heads in an attribute. */
#ifndef QM_OPS_HEADS_H
#define QM_OPS_HEADS_H

#include "ops/floats.h"

typedef struct {
    size_t batch, heads, length, size;
    bool packed;
    float *data;
} qm_heads;

qm_status qm_heads_of(const qm_call *call, size_t input, const char *attribute, qm_heads *out);
qm_shape qm_heads_shape(const qm_heads *heads);

/* Queries, keys and values that fit together, as inputs 0 to 2. Several heads of the queries may
 * share one of the others. `y` describes output 0. */
typedef struct {
    qm_heads q, k, v, y;
    size_t sharing;
} qm_attention;

qm_status qm_attention_of(const qm_call *call, qm_attention *out);

static inline float *qm_head_row(const qm_heads *h, size_t batch, size_t head, size_t at)
{
    const size_t row = h->packed ? (batch * h->length + at) * h->heads + head
                                 : (batch * h->heads + head) * h->length + at;
    return h->data + row * h->size;
}

#endif
