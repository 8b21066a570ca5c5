#ifndef QM_EXPORT_CLAMPS_H
#define QM_EXPORT_CLAMPS_H

#include "export/float_model.h"

/* Quantizers drop a Relu or a Relu6 where saturation does the same. This puts it back, so that the
 * float graph is right by itself too. A clamp after a quantized node gets the same codes on both
 * sides, so that converters can fuse it or not. It is an edit in the sense of graph/edit.h. */
void qm_settle_clamps(qm_float_model *model);

#endif
