#include "quant/balance.h"

#include <math.h>
#include <stdlib.h>

/* Of two weights that could make an unsafe pair, the larger stays nearest; see pairs.h. */
static bool may_take(int32_t code, const qm_format *format)
{
    return code >= format->min && code <= format->max &&
           !(format->safe_pairs && abs(code) > INT8_MAX / 2);
}

void qm_balance_kernel(const float *exact, size_t taps, qm_affine map, const qm_format *format,
                       float *rounded)
{
    float excess = 0;
    for (size_t tap = 0; tap < taps; tap++)
        excess += rounded[tap] - exact[tap];
    const int32_t step = excess > 0 ? -1 : 1;
    for (int32_t moves = qm_round_even(fabsf(excess) / map.scale); moves > 0; moves--) {
        size_t best = taps;
        float farthest = 0;
        for (size_t tap = 0; tap < taps; tap++) {
            const float distance = (exact[tap] - rounded[tap]) * (float)step;
            if (distance > farthest &&
                may_take(qm_encode(rounded[tap], map, format) + step, format)) {
                farthest = distance;
                best = tap;
            }
        }
        if (best == taps)
            return;
        rounded[best] = qm_decode(qm_encode(rounded[best], map, format) + step, map);
    }
}
