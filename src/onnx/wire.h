/* Walking protobuf messages in place.
 *
 * protobuf-c copies every field and recurses without limit. So the fields that hold weights or
 * nest are found here, as spans of the mapped file, and protobuf-c decodes the rest. */
#ifndef QM_ONNX_WIRE_H
#define QM_ONNX_WIRE_H

#include "base/file.h"
#include "base/memory.h"
#include "onnx/schema.pb-c.h"

/* The fields that are walked. */
enum {
    QM_MODEL_GRAPH = 7,
    QM_MODEL_FUNCTION = 25,
    QM_FUNCTION_NODE = 7,
    QM_FUNCTION_DEFAULT = 11,
    QM_GRAPH_NODE = 1,
    QM_GRAPH_INITIALIZER = 5,
    QM_GRAPH_SPARSE_INITIALIZER = 15,
    QM_NODE_ATTRIBUTE = 5,
    QM_ATTRIBUTE_TENSOR = 5,
    QM_ATTRIBUTE_GRAPH = 6,
    QM_TENSOR_RAW_DATA = 9
};
enum { QM_WIRE_LENGTH_PREFIXED = 2, QM_DATA_LOCATION_EXTERNAL = 1 };

/* Decodes `message` into `arena`, leaving out the fields whose bits are set in `walked`. On
 * failure it returns NULL and sets *status. */
void *qm_wire_decode(const ProtobufCMessageDescriptor *type, qm_bytes message, uint32_t walked,
                     qm_arena *arena, qm_status *status, qm_error *err);

/* Finds the next field `number` in a message that has been decoded, and moves `rest` past it. */
bool qm_wire_next(qm_bytes *rest, unsigned number, qm_bytes *payload);

#endif
