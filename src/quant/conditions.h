/* What a pattern's `when` asks of the nodes that it matched. */
#ifndef QM_QUANT_CONDITIONS_H
#define QM_QUANT_CONDITIONS_H

#include "quant/dispatch.h"

/* Why the unit does not meet its offer's condition, or NULL. */
const char *qm_unmet_condition(const qm_unit *unit);

#endif
