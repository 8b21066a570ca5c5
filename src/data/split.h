/* Deciding, from shapes alone, how the arrays of one file become samples. */
#ifndef QM_DATA_SPLIT_H
#define QM_DATA_SPLIT_H

#include "data/data.h"

typedef struct {
    qm_join join;
    size_t samples;
    size_t items; /* in all samples, less padding */
    size_t rows;  /* in a full sample */
    bool pads;    /* a last piece that falls short is filled up to `rows` */
} qm_split;

/* An array without elements takes no bytes, and so could claim any number of samples or rows. */
qm_status qm_split_check_empty(const qm_port *port, const qm_shape *shape, qm_error *err);

/* `shapes` holds the shape of each port's array. */
qm_status qm_split_plan(const qm_port *ports, const qm_shape *shapes, size_t count, qm_split *out,
                        qm_error *err);

/* Makes each row a sample, if the plan is for a batch whose size the model leaves open. */
void qm_split_by_rows(const qm_port *ports, const qm_shape *shapes, size_t count, qm_split *split);

/* The shape of the part of an array that goes into a sample of `rows` rows. */
qm_shape qm_split_part(const qm_split *split, const qm_shape *shape, size_t rows);

/* The items in one sample: the first axis, if all but the scalars agree on it; otherwise 1. */
size_t qm_sample_rows(const qm_shape *shapes, size_t count);

#endif
