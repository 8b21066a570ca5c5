#include "onnx/wire.h"

#include <stdlib.h>
#include <string.h>

typedef struct {
    uint64_t number;
    bool length_prefixed;
    qm_bytes payload;
} field;

static bool take_bytes(qm_bytes *rest, uint64_t count, qm_bytes *taken)
{
    if (count > rest->size)
        return false;
    *taken = (qm_bytes){rest->data, (size_t)count};
    *rest = (qm_bytes){rest->data + count, rest->size - (size_t)count};
    return true;
}

static bool take_varint(qm_bytes *rest, uint64_t *value)
{
    *value = 0;
    qm_bytes byte;
    for (int shift = 0; shift < 64 && take_bytes(rest, 1, &byte); shift += 7) {
        *value |= (uint64_t)(*byte.data & 0x7f) << shift;
        if (*byte.data < 0x80)
            return true;
    }
    return false;
}

static bool take_field(qm_bytes *rest, field *out)
{
    enum { VARINT = 0, FIXED64 = 1, FIXED32 = 5 };
    uint64_t tag, number;
    if (!take_varint(rest, &tag) || tag >> 3 == 0)
        return false;
    *out = (field){.number = tag >> 3, .length_prefixed = (tag & 7) == QM_WIRE_LENGTH_PREFIXED};
    switch (tag & 7) {
    case VARINT:
        return take_varint(rest, &number);
    case FIXED64:
        return take_bytes(rest, 8, &out->payload);
    case QM_WIRE_LENGTH_PREFIXED:
        return take_varint(rest, &number) && take_bytes(rest, number, &out->payload);
    case FIXED32:
        return take_bytes(rest, 4, &out->payload);
    default:
        return false;
    }
}

bool qm_wire_next(qm_bytes *rest, unsigned number, qm_bytes *payload)
{
    for (field next; take_field(rest, &next);) {
        if (next.number == number && next.length_prefixed) {
            *payload = next.payload;
            return true;
        }
    }
    return false;
}

/* Measures the fields that are not walked, and copies them if there is a place to. */
static qm_status gather(qm_bytes rest, uint32_t walked, uint8_t *copy, size_t *size, qm_error *err)
{
    for (*size = 0; rest.size > 0;) {
        const uint8_t *start = rest.data;
        field next;
        if (!take_field(&rest, &next))
            return QM_FAIL(err, QM_ERR_FORMAT,
                           "a field is cut short or garbled; the file is truncated or not ONNX");
        if (next.length_prefixed && next.number < 32 && walked >> next.number & 1)
            continue;
        if (copy)
            memcpy(copy + *size, start, (size_t)(rest.data - start));
        *size += (size_t)(rest.data - start);
    }
    return QM_OK;
}

typedef struct {
    qm_arena *arena;
    bool failed;
} arena_allocator;

static void *allocate(void *context, size_t size)
{
    arena_allocator *allocator = context;
    void *memory = qm_arena_alloc(allocator->arena, size, 1);
    allocator->failed |= !memory;
    return memory;
}

static void leave_to_arena(void *context, void *memory)
{
    (void)context, (void)memory;
}

void *qm_wire_decode(const ProtobufCMessageDescriptor *type, qm_bytes message, uint32_t walked,
                     qm_arena *arena, qm_status *status, qm_error *err)
{
    size_t size;
    *status = gather(message, walked, NULL, &size, err);
    if (*status != QM_OK)
        return NULL;
    uint8_t *small_fields = malloc(size + 1);
    arena_allocator context = {arena, .failed = !small_fields};
    ProtobufCAllocator allocator = {allocate, leave_to_arena, &context};
    void *decoded = NULL;
    if (small_fields && gather(message, walked, small_fields, &size, err) == QM_OK)
        decoded = protobuf_c_message_unpack(type, &allocator, size, small_fields);
    free(small_fields);
    if (!decoded)
        *status = context.failed
                      ? QM_NOMEM(err)
                      : QM_FAIL(err, QM_ERR_FORMAT,
                                "a %s message is garbled; the file is damaged or not ONNX",
                                type->short_name);
    return decoded;
}
