/* Handing a match to a caller's builder, and doing what it says. */
#ifndef QM_QUANT_BUILDER_H
#define QM_QUANT_BUILDER_H

#include "graph/edit.h"
#include "quant/units.h"

struct qm_group {
    qm_dispatch *dispatch;
    const qm_unit *match;
    const qm_node_info **nodes; /* those of the match */
    qm_map shown;               /* the values whose names the builder has seen */
    qm_arena arena;
    qm_node *last;     /* of the unit, once the builder has accepted */
    qm_status failure; /* kept here, since a builder may overlook it */
    qm_error message;
};

/* If the builder accepts, the nodes are decided, and *last is the last of the unit. */
qm_status qm_run_builder(qm_dispatch *dispatch, const qm_unit *match, qm_node **last,
                         qm_error *err);
qm_status qm_group_take(qm_group *group, const qm_group_plan *plan, qm_error *err);

/* Copies for the builder to read, in the group's arena. NULL if there is no memory. */
const qm_node_info *qm_show_node(qm_group *group, const qm_node *node);
const qm_value_info *qm_show_value(qm_group *group, const qm_value *value);

/* Checks the plan's nodes, and puts them in the place of the match. `nodes` receives them, from the
 * last to the first. After a failure the graph is of no use. */
qm_status qm_replace_match(const qm_unit *match, const qm_group_plan *plan, qm_node **nodes,
                           qm_error *err);

#endif
