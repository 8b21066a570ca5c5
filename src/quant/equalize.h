/* An activation has one scale for all its channels, so a weak channel gets few codes. Equalization
 * amplifies it in the weights of the layers that make it, and takes that back in the weights of the
 * layers that read it. The model's results stay the same, and it costs nothing at run time. */
#ifndef QM_QUANT_EQUALIZE_H
#define QM_QUANT_EQUALIZE_H

#include "quant/calibrate.h"

/* A tensor whose channels were rescaled is no longer what its name stood for, and gets this. */
#define QM_EQUALIZED_SUFFIX "_equalized"

/* Runs the float model over some of the samples, then edits the dispatch's graph. */
qm_status qm_equalize(qm_dispatch *dispatch, const qm_calibration *calibration, qm_error *err);

#endif
