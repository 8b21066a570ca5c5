/* Pooling, in float and on codes. */
#include <math.h>

#include "ops/codes.h"
#include "ops/families.h"
#include "ops/floats.h"
#include "ops/window.h"

enum { OUTPUT_SCALE_AT = 3 };

static qm_status pool_shape(const qm_call *call)
{
    qm_window window;
    QM_REQUIRE(call, strstr(call->node->op, "Global") || qm_attr_find(call->node, "kernel_shape"),
               "it has no kernel_shape");
    QM_TRY(qm_require_first_output(call));
    QM_TRY(qm_window_of(call, NULL, &window));
    for (size_t i = 0; i < call->node->output_count; i++)
        call->out[i].shape = qm_window_output_shape(&window, window.channels);
    return QM_OK;
}

static qm_status float_pool_shape(const qm_call *call)
{
    QM_TRY(qm_require_floats(call, 1));
    return pool_shape(call);
}

static qm_status integer_pool_shape(const qm_call *call)
{
    if (qm_attr_int(call->node, "channels_last", 0))
        return QM_UNSUPPORTED(call, "channels_last is not supported");
    QM_TRY(qm_require_codes(call, 0, 1));
    QM_TRY(qm_require_output_codes(call, OUTPUT_SCALE_AT));
    return pool_shape(call);
}

/* One output position of every plane. */
typedef struct {
    const qm_call *call;
    qm_window window;
    size_t at, planes;
    const int64_t *places;
} position;

static qm_status for_each_position(const qm_call *call, qm_status (*pool)(const position *))
{
    position p = {.call = call};
    QM_TRY(qm_window_of(call, NULL, &p.window));
    int64_t *places = QM_NEW(call->scratch, int64_t, p.window.taps);
    if (!places)
        return QM_NOMEM(call->err);
    p.places = places;
    p.planes = p.window.batch * p.window.channels;
    for (; p.at < p.window.out_size; p.at++) {
        qm_window_taps(&p.window, p.at, places);
        QM_TRY(pool(&p));
    }
    return QM_OK;
}

static double tap_value(const position *p, size_t plane, size_t tap)
{
    return qm_tensor_double(p->call->in[0], plane * p->window.in_size + (size_t)p->places[tap]);
}

static void store(const position *p, size_t output, size_t plane, double value)
{
    const qm_tensor *y = &p->call->out[output];
    qm_store_double(y->dtype, y->data, plane * p->window.out_size + p->at, value);
}

static int64_t column_major(const qm_window *window, int64_t place)
{
    int64_t reversed = 0;
    for (int a = QM_WIDTH; a >= 0; place /= window->axes[a--].in)
        reversed = reversed * window->axes[a].in + place % window->axes[a].in;
    return reversed;
}

static qm_status max_at(const position *p)
{
    const qm_call *call = p->call;
    const bool indices = call->node->output_count > 1 && call->node->outputs[1];
    const bool by_column = qm_attr_int(call->node, "storage_order", 0) != 0;
    const qm_dtype dtype = call->in[0]->dtype;
    const double lowest = qm_dtype_is_float(dtype) ? -INFINITY : (double)qm_dtype_min(dtype);
    for (size_t plane = 0; plane < p->planes; plane++) {
        double best = lowest;
        int64_t place = -1;
        for (size_t tap = 0; tap < p->window.taps; tap++) {
            if (p->places[tap] >= 0 && (place < 0 || tap_value(p, plane, tap) > best)) {
                best = tap_value(p, plane, tap);
                place = p->places[tap];
            }
        }
        store(p, 0, plane, best);
        if (by_column && place >= 0)
            place = column_major(&p->window, place);
        if (indices)
            store(p, 1, plane, (double)((int64_t)(plane * p->window.in_size) + place));
    }
    return QM_OK;
}

static size_t divisor(const position *p)
{
    const int64_t least = qm_attr_int(p->call->node, "count_include_pad", 0) ? QM_TAP_PADDING : 0;
    size_t count = 0;
    for (size_t tap = 0; tap < p->window.taps; tap++)
        count += p->places[tap] >= least;
    return QM_MAX(count, 1);
}

