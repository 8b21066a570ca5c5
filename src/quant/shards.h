/* The statistics of a shard of the samples, as a file. docs/format.md describes it. */
#ifndef QM_QUANT_SHARDS_H
#define QM_QUANT_SHARDS_H

#include "quant/sites.h"

/* What a shard's statistics are of. */
typedef struct {
    uint64_t model, settings, sites; /* digests */
    bool refines;                    /* they hold more than the extremes */
} qm_shard_subject;

/* Writes the statistics of the watched values, which `items` items of data gave. */
qm_status qm_shard_write(const char *path, qm_shard_subject subject, size_t items,
                         const qm_sites *sites, const qm_graph *graph, qm_error *err);

typedef struct {
    struct qm_shard *files; /* in an order of their own, so that sums do not depend on the user's */
    size_t count, items;
    bool same_settings; /* so what they lack, the release that wrote them did not ask for */
} qm_shards;

/* Refuses a file that is damaged, newer, or of another subject. Close it whatever the outcome. */
qm_status qm_shards_open(qm_shards *shards, const char *const *paths, size_t count,
                         qm_shard_subject subject, qm_error *err);
void qm_shards_close(qm_shards *shards);

/* Adds the shards to the prepared statistics, and clears `missing`, which goes by value id, for
 * each value of which they hold all that is wanted. With `make_do`, less is wanted where they hold
 * less. */
qm_status qm_shards_merge(const qm_shards *shards, bool make_do, qm_sites *sites,
                          qm_dispatch *dispatch, bool *missing, qm_error *err);

#endif
