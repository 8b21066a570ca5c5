/* Reading a .npy array a part at a time, in row-major order and this machine's byte order. */
#ifndef QM_DATA_NPY_H
#define QM_DATA_NPY_H

#include "data/npy_header.h"

typedef struct {
    qm_stream stream;
    qm_npy_header header;
    /* A sample of a Fortran-order array is scattered over the file, so such an array is held. */
    qm_tensor held;
    int64_t next[QM_MAX_RANK]; /* the coordinates of its next element */
} qm_npy;

/* Reads the header of a zeroed array whose stream has been opened. */
qm_status qm_npy_start(qm_npy *array, qm_error *err);
/* Reads the next `count` elements. A scalar may be read any number of times. */
qm_status qm_npy_read(qm_npy *array, void *elements, size_t count, qm_error *err);
/* Always called last. Leaves the array zeroed, and accepts it so. */
void qm_npy_close(qm_npy *array);

#endif
