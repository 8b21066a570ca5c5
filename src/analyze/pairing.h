/* Finding, for each quantized tensor, the float model's tensor that it stands for. */
#ifndef QM_ANALYZE_PAIRING_H
#define QM_ANALYZE_PAIRING_H

#include "graph/module.h"
#include "kernels/kernels.h"
#include "quant/saturation.h"
#include "scheme/format.h"

/* Along which axis each channel of the quantized tensor has a factor of its own. */
typedef enum { QM_AS_IT_WAS, QM_ALONG_AXIS_1, QM_ALONG_LAST_AXIS } qm_rescaling;

typedef struct {
    const qm_value *original, *codes;
    qm_affine affine;
    qm_format format;
    qm_rescaling rescaled;
    qm_bounds coded;   /* what the first and the last code stand for */
    qm_bounds counted; /* what is clipped beyond these is no error, since no reader would notice */
    qm_response response; /* of its readers, after which the error is measured */
} qm_counterparts;

/* `encoder` is a node of the quantized model as it was read; the two modules are prepared for the
 * engines. `codes` is NULL unless it makes codes, with one scale, of a tensor that both have. */
qm_status qm_find_counterparts(const qm_node *encoder, const qm_module *original,
                               const qm_module *quantized, qm_counterparts *out, qm_error *err);

/* The node whose work the value is, past a clamp and a bias. NULL for an input. */
const qm_node *qm_maker_of(const qm_value *value);

#endif
