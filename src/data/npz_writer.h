/* Writing a .npz file of arrays that are made of spooled tensors. */
#ifndef QM_DATA_NPZ_WRITER_H
#define QM_DATA_NPZ_WRITER_H

#include "base/file.h"
#include "data/spool.h"

/* Its elements are those of the spool's tensors `first`, `first + step` and so on, until full. */
typedef struct {
    const char *key;
    qm_dtype dtype;
    qm_shape shape;
    size_t first, step;
    bool drops_padding; /* each tensor gives its rows less the padding */
} qm_npz_array;

/* Fills an empty draft. The same arrays give the same bytes. Errors give only the cause. */
qm_status qm_npz_write(qm_draft *draft, const qm_spool *spool, const qm_npz_array *arrays,
                       size_t count, qm_error *err);

#endif
