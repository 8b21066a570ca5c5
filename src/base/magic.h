/* Naming a file's format from its first bytes, to tell people what they gave by mistake. */
#ifndef QM_BASE_MAGIC_H
#define QM_BASE_MAGIC_H

#include "base/file.h"

typedef struct {
    const char *name; /* such as "a PyTorch file"; NULL if the format is not known */
    bool is_model;    /* it is, or often holds, a model of another framework */
} qm_file_format;

/* ONNX and TensorProto files have no signature, and neither has text. */
qm_file_format qm_file_format_of(qm_bytes start);

/* Whether the first bytes hold no control character but white space. */
bool qm_is_text(qm_bytes start);

/* Fails with "is a PyTorch file, not `wanted`" if the format is a known one. */
qm_status qm_refuse_known_format(qm_bytes start, const char *wanted, qm_error *err);

#endif
