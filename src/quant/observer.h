/* From a summary to the range that the codes should cover. */
#ifndef QM_QUANT_OBSERVER_H
#define QM_QUANT_OBSERVER_H

#include "quant/saturation.h"
#include "quant/summary.h"
#include "scheme/format.h"

/* Values beyond `limits`, which hold 0, either cannot occur or need no codes. Min-max keeps what it
 * saw. Squared errors are taken after the response. */
qm_affine qm_observe(const qm_summary *summary, qm_observer observer, const qm_format *format,
                     qm_bounds limits, qm_response response);

#endif
