/* The short lists of integers that operators take as settings: axes, shapes, bounds. */
#ifndef QM_OPS_LISTS_H
#define QM_OPS_LISTS_H

#include "ops/rules.h"

/* The longest is Pad's, with two numbers for each axis. */
typedef struct {
    int count;
    int64_t items[2 * QM_MAX_RANK];
} qm_list;

/* An input or attribute that is left out gives an empty list. */
qm_status qm_input_list(const qm_call *call, size_t input, qm_list *out);
qm_status qm_attr_list(const qm_call *call, const char *name, qm_list *out);
/* A list of dimensions, which have yet to be checked. */
qm_status qm_input_shape(const qm_call *call, size_t input, qm_shape *out);

/* Distinct axes from 0 up, in the order in which they were given. */
typedef struct {
    int count;
    int items[QM_MAX_RANK];
    bool has[QM_MAX_RANK];
} qm_axes;

qm_status qm_resolve_axes(const qm_call *call, const qm_list *list, int rank, qm_axes *out);
qm_axes qm_first_axes(int count);
/* The shape with those axes as 1, or without them. */
qm_shape qm_reduced_shape(const qm_shape *shape, const qm_axes *axes, bool keep);

/* The `axis` attribute, as an axis of input 0. */
qm_status qm_call_axis(const qm_call *call, int64_t fallback, int *out);

/* The axes that a reduction runs over. */
qm_status qm_reduction_axes(const qm_call *call, qm_axes *out);

/* The elements start, start + step, ... of one axis. */
typedef struct {
    int64_t start, count, step;
} qm_range;

/* What a Slice takes of each axis of its input. */
qm_status qm_slice_ranges(const qm_call *call, qm_range *ranges);

/* For rank rules: the length of the list at `input`, 0 if it is left out, or QM_UNKNOWN. */
int qm_list_length(const qm_node *node, size_t input);

#endif
