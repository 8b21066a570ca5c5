/* Describing a window to the kernels of kernels/layers. */
#ifndef QM_EXPORT_CODEGEN_LOWER_SLIDE_H
#define QM_EXPORT_CODEGEN_LOWER_SLIDE_H

#include "export/codegen/lower/lower.h"
#include "kernels/layers/slide.h"
#include "ops/window.h"

/* Refuses a window of three dimensions. */
qm_status qm_slide_of(const qm_call *call, const qm_window *window, bool transposed, qm_slide *out);
/* The fields of its initializer, with `indent` before each line. */
const char *qm_spell_slide(qm_program *p, const qm_slide *slide, const char *indent);

/* Input 0 of the node, channels-last, with the lead at which the output never catches up with what
 * is still to be read. */
qm_pointer qm_fetch_images(qm_program *p, const qm_call *call, const qm_slide *slide);
/* That lead, for a slide over the call's first input. */
ptrdiff_t qm_slide_lead(const qm_call *call, const qm_slide *slide);

#endif
