/* manifest.json, which joins the parts of an export. docs/export.md describes it. */
#ifndef QM_EXPORT_MANIFEST_H
#define QM_EXPORT_MANIFEST_H

#include "export/job.h"

/* These yield NULL if there is no memory. */
json_t *qm_manifest_part(const qm_export_job *job, const qm_part_report *part);
/* Takes the array of parts over. */
json_t *qm_manifest(const qm_graph *whole, json_t *parts);

#endif
