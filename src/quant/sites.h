/* The places where activations are quantized, and their parameters. */
#ifndef QM_QUANT_SITES_H
#define QM_QUANT_SITES_H

#include "quant/channels.h"
#include "quant/dispatch.h"
#include "quant/summary.h"

/* One tensor in one format, which keeps the rules of all that make or read it there. */
typedef struct qm_site {
    qm_value *value;
    qm_format format;
    qm_observer observer;
    const qm_placement *placement; /* of the unit that converts it */
    qm_affine affine;
    const float *shares; /* of each channel in that scale; NULL if they all have it */
    size_t channels;
    qm_affine forced; /* the fixed map that it gets from a node before it, unless the scale is 0 */
    bool produced;    /* it is the output of a unit, so every reader gets it quantized */
    bool given;       /* the model quantizes it already, and `affine` is what it learned */
    bool watched;     /* its values add something to its range */
    /* Sites that share parameters have one leader, which has the list of the others. */
    struct qm_site *leader, *next_follower;
    size_t followers;
    struct qm_site *next;                   /* of the same value */
    qm_value *decoded, *scale, *zero_point; /* once they are in the graph */
} qm_site;

/* What calibration learns about one value. */
typedef struct {
    qm_summary summary;
    bool wants_peaks; /* it may get a scale for each channel */
    qm_channels peaks;
    qm_channels means; /* if a layer reads it, and its bias is to be corrected */
} qm_statistics;

typedef struct {
    qm_site **by_value;        /* lists, by value id */
    qm_statistics *statistics; /* by value id */
    bool *watched;             /* by value id */
    bool *unseen;              /* by value id: watched, but not in the statistics; may be NULL */
    size_t value_count;
    size_t items; /* of data, that the statistics are of */
} qm_sites;

/* Finds the sites of the dispatch's units. It may be called again after units were demoted, and
 * then keeps the statistics. Memory comes from the dispatch's arena. */
qm_status qm_sites_find(qm_sites *sites, qm_dispatch *dispatch, qm_error *err);
/* NULL if the value is not quantized in that format. */
qm_site *qm_site_of(const qm_sites *sites, const qm_value *value, const qm_format *format);

/* Leaves in float the units whose tensors no scale would suit, then gives each site its map. */
qm_status qm_sites_resolve(qm_sites *sites, qm_dispatch *dispatch, qm_error *err);

#endif
