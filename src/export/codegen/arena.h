/* Placing a program's tensors and scratch in its arena. */
#ifndef QM_EXPORT_CODEGEN_ARENA_H
#define QM_EXPORT_CODEGEN_ARENA_H

#include "export/codegen/program.h"

/* Of the arena and of every buffer: enough for a size_t on any processor. */
enum { QM_ARENA_ALIGNMENT = 8 };

/* Gives the statements their scratch and the buffers their offsets, and sets p->arena_bytes. */
qm_status qm_plan_arena(qm_program *p);

#endif
