/* What all of qmill's headers share: statuses, errors and tensors. */
#ifndef QMILL_TYPES_H
#define QMILL_TYPES_H

#include <stdint.h>

#if defined(_WIN32) && defined(QM_EXPORTING)
#define QM_API __declspec(dllexport)
#elif defined(__GNUC__) && !defined(_WIN32)
#define QM_API __attribute__((visibility("default")))
#else
#define QM_API
#endif

typedef enum {
    QM_OK = 0,
    QM_ERR_ARGUMENT = 1,    /* the call itself is wrong */
    QM_ERR_IO = 2,          /* a file cannot be read or written */
    QM_ERR_FORMAT = 3,      /* a model, target or data file is not valid */
    QM_ERR_UNSUPPORTED = 4, /* valid, but an operator, type or feature is not handled */
    QM_ERR_DATA = 5,        /* the data does not fit the model */
    QM_ERR_NOMEM = 6,
    QM_ERR_CANCELLED = 7 /* the progress callback asked to stop */
} qm_status;

typedef struct {
    char message[1024];
} qm_error;

/* The numbers are those of ONNX's TensorProto.DataType. An element of fewer than 8 bits has a byte
 * to itself, whose other bits are zero. */
typedef enum {
    QM_UNDEFINED = 0,
    QM_FLOAT32 = 1,
    QM_UINT8 = 2,
    QM_INT8 = 3,
    QM_UINT16 = 4,
    QM_INT16 = 5,
    QM_INT32 = 6,
    QM_INT64 = 7,
    QM_BOOL = 9,
    QM_FLOAT16 = 10,
    QM_FLOAT64 = 11,
    QM_UINT32 = 12,
    QM_UINT64 = 13,
    QM_BFLOAT16 = 16,
    QM_FLOAT8E4M3FN = 17,
    QM_FLOAT8E4M3FNUZ = 18,
    QM_FLOAT8E5M2 = 19,
    QM_FLOAT8E5M2FNUZ = 20,
    QM_UINT4 = 21,
    QM_INT4 = 22,
    QM_FLOAT4E2M1 = 23,
    QM_FLOAT8E8M0 = 24,
    QM_UINT2 = 25,
    QM_INT2 = 26,
    QM_FLOAT6E2M3 = 27,
    QM_FLOAT6E3M2 = 28
} qm_dtype;

#define QM_MAX_RANK 12
#define QM_UNKNOWN (-1) /* a symbolic dimension, or a rank that the model does not state */

typedef struct {
    int rank;
    int64_t dims[QM_MAX_RANK];
} qm_shape;

/* A dense row-major array, aligned for its type. It does not own `data`. */
typedef struct {
    qm_dtype dtype;
    qm_shape shape;
    void *data;
} qm_tensor;

#endif
