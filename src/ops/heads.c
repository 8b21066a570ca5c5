#include "ops/heads.h"

qm_status qm_heads_of(const qm_call *call, size_t input, const char *attribute, qm_heads *out)
{
    const qm_tensor *x = call->in[input];
    QM_TRY(qm_require_any_float(call, input));
    QM_TRY(qm_require_rank_between(call, input, 3, 4));
    if (x->shape.rank == 4) {
        *out = (qm_heads){qm_dim(x, 0), qm_dim(x, 1), qm_dim(x, 2), qm_dim(x, 3), false, x->data};
        return QM_OK;
    }
    const int64_t heads = qm_attr_int(call->node, attribute, 0), width = x->shape.dims[2];
    QM_REQUIRE(call, heads >= 1 && heads <= width && width % heads == 0,
               "%s is %" PRId64 ", which does not divide input %zu of shape %s", attribute, heads,
               input, QM_SHAPE_OF(x));
    *out = (qm_heads){qm_dim(x, 0), (size_t)heads, qm_dim(x, 1), (size_t)(width / heads),
                      true,         x->data};
    return QM_OK;
}

qm_shape qm_heads_shape(const qm_heads *h)
{
    return h->packed ? QM_DIMS(h->batch, h->length, h->heads * h->size)
                     : QM_DIMS(h->batch, h->heads, h->length, h->size);
}

qm_status qm_attention_of(const qm_call *call, qm_attention *out)
{
    const qm_heads *q = &out->q, *k = &out->k, *v = &out->v;
    QM_TRY(qm_require_first_output(call));
    QM_TRY(qm_heads_of(call, 0, "q_num_heads", &out->q));
    QM_TRY(qm_heads_of(call, 1, "kv_num_heads", &out->k));
    QM_TRY(qm_heads_of(call, 2, "kv_num_heads", &out->v));
    QM_REQUIRE(call,
               q->batch == k->batch && k->batch == v->batch && k->heads == v->heads &&
                   k->heads > 0 && q->heads % k->heads == 0 && q->size == k->size &&
                   k->length == v->length,
               "queries %s, keys %s and values %s do not fit together", QM_SHAPE_OF(call->in[0]),
               QM_SHAPE_OF(call->in[1]), QM_SHAPE_OF(call->in[2]));
    out->sharing = q->heads / k->heads;
    out->y = (qm_heads){q->batch, q->heads, q->length, v->size, q->packed, call->out[0].data};
    const qm_shape unpacked = QM_DIMS(q->batch, q->heads, q->length, v->size);
    return qm_shape_check(&unpacked, call->err);
}