static double sum_taps(const position *p, size_t plane, double zero)
{
    double sum = 0;
    for (size_t tap = 0; tap < p->window.taps; tap++)
        sum += p->places[tap] < 0 ? 0 : tap_value(p, plane, tap) - zero;
    return sum;
}

static qm_status average_at(const position *p)
{
    const double count = (double)divisor(p);
    for (size_t plane = 0; plane < p->planes; plane++)
        store(p, 0, plane, sum_taps(p, plane, 0) / count);
    return QM_OK;
}

static qm_status norm_at(const position *p)
{
    const double power = (double)qm_attr_int(p->call->node, "p", 2);
    QM_REQUIRE(p->call, power >= 1, "p must be at least 1");
    for (size_t plane = 0; plane < p->planes; plane++) {
        double sum = 0;
        for (size_t tap = 0; tap < p->window.taps; tap++)
            sum += p->places[tap] < 0 ? 0 : pow(fabs(tap_value(p, plane, tap)), power);
        store(p, 0, plane, pow(sum, 1 / power));
    }
    return QM_OK;
}

static qm_status integer_average_at(const position *p)
{
    const int32_t zero_point = qm_call_affine(p->call, 1, 0).zero_point;
    qm_arena arena = {0};
    qm_requant requant;
    const qm_status status = qm_average_requant(p->call, divisor(p), &arena, &requant);
    for (size_t plane = 0; status == QM_OK && plane < p->planes; plane++)
        qm_store_sum(p->call, plane * p->window.out_size + p->at, sum_taps(p, plane, zero_point),
                     &requant, 0);
    qm_arena_free(&arena);
    return status;
}

qm_status qm_average_requant(const qm_call *call, size_t count, qm_arena *arena, qm_requant *out)
{
    const float share = 1 / (float)count;
    const qm_ratio ratio = {qm_call_affine(call, 1, 0).scale, .weight = &share, .weight_count = 1};
    return qm_call_requant(call, ratio, OUTPUT_SCALE_AT, 1, arena, out);
}

static qm_status max_pool(const qm_call *call)
{
    return for_each_position(call, max_at);
}

static qm_status average_pool(const qm_call *call)
{
    return for_each_position(call, average_at);
}

static qm_status lp_pool(const qm_call *call)
{
    return for_each_position(call, norm_at);
}

static qm_status integer_average_pool(const qm_call *call)
{
    return for_each_position(call, integer_average_at);
}

static qm_dtype max_pool_type(const qm_node *node, size_t output)
{
    return output == 0 ? qm_node_input(node, 0)->tensor.dtype : QM_INT64;
}

const qm_op qm_pool_ops[] = {
    QM_OP(MaxPool, 1, 1, pool_shape, max_pool, QM_FLOW_SELECTS, .optional_outputs = 1,
          .type = max_pool_type, .rank = qm_rank_of_input),
    QM_OP(GlobalMaxPool, 1, 1, pool_shape, max_pool, QM_FLOW_SELECTS, .rank = qm_rank_of_input),
    QM_OP(AveragePool, 1, 1, float_pool_shape, average_pool, .rank = qm_rank_of_input),
    QM_OP(GlobalAveragePool, 1, 1, float_pool_shape, average_pool, .rank = qm_rank_of_input),
    QM_OP(LpPool, 1, 1, float_pool_shape, lp_pool, .rank = qm_rank_of_input),
    QM_OP(GlobalLpPool, 1, 1, float_pool_shape, lp_pool, .rank = qm_rank_of_input),
    QM_OP_IN("com.microsoft", QLinearAveragePool, 2, 5, integer_pool_shape, integer_average_pool,
             .rank = qm_rank_of_input),
    QM_OP_IN("com.microsoft", QLinearGlobalAveragePool, 2, 5, integer_pool_shape,
             integer_average_pool, .rank = qm_rank_of_input),
    {0},
};
