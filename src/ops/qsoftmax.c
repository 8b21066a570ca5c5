#include "ops/qsoftmax.h"

#include <math.h>

#include "ops/codes.h"
#include "ops/families.h"
#include "ops/floats.h"
#include "ops/lists.h"

enum { OUTPUT_SCALE_AT = 3 };

qm_status qm_softmax_lanes(const qm_call *call, qm_lanes *out)
{
    int axis;
    QM_TRY(qm_call_axis(call, -1, &axis));
    const qm_around view = qm_around_axis(call->in[0], axis);
    *out = (qm_lanes){view.outer, view.size, view.inner};
    return QM_OK;
}

qm_status qm_call_integer_softmax(const qm_call *call, qm_arena *arena, qm_integer_softmax *out)
{
    const double scale = qm_call_affine(call, 1, 0).scale;
    QM_REQUIRE(call, scale > 0 && isfinite(scale), "the scale %g is not usable", scale);
    for (size_t gap = 0; gap < QM_COUNT(out->powers); gap++)
        out->powers[gap] = (int32_t)lrint(ldexp(exp(-scale * (double)gap), QM_SHARE_BITS));
    const float unit = ldexpf(1, -QM_SHARE_BITS);
    const qm_ratio ratio = {1, .weight = &unit, .weight_count = 1};
    return qm_call_requant(call, ratio, OUTPUT_SCALE_AT, 1, arena, &out->requant);
}

static qm_status shape(const qm_call *call)
{
    qm_lanes lanes;
    QM_TRY(qm_require_type(call, 0, QM_UINT8));
    QM_TRY(qm_require_codes(call, 0, 1));
    QM_TRY(qm_require_output_codes(call, OUTPUT_SCALE_AT));
    QM_TRY(qm_softmax_lanes(call, &lanes));
    return qm_shape_of_input(call);
}

static qm_status run(const qm_call *call)
{
    qm_lanes lanes;
    qm_integer_softmax softmax;
    QM_TRY(qm_softmax_lanes(call, &lanes));
    QM_TRY(qm_call_integer_softmax(call, call->scratch, &softmax));
    qm_softmax_u8(lanes, call->in[0]->data, call->out[0].data, softmax.powers, &softmax.requant);
    return QM_OK;
}

const qm_op qm_qsoftmax_ops[] = {
    /* The engine makes these; no file holds them. */
    {"qmill.QSoftmax", 5, 5, shape, run, .rank = qm_rank_of_input},
    {0},
};
