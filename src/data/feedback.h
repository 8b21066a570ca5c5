/* Carrying a streaming model's states from one sample to the next. */
#ifndef QM_DATA_FEEDBACK_H
#define QM_DATA_FEEDBACK_H

#include "data/data.h"

/* One model's way through the samples. Start each pass with {.data = data}. */
typedef struct {
    const qm_data *data;
    /* One tensor per port; those of the states own their data. The inputs of the last run stay too,
     * since its outputs may point into them. */
    qm_tensor *next, *last;
} qm_feedback;

/* The sample's inputs, with the kept states in place of its zeros. They last until the next call.
 */
const qm_tensor *qm_feedback_inputs(qm_feedback *feedback, const qm_sample *sample);
/* Copies the states out of a run's outputs. */
qm_status qm_feedback_keep(qm_feedback *feedback, const qm_tensor *outputs, qm_error *err);
void qm_feedback_free(qm_feedback *feedback);

#endif
