/* One pass of the float model over the samples. It holds one sample's tensors at a time. */
#ifndef QM_QUANT_CALIBRATE_H
#define QM_QUANT_CALIBRATE_H

#include "data/data.h"
#include "quant/sites.h"

typedef struct {
    qm_data *data; /* may be NULL, if the model brings all its scales */
    const qm_threads *threads;
    const qm_progress *progress;
    bool channel_means; /* of the layers' inputs */
} qm_calibration;

/* Fills in the statistics of the sites. */
qm_status qm_calibrate(qm_sites *sites, qm_dispatch *dispatch, const qm_calibration *calibration,
                       qm_error *err);

#endif
