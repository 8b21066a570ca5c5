/* Streaming protobuf messages to a file or to memory. A message's length comes before it, so each
 * nested message is put twice: into a sink that only counts, then for real. */
#ifndef QM_ONNX_SINK_H
#define QM_ONNX_SINK_H

#include "onnx/wire.h"

typedef struct {
    FILE *stream;    /* write errors stay in the stream for its owner */
    uint8_t *memory; /* with room for `capacity` bytes; what goes beyond is only counted */
    size_t size, capacity;
} qm_outlet;

static inline bool qm_only_counts(const qm_outlet *outlet)
{
    return !outlet->stream && !outlet->memory;
}

typedef struct {
    ProtobufCBuffer buffer; /* protobuf-c's way in; it must come first */
    qm_outlet model, data;
    const char *data_name; /* of the external data file, if large constants go to one */
    bool out_of_memory;
} qm_sink;

typedef void qm_put_fn(qm_sink *sink, const void *object);

qm_sink qm_sink_make(FILE *model, FILE *data, const char *data_name);
/* Puts a message's own fields, with the unknown fields of the message that it was read from. */
void qm_put_fields(qm_sink *sink, ProtobufCMessage *fields, const void *read_from);
void qm_put_bytes(qm_sink *sink, unsigned number, const void *bytes, size_t size);
void qm_put_nested(qm_sink *sink, unsigned number, qm_put_fn *put, const void *object);
/* Appends to the external data, and returns the offset. */
size_t qm_put_external(qm_sink *sink, const void *bytes, size_t size);

#endif
