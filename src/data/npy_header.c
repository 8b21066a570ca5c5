#include "data/npy_header.h"

#include <inttypes.h>
#include <string.h>

#include "base/memory.h"
#include "data/content.h"

enum {
    MAGIC_BYTES = 6,
    VERSION_BYTES = 2,
    MAX_TEXT = 10000, /* NumPy's own limit */
    ALIGNMENT = 64
};

static const char native_order = __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__ ? '>' : '<';
static const char foreign_order = __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__ ? '<' : '>';

static const char *const type_codes[] = {
    [QM_BOOL] = "b1",   [QM_INT8] = "i1",    [QM_INT16] = "i2",   [QM_INT32] = "i4",
    [QM_INT64] = "i8",  [QM_UINT8] = "u1",   [QM_UINT16] = "u2",  [QM_UINT32] = "u4",
    [QM_UINT64] = "u8", [QM_FLOAT16] = "f2", [QM_FLOAT32] = "f4", [QM_FLOAT64] = "f8",
};

bool qm_npy_has_type(qm_dtype dtype)
{
    return (size_t)dtype < QM_COUNT(type_codes) && type_codes[dtype];
}

/* Moves past `word` if the text goes on with it. */
static bool accept_word(const char **at, const char *word)
{
    const size_t length = strlen(word);
    if (strncmp(*at, word, length) != 0)
        return false;
    *at += length;
    return true;
}

/* The text after a key, or "" if the key is absent. */
static const char *value_of(const char *text, const char *key)
{
    const char *at = strstr(text, key);
    return at ? at + strlen(key) : "";
}

static qm_status malformed(const char *key, qm_error *err)
{
    return QM_FAIL(err, QM_ERR_FORMAT, "the .npy header has no valid '%s'", key);
}

static qm_status parse_type(const char *at, qm_npy_header *out, qm_error *err)
{
    if (*at == '[')
        return QM_FAIL(err, QM_ERR_UNSUPPORTED, "holds a structured array, not plain numbers");
    if (!accept_word(&at, "'"))
        return malformed("descr", err);
    out->swapped = *at == foreign_order;
    at += strspn(at, "<>|=");
    if (*at == 'O')
        return QM_FAIL(err, QM_ERR_UNSUPPORTED,
                       "holds pickled Python objects; save an array of numbers instead");
    /* The last is what ml_dtypes calls float8_e5m2. */
    const bool wide = accept_word(&at, "V2'");
    out->opaque = wide || accept_word(&at, "V1'") || accept_word(&at, "f1'");
    if (out->opaque) {
        out->dtype = wide ? QM_UINT16 : QM_UINT8;
        return QM_OK;
    }
    const size_t length = strcspn(at, "'");
    for (size_t i = 0; i < QM_COUNT(type_codes); i++)
        if (type_codes[i] && length == strlen(type_codes[i]) && accept_word(&at, type_codes[i])) {
            out->dtype = (qm_dtype)i;
            return QM_OK;
        }
    return QM_FAIL(err, QM_ERR_UNSUPPORTED, "holds NumPy type '%.*s', which no input takes",
                   (int)length, at);
}

static qm_status parse_order(const char *at, qm_npy_header *out, qm_error *err)
{
    out->fortran = accept_word(&at, "True");
    return out->fortran || accept_word(&at, "False") ? QM_OK : malformed("fortran_order", err);
}

static qm_status parse_shape(const char *at, qm_shape *shape, qm_error *err)
{
    if (!accept_word(&at, "("))
        return malformed("shape", err);
    for (shape->rank = 0; *at != ')'; shape->rank++) {
        if (shape->rank == QM_MAX_RANK)
            return QM_FAIL(err, QM_ERR_UNSUPPORTED, "has more than %d axes", QM_MAX_RANK);
        char *end;
        shape->dims[shape->rank] = strtoimax(at, &end, 10);
        if (end == at)
            return malformed("shape", err);
        at = end + strspn(end, "L,"); /* Python 2 wrote "3L" */
    }
    return qm_shape_check(shape, err);
}

/* Writers differ in their spaces and quotes. This leaves no spaces and one kind of quote. */
static void normalize(char *text, size_t length)
{
    char *to = text;
    for (size_t i = 0; i < length; i++)
        if (text[i] == '"')
            *to++ = '\'';
        else if (text[i] != ' ')
            *to++ = text[i];
    *to = '\0';
}

static qm_status read_text_length(qm_stream *stream, size_t *length, qm_error *err)
{
    uint8_t start[MAGIC_BYTES + VERSION_BYTES];
    qm_content content;
    QM_TRY(qm_stream_read(stream, start, sizeof start, err));
    QM_TRY(qm_content_of_bytes((qm_bytes){start, sizeof start}, QM_CONTENT_NPY, &content, err));
    const int version = start[MAGIC_BYTES];
    if (version < 1 || version > 3)
        return QM_FAIL(err, QM_ERR_UNSUPPORTED, "has .npy version %d; 1 to 3 are read", version);
    uint8_t field[4] = {0};
    QM_TRY(qm_stream_read(stream, field, version == 1 ? 2 : 4, err));
    *length = field[0] | field[1] << 8 | field[2] << 16 | (size_t)field[3] << 24;
    if (*length > MAX_TEXT)
        return QM_FAIL(err, QM_ERR_UNSUPPORTED, "has a header of %zu bytes; the limit is %d",
                       *length, MAX_TEXT);
    return QM_OK;
}

qm_status qm_npy_header_read(qm_stream *stream, qm_npy_header *out, qm_error *err)
{
    char text[MAX_TEXT + 1];
    size_t length;
    QM_TRY(read_text_length(stream, &length, err));
    QM_TRY(qm_stream_read(stream, text, length, err));
    normalize(text, length);
    QM_TRY(parse_type(value_of(text, "'descr':"), out, err));
    QM_TRY(parse_order(value_of(text, "'fortran_order':"), out, err));
    return parse_shape(value_of(text, "'shape':"), &out->shape, err);
}

qm_npy_prefix qm_npy_header_write(qm_dtype dtype, const qm_shape *shape)
{
    enum { LENGTH_AT = MAGIC_BYTES + VERSION_BYTES, TEXT_AT = LENGTH_AT + 2 };
    qm_npy_prefix out = {"\x93NUMPY\1", 0};
    const char *opaque = qm_dtype_size(dtype) == 2 ? "V2" : "V1";
    const char *code = qm_npy_has_type(dtype) ? type_codes[dtype] : opaque;
    const qm_shape_string list = qm_shape_text(shape);
    const int length =
        snprintf(out.bytes + TEXT_AT, sizeof out.bytes - TEXT_AT,
                 "{'descr': '%c%s', 'fortran_order': False, 'shape': (%.*s%s), }", native_order,
                 code, (int)strlen(list.text) - 2, list.text + 1, shape->rank == 1 ? "," : "");
    const size_t text_end = TEXT_AT + (size_t)length;
    out.size = qm_round_up(text_end + 1, ALIGNMENT);
    memset(out.bytes + text_end, ' ', out.size - text_end);
    out.bytes[out.size - 1] = '\n';
    out.bytes[LENGTH_AT] = (char)((out.size - TEXT_AT) & 0xff);
    out.bytes[LENGTH_AT + 1] = (char)((out.size - TEXT_AT) >> 8);
    return out;
}
