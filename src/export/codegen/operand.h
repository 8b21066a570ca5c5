/* Where the elements of a tensor are, and getting them into the order that a kernel wants.
 *
 * An operator that only moves elements makes no statement: it changes the map of where they are. So
 * a chain of those costs one copy when a kernel needs the result, and none if that is in order. */
#ifndef QM_EXPORT_CODEGEN_OPERAND_H
#define QM_EXPORT_CODEGEN_OPERAND_H

#include "export/codegen/program.h"

typedef struct qm_operand {
    qm_tensor tensor;   /* with data if it is a constant */
    qm_pointer pointer; /* unless it is one */
    /* For each element, in the graph's order: 1 + its index from there, or 0 for padding. */
    const int32_t *places;
    const void *padding; /* one element */
    bool channels_last;  /* how it is stored, if it has no places */
} qm_operand;

qm_operand *qm_operand_of(qm_program *p, const qm_value *value);

static inline qm_operand *qm_input_operand(qm_program *p, size_t index)
{
    return qm_operand_of(p, qm_node_input(p->node, index));
}

static inline qm_operand *qm_output_operand(qm_program *p)
{
    return qm_operand_of(p, p->node->outputs[0]);
}

/* Room for a result that has the type and shape of `like`. */
qm_operand qm_new_operand(qm_program *p, const qm_tensor *like, bool channels_last);
/* The same for the output of the node. */
qm_pointer qm_new_output(qm_program *p, bool channels_last);

/* The places of any operand. NULL if there is no memory. */
const int32_t *qm_places_of(qm_program *p, const qm_operand *operand);
/* As broadcasting repeats it to `shape`. */
qm_operand qm_expand(qm_program *p, const qm_operand *operand, const qm_shape *shape);

/* Where an axis of the graph's stands in that layout. */
static inline int qm_stored_axis(const qm_shape *shape, int axis, bool channels_last)
{
    return !channels_last || axis == 0 ? axis : axis == 1 ? shape->rank - 1 : axis - 1;
}

/* Whether that layout is the cheaper one to fetch. */
bool qm_prefers_channels_last(qm_program *p, const qm_operand *operand);
/* The elements one after another, in the layout. It adds a statement or an array if it must. */
qm_pointer qm_fetch(qm_program *p, qm_operand *operand, bool channels_last);

static inline qm_pointer qm_with_lead(qm_pointer read, ptrdiff_t lead)
{
    return (qm_pointer){read.buffer, read.start, true, lead};
}

#endif
