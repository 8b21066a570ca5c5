/* What the parts of the reader share. */
#ifndef QM_ONNX_READER_H
#define QM_ONNX_READER_H

#include "graph/module.h"
#include "onnx/wire.h"

typedef struct {
    qm_module *module;
    qm_map external_files; /* location to qm_bytes */
    const qm_bytes *lent;  /* the model, if it is in the caller's memory and not in a file */
    qm_error *err;
} qm_reader;

/* Maps a file for as long as the module lives. */
qm_status qm_reader_map(qm_reader *reader, const char *path, qm_bytes *out);

/* The tensor's data belongs to the module. *fields is the rest of the message. */
qm_status qm_read_tensor(qm_reader *reader, qm_bytes message, qm_tensor *out,
                         const QmPb__Tensor **fields);
qm_status qm_read_dtype(int32_t number, qm_dtype *out, qm_error *err);

qm_status qm_read_main_graph(qm_reader *reader, qm_bytes message);
/* Replaces each call of one of the functions in `model` by the body of that function. */
qm_status qm_inline_functions(qm_reader *reader, qm_bytes model);

static inline const char *qm_text_or_empty(const char *text)
{
    return text ? text : "";
}

static inline bool qm_is_default_domain(const char *domain)
{
    return !domain || !domain[0] || qm_same(domain, "ai.onnx");
}

#endif
