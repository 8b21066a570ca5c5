#include "onnx/sink.h"

#include <string.h>

static void pour(qm_outlet *outlet, const void *bytes, size_t size)
{
    if (outlet->stream && size)
        (void)fwrite(bytes, 1, size, outlet->stream);
    if (outlet->memory && size && outlet->size + size <= outlet->capacity)
        memcpy(outlet->memory + outlet->size, bytes, size);
    outlet->size += size;
}

static void append(ProtobufCBuffer *buffer, size_t size, const uint8_t *bytes)
{
    pour(&((qm_sink *)buffer)->model, bytes, size);
}

qm_sink qm_sink_make(FILE *model, FILE *data, const char *data_name)
{
    return (qm_sink){{append}, {.stream = model}, {.stream = data}, data_name, false};
}

static void put_varint(qm_sink *sink, uint64_t value)
{
    do {
        const uint8_t byte = (uint8_t)(value < 0x80 ? value : value | 0x80);
        pour(&sink->model, &byte, 1);
        value >>= 7;
    } while (value);
}

static void put_prefix(qm_sink *sink, unsigned number, size_t size)
{
    put_varint(sink, number << 3 | QM_WIRE_LENGTH_PREFIXED);
    put_varint(sink, size);
}

void qm_put_fields(qm_sink *sink, ProtobufCMessage *fields, const void *read_from)
{
    const ProtobufCMessage *source = read_from;
    if (source) {
        fields->n_unknown_fields = source->n_unknown_fields;
        fields->unknown_fields = source->unknown_fields;
    }
    protobuf_c_message_pack_to_buffer(fields, &sink->buffer);
}

void qm_put_bytes(qm_sink *sink, unsigned number, const void *bytes, size_t size)
{
    put_prefix(sink, number, size);
    pour(&sink->model, bytes, size);
}

void qm_put_nested(qm_sink *sink, unsigned number, qm_put_fn *put, const void *object)
{
    qm_sink counter = qm_sink_make(NULL, NULL, sink->data_name);
    counter.data.size = sink->data.size;
    put(&counter, object);
    sink->out_of_memory |= counter.out_of_memory;
    put_prefix(sink, number, counter.model.size);
    if (!qm_only_counts(&sink->model)) {
        put(sink, object);
    } else {
        sink->model.size += counter.model.size;
        sink->data.size = counter.data.size;
    }
}

size_t qm_put_external(qm_sink *sink, const void *bytes, size_t size)
{
    /* Aligned, so that a reader can use the mapped bytes as they are. */
    static const uint8_t zeros[QM_CACHE_LINE];
    pour(&sink->data, zeros, -sink->data.size % sizeof zeros);
    const size_t offset = sink->data.size;
    pour(&sink->data, bytes, size);
    return offset;
}
