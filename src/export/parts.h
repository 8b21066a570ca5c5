/* Cutting a model that spans several platforms into models of one platform each. */
#ifndef QM_EXPORT_PARTS_H
#define QM_EXPORT_PARTS_H

#include "graph/module.h"

typedef struct {
    qm_placement placement; /* zeroed for a model of another tool */
    qm_module *module;
} qm_export_part;

/* In running order. A tensor has the same name in the part that makes it and those that read it. */
typedef QM_VEC(qm_export_part) qm_part_list;

/* It may bind the module. Free the list also after a failure. */
qm_status qm_cut_into_parts(qm_module *module, qm_part_list *parts, qm_error *err);
void qm_parts_free(qm_part_list *parts);

#endif
