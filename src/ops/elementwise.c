#include "ops/elementwise.h"

static qm_status refuse_type(const qm_call *call)
{
    return QM_UNSUPPORTED(call, "type %s is not supported", qm_dtype_name(call->in[0]->dtype));
}

qm_status qm_unary_shape(const qm_call *call)
{
    const qm_unary *unary = call->node->definition->detail;
    if (!unary->real && qm_dtype_is_float(call->in[0]->dtype))
        return refuse_type(call);
    return qm_shape_of_input(call);
}

void qm_unary_apply(const qm_call *call, const qm_unary *unary, double alpha, double beta)
{
    const qm_tensor *x = call->in[0], *y = call->out;
    const size_t count = qm_tensor_count(x);
    if (x->dtype == QM_FLOAT32)
        unary->floats(y->data, x->data, count, (float)alpha, (float)beta);
    else if (unary->integer && !qm_dtype_is_float(x->dtype))
        for (size_t i = 0; i < count; i++)
            qm_store_int(y->dtype, y->data, i, unary->integer(qm_tensor_int(x, i)));
    else
        for (size_t i = 0; i < count; i++)
            qm_store_double(y->dtype, y->data, i, unary->real(qm_tensor_double(x, i), alpha, beta));
}

static float read_setting(const qm_node *node, qm_setting setting)
{
    return setting.name ? qm_attr_float(node, setting.name, setting.fallback) : setting.fallback;
}

qm_status qm_unary_run(const qm_call *call)
{
    const qm_node *node = call->node;
    const qm_unary *unary = node->definition->detail;
    /* `integer` would take the upper half of uint64 for negative. */
    if (unary->keeps_unsigned && call->in[0]->dtype == QM_UINT64)
        return qm_copy_input(call);
    qm_unary_apply(call, unary, read_setting(node, unary->alpha), read_setting(node, unary->beta));
    return QM_OK;
}

qm_status qm_broadcast_shape(const qm_call *call)
{
    qm_shape shape = {0};
    for (size_t i = 0; i < call->node->input_count; i++) {
        QM_REQUIRE(call, call->in[i], "input %zu is missing", i);
        QM_TRY(qm_broadcast(call, &shape, &call->in[i]->shape));
    }
    call->out[0].shape = shape;
    return QM_OK;
}

qm_status qm_binary_shape(const qm_call *call)
{
    const qm_binary *binary = call->node->definition->detail;
    const qm_dtype dtype = call->in[0]->dtype;
    if (qm_dtype_is_float(dtype) ? !binary->real : !binary->integer)
        return refuse_type(call);
    for (size_t i = 1; i < call->node->input_count; i++)
        QM_TRY(qm_require_type(call, i, dtype));
    return qm_broadcast_shape(call);
}

static void combine_reals(const qm_binary *binary, const qm_dtype *types, const qm_walk *row)
{
    for (size_t i = 0; i < row->length; i++) {
        const double a = qm_load_double(types[1], row->data[1], i * (size_t)row->step[1]);
        const double b = qm_load_double(types[2], row->data[2], i * (size_t)row->step[2]);
        qm_store_double(types[0], row->data[0], i, binary->real(a, b));
    }
}

static void combine_integers(const qm_binary *binary, const qm_dtype *types, const qm_walk *row)
{
    const bool natural = types[1] == QM_UINT64 && binary->natural;
    for (size_t i = 0; i < row->length; i++) {
        const int64_t a = qm_load_int(types[1], row->data[1], i * (size_t)row->step[1]);
        const int64_t b = qm_load_int(types[2], row->data[2], i * (size_t)row->step[2]);
        qm_store_int(types[0], row->data[0], i,
                     natural ? (int64_t)binary->natural((uint64_t)a, (uint64_t)b)
                             : binary->integer(a, b));
    }
}

/* `types` are those of the output and the two inputs. */
static void combine(const qm_binary *binary, const qm_dtype *types, const qm_walk *row)
{
    if (types[1] == QM_FLOAT32 && types[2] == QM_FLOAT32)
        binary->floats(row);
    else if (qm_dtype_is_float(types[1]) || qm_dtype_is_float(types[2]))
        combine_reals(binary, types, row);
    else
        combine_integers(binary, types, row);
}

void qm_binary_apply(const qm_binary *binary, const qm_tensor *out, const qm_tensor *a,
                     const qm_tensor *b)
{
    const qm_view views[] = {qm_view_of(out), qm_view_broadcast(a, &out->shape),
                             qm_view_broadcast(b, &out->shape)};
    const qm_dtype types[] = {out->dtype, a->dtype, b->dtype};
    for (qm_walk row = qm_walk_start(views, 3); row.length; qm_walk_next(&row))
        combine(binary, types, &row);
}

void qm_binary_accumulate(const qm_binary *binary, qm_dtype dtype, void *totals, void *terms,
                          size_t count)
{
    const qm_walk row = {count, {totals, totals, terms}, .step = {1, 1, 1}};
    combine(binary, (qm_dtype[]){dtype, dtype, dtype}, &row);
}

qm_status qm_binary_run(const qm_call *call)
{
    if (call->node->input_count == 1)
        return qm_copy_input(call);
    for (size_t i = 1; i < call->node->input_count; i++)
        qm_binary_apply(call->node->definition->detail, call->out, i == 1 ? call->in[0] : call->out,
                        call->in[i]);
    return QM_OK;
}
