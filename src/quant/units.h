/* Making a unit of some nodes. */
#ifndef QM_QUANT_UNITS_H
#define QM_QUANT_UNITS_H

#include "quant/dispatch.h"

/* The nodes that the offer's pattern takes if it ends in `last`, from there to the first. Their
 * count is 0 if there is no match, or if something outside reads an inner result. */
size_t qm_match_group(const qm_offer *offer, qm_node *last, qm_node *nodes[QM_MAX_TERMS]);

/* A unit that is not decided yet. It borrows `nodes`, of which the first is the last to run. */
qm_unit qm_unit_draft(const qm_offer *offer, qm_node **nodes, size_t count,
                      const qm_setting *setting);
/* Why the draft cannot be a unit, or NULL. */
const char *qm_unit_check(const qm_unit *unit);
/* The same, whatever condition its pattern has. */
const char *qm_unit_check_tensors(const qm_unit *unit);
/* Decides the nodes of a draft that passed the check. */
qm_status qm_unit_keep(qm_dispatch *dispatch, const qm_unit *draft, qm_error *err);

/* Whether the config is for the static mode, and has weights just if the unit has. */
bool qm_config_suits(const qm_config *config, const qm_unit *unit);
/* The operand whose codes the unit's weights multiply, perhaps after they are moved. NULL if the
 * unit computes that input itself. */
qm_use *qm_layer_input(const qm_unit *unit);

bool qm_unit_contains(const qm_unit *unit, const qm_node *node);
/* Whether an operand of one of its nodes is among its `inputs`. */
bool qm_takes_input_format(const qm_unit *unit, const qm_use *use);

#endif
