#include <math.h>

#include "kernels/harness.h"

static void draw_fixed_scales(trial *t, size_t count, float magnitude, qm_requant *r)
{
    const int32_t shift = QM_MAX(31 + ilogbf(magnitude) - 8, 1);
    const bool twice = draw_rarely(t, 2);
    r->multiplier = draw_ints(t, count, t->extreme ? 0 : 1 << 30, INT32_MAX);
    if (t->extreme) {
        r->shift = draw_ints(t, count, 1, 62);
        r->second_shift = draw_ints(t, count, 0, 31);
    } else {
        r->shift = draw_ints(t, count, twice ? 31 : shift, twice ? 31 : shift + 2);
        r->second_shift = draw_ints(t, count, twice ? QM_MAX(shift - 31, 0) : 0,
                                    twice ? QM_MAX(shift - 29, 0) : 0);
    }
}

qm_requant draw_requant(trial *t, size_t channels, float magnitude, bool may_give_floats)
{
    const size_t count = channels + QM_CHANNEL_PADDING;
    qm_requant r = {.kind = QM_REQUANT_FLOAT, .max = UINT8_MAX};
    r.zero_point = (int32_t)draw_size(t, 0, UINT8_MAX, 128);
    if (draw_rarely(t, 2)) {
        r.min = (int32_t)draw_size(t, 0, 100, 0);
        r.max = (int32_t)draw_size(t, 100, UINT8_MAX, 0);
    }
    float *scale =
        draw_floats(t, count, 32 / magnitude, draw_rarely(t, 10) ? 1e9F : 256 / magnitude);
    /* A power of two makes ties. */
    for (size_t c = 0; c < count; c++)
        scale[c] = draw_rarely(t, 2) ? ldexpf(1, ilogbf(scale[c])) : scale[c];
    r.scale = scale;
    if (draw_rarely(t, 3)) {
        r.kind = QM_REQUANT_FIXED;
        draw_fixed_scales(t, count, magnitude, &r);
    } else if (may_give_floats && draw_rarely(t, 3)) {
        r.kind = QM_REQUANT_NONE;
    }
    return r;
}

qm_bounds draw_bounds(trial *t)
{
    const float min = draw_rarely(t, 2) ? 0 : -INFINITY;
    return (qm_bounds){min, draw_rarely(t, 3) ? 0.5F : INFINITY};
}
