/* Giving tensors and nodes names that a file format can hold. */
#ifndef QM_EXPORT_NAMES_H
#define QM_EXPORT_NAMES_H

#include "graph/module.h"

/* A zeroed rule takes any UTF-8. */
typedef struct {
    bool words;            /* only printable ASCII without spaces, and at most 200 bytes of it */
    const char *forbidden; /* further characters; may be NULL */
    const char *reserved;  /* text that no node's name may contain; may be NULL */
} qm_name_rule;

/* These are edits in the sense of graph/edit.h. */

/* `name` itself if the rule allows it, and else one like it. */
const char *qm_fitting_name(qm_module *module, const char *name, const qm_name_rule *rule);
/* Gives the value `name`, which it may take from a value that is no longer in the graph. */
void qm_set_name(qm_value *value, const char *name);
void qm_fit_tensor_names(qm_graph *graph, const qm_name_rule *rule);
/* Also makes them present and distinct. */
void qm_fit_node_names(qm_graph *graph, const qm_name_rule *rule);

#endif
