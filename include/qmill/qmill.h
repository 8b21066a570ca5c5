/* qmill: post-training quantization and an integer runtime for ONNX models.
 *
 * Conventions
 *   Errors    A function that can fail returns a qm_status. Its last argument, which may be NULL,
 *             receives a message that names the file, the place and the cause. On failure, handles
 *             that the call would have made are set to NULL.
 *   Options   An options struct starts with its own size, and zero means the default for every
 *             other field, so it can grow without breaking callers. NULL stands for all defaults:
 *                 qm_session_options options = {.size = sizeof options, .threads = 1};
 *   Reports   The library allocates them and may add fields at their ends. That is why their lists
 *             hold pointers. Release one with qm_report_free().
 *   Threads   The library has no global state. Several threads may read one model or target at
 *             once. A session or a data source serves one thread at a time.
 *   Freeing   Every *_free function accepts NULL, and handles may be freed in any order. */
#ifndef QMILL_QMILL_H
#define QMILL_QMILL_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#if defined(__GNUC__)
#define QM_API __attribute__((visibility("default")))
#else
#define QM_API
#endif

#define QM_VERSION "0.1.0"

/* The version of the library that is running, which may be newer than QM_VERSION. */
QM_API const char *qm_version(void);

/* ---- Errors and progress ---- */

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

/* `report` is called between samples; `total` is 0 when unknown. It returns false to cancel. */
typedef struct {
    bool (*report)(void *user, const char *stage, size_t done, size_t total);
    void *user;
} qm_progress;

/* ---- Tensors ---- */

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

/* An input or output of a model. */
typedef struct {
    const char *name;
    qm_dtype dtype;
    qm_shape shape;
} qm_port;

/* NumPy's name for the type, such as "float32". */
QM_API const char *qm_dtype_name(qm_dtype dtype);

/* ---- Models ---- */

typedef struct qm_model qm_model;

/* Reads an ONNX file, and its external data from the same folder. The files are mapped, so they
 * must not be changed in place while the model, or anything made from it, is alive. */
QM_API qm_status qm_model_load(const char *path, qm_model **out, qm_error *err);
QM_API void qm_model_free(qm_model *model);

typedef struct {
    size_t size;
    bool external_data; /* weights go to PATH.data; they always do past protobuf's 2 GB limit */
} qm_save_options;

/* Writes the model whole, or leaves what was at `path` untouched. */
QM_API qm_status qm_model_save(const qm_model *model, const char *path,
                               const qm_save_options *options, qm_error *err);

/* Ports live as long as the model. An index past the end gives NULL. */
QM_API size_t qm_model_input_count(const qm_model *model);
QM_API size_t qm_model_output_count(const qm_model *model);
QM_API const qm_port *qm_model_input(const qm_model *model, size_t index);
QM_API const qm_port *qm_model_output(const qm_model *model, size_t index);

/* Fixes the symbolic dimensions of an input. Dimensions that are fixed already must agree. */
QM_API qm_status qm_model_set_shape(qm_model *model, const char *input, const qm_shape *shape,
                                    qm_error *err);

/* ---- Sample data ---- */

typedef struct qm_data qm_data;

typedef enum {
    QM_PREPROCESS_NONE = 0,     /* images then need at least one of the other settings */
    QM_PREPROCESS_IMAGENET = 1, /* torchvision's: resize, centre crop, ImageNet mean and std */
    QM_PREPROCESS_UNIT = 2,     /* stretch to the model's size; pixels from 0 to 1 */
    QM_PREPROCESS_RAW = 3       /* stretch to the model's size; pixels from 0 to 255 */
} qm_preprocess;

/* How images become tensors. A setting overrides that part of `preprocess`; see docs/data.md. */
typedef struct {
    size_t size;
    qm_preprocess preprocess;
    int resize[2];     /* {shorter side, 0} or {height, width} */
    int crop[2];       /* {height, width} of the centre crop */
    bool letterbox;    /* keep the aspect ratio and pad */
    bool bgr;          /* blue first */
    const float *mean; /* three values, in the model's channel order */
    const float *std;
} qm_data_options;

/* Opens a .npy or .npz file, or a folder of those, of TensorProto files or of images, as samples
 * for `model`. Samples are read one at a time, whenever they are needed. */
QM_API qm_status qm_data_open(const char *path, const qm_model *model,
                              const qm_data_options *options, qm_data **out, qm_error *err);

/* Fills `inputs`, one tensor per model input, with sample `index`. The memory stays the caller's,
 * and must last until the next call. */
typedef qm_status qm_sample_fn(void *user, size_t index, qm_tensor *inputs, qm_error *err);

/* Serves `count` samples from the caller's own code. A sample may be asked for more than once. */
QM_API qm_status qm_data_from_callback(qm_sample_fn *read, void *user, size_t count,
                                       const qm_model *model, qm_data **out, qm_error *err);
QM_API void qm_data_free(qm_data *data);

#ifdef __cplusplus
}
#endif

#endif
