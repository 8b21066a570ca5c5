/* Writing a model's outputs over a source of samples to a .npz file, keyed by output name. */
#ifndef QM_DATA_RESULTS_H
#define QM_DATA_RESULTS_H

#include "data/data.h"

typedef struct qm_results qm_results;

/* Fails at once if `path` cannot be written. Borrows `ports`, the model's outputs. */
qm_status qm_results_open(const char *path, const qm_port *ports, size_t port_count, qm_join join,
                          qm_results **out, qm_error *err);
/* Takes one sample's outputs, less its padding. They go to the disk, not to memory. */
qm_status qm_results_add(qm_results *results, const qm_sample *sample, const qm_tensor *outputs,
                         qm_error *err);
/* Puts the file in place. Until then, nothing at `path` has changed. */
qm_status qm_results_commit(qm_results *results, qm_error *err);
void qm_results_free(qm_results *results);

#endif
