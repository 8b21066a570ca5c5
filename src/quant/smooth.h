/* In a transformer, a few channels of the tensors that enter matrix products are far larger than
 * the rest, and take all the codes. Where such a tensor is made in float, smoothing damps those
 * channels and takes that back in the products' weights. */
#ifndef QM_QUANT_SMOOTH_H
#define QM_QUANT_SMOOTH_H

#include "quant/calibrate.h"

/* A tensor whose last axis was rescaled has its name with this. */
#define QM_SMOOTHED_SUFFIX "_smoothed"

/* Runs the float model over some of the samples, then edits the dispatch's graph. */
qm_status qm_smooth(qm_dispatch *dispatch, const qm_calibration *calibration, qm_error *err);

#endif
