/* A window that slides over channels-last images. Depthwise convolution and pooling both use it. */
#ifndef QM_ENGINE_STEPS_WINDOW_H
#define QM_ENGINE_STEPS_WINDOW_H

#include "engine/steps/steps.h"
#include "ops/window.h"

/* Makes output row `row` of an image. */
typedef void qm_sweep_fn(const void *state, const qm_kernels *kernels, const qm_sweep *sweep,
                         size_t row);

typedef struct {
    const char *kernel;
    qm_sweep_fn *apply;
    const void *state; /* for `apply`; it is copied into the plan */
    size_t state_size;
    float padding; /* a code if the input is made of codes */
    bool multiplies;
    bool twice; /* the sweep has all taps, and then all of them again */
} qm_window_spec;

/* The window has one or two dimensions. */
qm_status qm_add_window_step(qm_plan *plan, const qm_group *group, const qm_window *window,
                             const qm_window_spec *spec);

#endif
