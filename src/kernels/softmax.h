/* Softmax from codes to codes, in integers alone. */
#ifndef QM_KERNELS_SOFTMAX_H
#define QM_KERNELS_SOFTMAX_H

#include "kernels/requant.h"

/* A tensor seen as [outer][size][inner]. A lane is the `size` elements along the middle axis. */
typedef struct {
    size_t outer, size, inner;
} qm_lanes;

static inline size_t qm_lane_start(qm_lanes lanes, size_t lane)
{
    return lane / lanes.inner * lanes.size * lanes.inner + lane % lanes.inner;
}

/* The fraction bits of the powers and shares of qm_softmax_u8(). */
enum { QM_SHARE_BITS = 30 };

/* 2^(2 * QM_SHARE_BITS) / sum, rounded down. It is long division, because 32-bit processors would
 * call a library. The sum is at least 2^QM_SHARE_BITS. */
static inline uint32_t qm_reciprocal(uint64_t sum)
{
    uint64_t rest = (uint64_t)1 << QM_SHARE_BITS;
    uint32_t quotient = 0;
    for (int bit = 0; bit <= QM_SHARE_BITS; bit++, rest *= 2) {
        quotient = 2 * quotient + (rest >= sum);
        rest -= rest >= sum ? sum : 0;
    }
    return quotient;
}

/* powers[d] is exp(-d * scale), for a code that is d below the largest of its lane. Each one's
 * share of their sum is requantized by channel 0 of `requant`. `y` may be `x`. */
static inline void qm_softmax_u8(qm_lanes lanes, const uint8_t *x, uint8_t *y,
                                 const int32_t powers[256], const qm_requant *requant)
{
    for (size_t lane = 0; lane < lanes.outer * lanes.inner; lane++) {
        const size_t first = qm_lane_start(lanes, lane), end = first + lanes.size * lanes.inner;
        uint8_t most = 0;
        uint64_t sum = 0;
        for (size_t i = first; i < end; i += lanes.inner)
            most = x[i] > most ? x[i] : most;
        for (size_t i = first; i < end; i += lanes.inner)
            sum += (uint32_t)powers[most - x[i]];
        const uint64_t factor = qm_reciprocal(sum);
        for (size_t i = first; i < end; i += lanes.inner) {
            const uint64_t share = (uint32_t)powers[most - x[i]] * factor >> QM_SHARE_BITS;
            y[i] = (uint8_t)qm_requantize((int32_t)share, requant, 0);
        }
    }
}

#endif
