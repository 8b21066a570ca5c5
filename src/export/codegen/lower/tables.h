/* Between two conversions, a function of one tensor and of constants by channel, such as a PRelu or
 * a batch norm, is a table for each channel. That takes 256 bytes a channel, and no floats. */
#ifndef QM_EXPORT_CODEGEN_LOWER_TABLES_H
#define QM_EXPORT_CODEGEN_LOWER_TABLES_H

#include "engine/channel_tables.h"
#include "export/codegen/lower/lower.h"

/* For p->node. */
qm_status qm_emit_tables(qm_program *p, qm_channel_function function);

#endif
