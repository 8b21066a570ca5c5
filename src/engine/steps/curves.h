/* The float functions of kernels/curves.h, for the steps that fuse them. */
#ifndef QM_ENGINE_STEPS_CURVES_H
#define QM_ENGINE_STEPS_CURVES_H

#include "engine/steps/steps.h"
#include "kernels/curves.h"

/* NULL unless the call is a Gelu that has one. */
qm_curve_fn *qm_gelu_kernel(const qm_plan *plan, const qm_call *call);

#endif
