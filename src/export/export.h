/* From a QDQ model to the files that a device's toolchain reads. */
#ifndef QM_EXPORT_EXPORT_H
#define QM_EXPORT_EXPORT_H

#include "graph/module.h"

/* The report's contents go into `arena`. */
qm_status qm_export_module(qm_module *source, const char *path, const qm_export_options *options,
                           qm_export_report *report, qm_arena *arena, qm_error *err);

#endif
