/* What the parts of the reader share. */
#ifndef QM_ONNX_READER_H
#define QM_ONNX_READER_H

#include "graph/module.h"
#include "onnx/wire.h"

/* What a graph or a function comes to once every call in it is inlined. */
typedef struct {
    uint64_t nodes, function_bytes;
    int depth; /* of subgraphs and calls together */
} qm_extent;

typedef struct {
    const QmPb__Function *fields;
    qm_bytes message;
    enum { QM_UNMEASURED, QM_MEASURING, QM_MEASURED } state;
    qm_extent extent;
} qm_function;

typedef struct {
    qm_module *module;
    qm_map external_files; /* location to qm_bytes */
    qm_map functions;      /* of qm_function */
    uint64_t copied_bytes; /* of tensors that cannot be used where they lie */
    const qm_bytes *lent;  /* the model, if it is in the caller's memory and not in a file */
    qm_error *err;
} qm_reader;

/* Maps a file for as long as the module lives. */
qm_status qm_reader_map(qm_reader *reader, const char *path, qm_bytes *out);

/* The tensor's data belongs to the module. *fields is the rest of the message. */
qm_status qm_read_tensor(qm_reader *reader, qm_bytes message, qm_tensor *out,
                         const QmPb__Tensor **fields);
qm_status qm_read_dtype(int32_t number, qm_dtype *out, qm_error *err);

/* The bytes of a tensor with external data. `length` holds unless the tensor states one. */
qm_status qm_find_external(qm_reader *reader, const QmPb__Tensor *fields, size_t length,
                           qm_bytes *out);

/* The stages of reading a model, in order. Each relies on those before it. */
qm_status qm_index_functions(qm_reader *reader, qm_bytes model);
/* Refuses a graph that is too large or too deep, and recursion, before any of it is built. */
qm_status qm_check_extent(qm_reader *reader, qm_bytes graph);
qm_status qm_read_main_graph(qm_reader *reader, qm_bytes message);
/* Replaces each call of a function by its body. */
qm_status qm_inline_functions(qm_reader *reader);

/* *out is NULL unless the node calls one of the model's functions. */
qm_status qm_find_function(const qm_reader *reader, const QmPb__Node *node, qm_function **out);

static inline const char *qm_text_or_empty(const char *text)
{
    return text ? text : "";
}

static inline bool qm_is_default_domain(const char *domain)
{
    return !domain || !domain[0] || qm_same(domain, "ai.onnx");
}

#endif
