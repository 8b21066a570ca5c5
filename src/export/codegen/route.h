/* From the place of every element to the few nested loops that visit those places. */
#ifndef QM_EXPORT_CODEGEN_ROUTE_H
#define QM_EXPORT_CODEGEN_ROUTE_H

#include "export/codegen/program.h"

/* Defines a qm_route of kernels/layers/moves.h, and returns its name. `places` are those of an
 * operand, and not all padding. The route starts *skipped elements after the operand's pointer. */
const char *qm_add_route(qm_program *p, const qm_tensor *tensor, const int32_t *places,
                         const void *padding, size_t *skipped);

#endif
