/* The header of a .npy file: a signature, a version, a length and a Python dictionary, such as
 *     {'descr': '<f4', 'fortran_order': False, 'shape': (8, 3, 224, 224), } */
#ifndef QM_DATA_NPY_HEADER_H
#define QM_DATA_NPY_HEADER_H

#include "base/tensor.h"
#include "data/stream.h"

typedef struct {
    qm_dtype dtype;
    qm_shape shape; /* has passed qm_shape_check() */
    bool opaque;    /* bytes of a type that NumPy lacks; `dtype` has only the size right */
    bool swapped;   /* the byte order is not this machine's */
    bool fortran;   /* the first axis varies fastest */
} qm_npy_header;

/* The others are saved as bare bytes, as numpy.save() does with the arrays of ml_dtypes. */
bool qm_npy_has_type(qm_dtype dtype);

/* Leaves the stream at the first element. */
qm_status qm_npy_header_read(qm_stream *stream, qm_npy_header *out, qm_error *err);

typedef struct {
    char bytes[384]; /* enough for QM_MAX_RANK dimensions of any length */
    size_t size;
} qm_npy_prefix;

/* What comes before the elements of a row-major array. */
qm_npy_prefix qm_npy_header_write(qm_dtype dtype, const qm_shape *shape);

#endif
