/* A quantized model as freestanding C. */
#ifndef QM_EXPORT_CODEGEN_CODEGEN_H
#define QM_EXPORT_CODEGEN_CODEGEN_H

#include "graph/module.h"

/* `name` may be NULL. The report's strings and lists go into `arena`. */
qm_status qm_generate_module(qm_module *source, const char *path, const char *name,
                             qm_code_report *report, qm_arena *arena, qm_error *err);

#endif
