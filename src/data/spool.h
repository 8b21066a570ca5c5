/* A list of tensors that is kept on the disk, so that its length costs no memory. */
#ifndef QM_DATA_SPOOL_H
#define QM_DATA_SPOOL_H

#include <stdio.h>

#include "base/tensor.h"

typedef struct {
    qm_shape shape;
    size_t padding; /* the caller's note on the tensor */
    uint64_t offset;
} qm_spool_entry;

/* Its files have no name, so nothing is left of them however the process ends. */
typedef struct {
    FILE *entries, *elements;
    uint64_t size; /* of `elements` */
} qm_spool;

/* Uses the folder of `path`: the temporary folder is often memory, or small. */
qm_status qm_spool_open(qm_spool *spool, const char *path, qm_error *err);
/* Always called last. Accepts a zeroed spool. */
void qm_spool_close(qm_spool *spool);

/* These give the cause of an error; the caller knows the place. */
qm_status qm_spool_append(qm_spool *spool, const qm_tensor *tensor, size_t padding, qm_error *err);
qm_status qm_spool_find(const qm_spool *spool, size_t index, qm_spool_entry *out, qm_error *err);
qm_status qm_spool_read(const qm_spool *spool, uint64_t offset, void *buffer, size_t size,
                        qm_error *err);

#endif
