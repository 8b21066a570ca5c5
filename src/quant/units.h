/* Making a unit of some nodes. */
#ifndef QM_QUANT_UNITS_H
#define QM_QUANT_UNITS_H

#include "quant/dispatch.h"

/* A unit that is not decided yet. It borrows `nodes`, of which the first is the last to run. */
qm_unit qm_unit_draft(const qm_offer *offer, qm_node **nodes, size_t count,
                      const qm_setting *setting);
/* Why the draft cannot be a unit, or NULL. */
const char *qm_unit_check(const qm_unit *unit);
/* Decides the nodes of a draft that passed the check. */
qm_status qm_unit_keep(qm_dispatch *dispatch, const qm_unit *draft, qm_error *err);

bool qm_unit_contains(const qm_unit *unit, const qm_node *node);
/* Whether an operand of one of its nodes is among its `inputs`. */
bool qm_takes_input_format(const qm_unit *unit, const qm_use *use);

#endif
