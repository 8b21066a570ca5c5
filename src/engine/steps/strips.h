/* The integer depthwise convolution of kernels/strips.h, as a step. */
#ifndef QM_ENGINE_STEPS_STRIPS_H
#define QM_ENGINE_STEPS_STRIPS_H

#include "engine/steps/weights.h"
#include "ops/window.h"

/* The filters have the window's taps, once or several times over. */
qm_status qm_add_strips_step(qm_plan *plan, const qm_group *group, const qm_window *window,
                             const qm_weights *weights);

#endif
