/* Attention over a long sequence spreads each row's weight thinly, and with one scale for all rows
 * most of it rounds to zero. So each row is divided by its own peak before it is quantized, and the
 * product with the values is multiplied by that. It costs two passes over the weights at run time.
 */
#ifndef QM_QUANT_ATTENTION_H
#define QM_QUANT_ATTENTION_H

#include "quant/calibrate.h"

/* Runs the float model over a few samples, and edits the products that would lose much weight. */
qm_status qm_scale_attention_rows(qm_dispatch *dispatch, const qm_calibration *calibration,
                                  qm_error *err);

#endif
